"""What a node has been told, and what it has acknowledged. A node carries controls out in order."""

import logging
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.problems.targets import SliceKey
from xapp.service.cells.config import CellConfig
from xapp.service.cells.events import Outcome
from xapp.service.cells.node import Node
from xapp.service.cells.restore_file import UNREADABLE, Note, RestoreFiles

ANSWER_S = 2.0
UNCAPPED = (0, 100)
GONE_REPORTS = 10
"""A UE that is missing from so many reports in a row has left, and its cap with it."""
GONE_REFUSALS = 3
"""A cell that the file no longer names, and whose static ratios are refused so often, does not exist."""

_INSTANCE = 3

log = logging.getLogger(__name__)

type Key = SliceKey | str
"""A slice, which E2SM-CCC sets, or a UE, which E2SM-RC caps."""
type Pair = tuple[int, int]
"""A minimum and a maximum."""
type Changes = dict[Key, Pair]


class Sent(NamedTuple):
    changes: Changes
    due_s: float


class Controls:
    """The controls on one link. A slice or a UE that none has touched is taken to have its static ratios."""

    def __init__(self, node: Node, config: CellConfig, files: RestoreFiles) -> None:
        self.in_force: Changes = {}
        self.pending: dict[e2ap.RequestId, Sent] = {}
        self.failure: tuple[Outcome, str] | None = None
        """What became of the last control, unless it was acknowledged."""
        self.ue_ids: Mapping[str, kpm.UeId] = {}
        self._node, self._files, self._note = node, files, (note := files.note_of(node.name))
        self._static: Changes = {(sst, sd): (low, high) for sst, sd, low, high in note.slices}
        self._told: dict[Key, Pair | None] = dict.fromkeys(self._static)
        """None where a control's fate is unknown, so that it is sent again."""
        if note is UNREADABLE:
            log.error("a note is unreadable, so all is restored", extra={"cell": config.name})
            if node.allows_ccc(config.control):
                self._told = {slice_.key: None for slice_ in config.slices}
        self._reached = set(self._told)
        """Those on which a control may have acted."""
        self._doubtful_reports = GONE_REPORTS * note.caps
        """A UE that first appears within so many more reports may have a cap from an earlier link."""
        self._seen: set[str] = set()
        self._absences: dict[str, int] = {}
        """For each UE in `_told`, the reports in a row that have lacked it."""
        self._answered = self.frozen = False
        self.froze_before = note.froze
        """Whether a CCC control froze the node on an earlier link, and it has answered none since."""
        self._refusals = 0
        self._cell = note.cell or _cell_of(node, config)
        self.configure(config)

    @property
    def settled(self) -> bool:
        """Whether all that was last asked for is in force."""
        return not (self.pending or self.failure)

    @property
    def is_static(self) -> bool:
        """Whether all that can be addressed is known to have its static ratios."""
        unknown = self.pending or (self._doubtful_reports == GONE_REPORTS and self._node.rc is not None)
        return not unknown and all(
            pair == self._static.get(key, UNCAPPED) for key, pair in self._told.items() if self._can_address(key)
        )

    @property
    def is_moving(self) -> bool:
        """Whether the file names another of the node's cells than the one that is still to be restored."""
        return self._cell != self._named_cell

    @property
    def ccc_is_ignored(self) -> bool:
        """Whether a CCC control has gone unanswered, and no control has ever had an answer."""
        return not self._answered and self.failure is not None and bool(self._slices())

    def configure(self, config: CellConfig) -> None:
        self._config, self._named_cell = config, _cell_of(self._node, config)
        self._static = {key: pair for key, pair in self._static.items() if key in self._told}
        self._static |= {slice_.key: slice_.static for slice_ in config.slices}
        self._keep_note()

    def set_frozen(self, frozen: bool) -> None:
        """A frozen DU must be restarted, which gives it its static ratios. To restore them would freeze it again."""
        if frozen != self.frozen:
            self.frozen = frozen
            self._keep_note()

    def attached(self, ue_ids: Mapping[str, kpm.UeId]) -> None:
        """Take the UEs of a report. Only they can be addressed, and an id that returns may be another UE's."""
        self.ue_ids = ue_ids
        if self._doubtful_reports:
            self._doubtful_reports -= 1
            new = ue_ids.keys() - self._seen
            self._told.update(dict.fromkeys(new))
            self._absences.update(dict.fromkeys(new, 0))
            self._reached.update(new)
            self._seen |= new
        if not self._absences:
            return
        self._absences = {ue: 0 if ue in ue_ids else count + 1 for ue, count in self._absences.items()}
        for ue in [ue for ue, count in self._absences.items() if count]:
            if self._absences[ue] >= GONE_REPORTS or (self._told[ue] == UNCAPPED and not self.pending):
                self._forget([ue])
            else:
                self._told[ue] = None
                self.in_force.pop(ue, None)

    def send(self, wanted: Changes, now_s: float) -> list[tuple[int, Changes]]:
        """Send what differs from what was told. All else goes back to its static ratios. Returns each control's
        number and changes."""
        told, static = self._told, self._static
        slices: dict[SliceKey, Pair] = {}
        caps: dict[str, Pair] = {}
        for key in told | wanted:
            base = static.get(key, UNCAPPED)
            pair = wanted.get(key, base)
            if not isinstance(key, str):
                # A slice is sent at least once, since the gNB's own ratios may not be those in the file.
                if pair != told.get(key) and self._node.ccc is not None:
                    slices[key] = pair
            elif pair != told.get(key, base) and self._can_address(key):
                caps[key] = pair
        if not (slices or caps or self.pending):
            self.failure = None
            if not wanted and (told or self._note.caps):
                self._forget([key for key, pair in told.items() if pair == static.get(key, UNCAPPED)])
        sent = [self._send_ratios(slices, now_s)] if slices else []
        return sent + [self._send_cap(ue, pair, now_s) for ue, pair in caps.items()] if caps else sent

    def overdue(self, now_s: float) -> list[e2ap.RequestId]:
        return [request_id for request_id, sent in self.pending.items() if now_s > sent.due_s]

    def take(self, answer: e2ap.ControlAcknowledge | e2ap.ControlFailure) -> tuple[Outcome, str]:
        """Take the answer to a pending control, and return its outcome and the cause of any refusal."""
        if isinstance(answer, e2ap.ControlFailure):
            causes, acted = [str(answer.cause)], False
        else:
            causes = ccc.refusals(answer.outcome) if answer.outcome and answer.function_id == self._node.ccc else []
            acted = not causes or len(causes) < len(self.pending[answer.request_id].changes)
        self._answered = True
        if self.froze_before and answer.function_id == self._node.ccc:
            self.froze_before = False
            self._keep_note()
        if not causes:
            self._acknowledged(answer.request_id)
            return "acknowledged", ""
        cause = "; ".join(list(dict.fromkeys(causes))[:3])
        self._failed(answer.request_id, "refused", cause, acted)
        return "refused", cause

    def give_up(self, request_id: e2ap.RequestId) -> None:
        """Wait no longer for a control's answer."""
        self._failed(request_id, "unanswered", "", True)

    def _acknowledged(self, request_id: e2ap.RequestId) -> None:
        changes = self.pending[request_id].changes
        for earlier, sent in self.pending.items():  # Their answers are late, and must not undo this one.
            if earlier == request_id:
                break
            self.pending[earlier] = sent._replace(changes={k: v for k, v in sent.changes.items() if k not in changes})
        del self.pending[request_id]
        if self._absences or not changes.keys() <= self._told.keys():
            changes = {key: pair for key, pair in changes.items() if key in self._told}
        self.in_force |= changes
        self._reached.update(changes)
        self._refusals = 0
        if self.failure and not self.pending and None not in self._told.values():
            self.failure = None

    def _failed(self, request_id: e2ap.RequestId, outcome: Outcome, cause: str, acted: bool) -> None:
        changes = {key: pair for key, pair in self.pending.pop(request_id).changes.items() if key in self._told}
        self.failure = outcome, cause
        self._told |= {key: None for key, pair in changes.items() if self._told[key] == pair}
        if acted:
            self._reached.update(changes)
            return
        awaited = {key for sent in self.pending.values() for key in sent.changes}
        self._refusals += self.is_moving and not all(isinstance(key, str) for key in changes)
        if self._refusals >= GONE_REFUSALS:
            log.warning("a former cell refuses its static ratios", extra={"cell": self._config.name, "id": self._cell})
            self.pending.update({each: sent._replace(changes={}) for each, sent in self.pending.items()})
            self._forget(self._slices())
        else:
            self._forget(changes.keys() - self._reached - awaited)

    def _send_ratios(self, changes: dict[SliceKey, Pair], now_s: float) -> tuple[int, Changes]:
        # Minimums that fall go first, so that they never add up to more than the cell.
        order = sorted(changes, key=lambda key: changes[key][0] - self.in_force.get(key, self._static[key])[0])
        ratios = [ccc.SliceRatios(*key, *changes[key]) for key in order]
        return self._send(self._node.ccc, ccc.ratio_control(*self._cell, ratios), dict(changes.items()), now_s)

    def _send_cap(self, ue: str, pair: Pair, now_s: float) -> tuple[int, Changes]:
        self._absences[ue] = 0
        # srsRAN needs an S-NSSAI here, and does not read it.
        control = rc.cap_control(self.ue_ids[ue], pair[1], self._cell.plmn, *self._config.slices[0].key)
        return self._send(self._node.rc, control, {ue: pair}, now_s)

    def _send(
        self, function: int | None, control: tuple[bytes, bytes], changes: Changes, now_s: float
    ) -> tuple[int, Changes]:
        assert function is not None
        known = len(self._told)
        self._told.update(changes)
        if len(self._told) > known and (function == self._node.ccc or not self._note.caps):
            self._keep_note()
        request_id = self._node.next_request(_INSTANCE)
        self._node.link.send(e2ap.ControlRequest(request_id, function, *control))
        self.pending[request_id] = Sent(changes, now_s + ANSWER_S)
        return request_id.requestor, changes

    def _can_address(self, key: Key) -> bool:
        return key in self.ue_ids and self._node.rc is not None if isinstance(key, str) else self._node.ccc is not None

    def _slices(self) -> list[SliceKey]:
        return [key for key in self._told if not isinstance(key, str)]

    def _forget(self, keys: Iterable[Key]) -> None:
        for key in keys:
            del self._told[key]
            self.in_force.pop(key, None)
            self._reached.discard(key)
            if isinstance(key, str):
                del self._absences[key]
        self._keep_note()

    def _keep_note(self) -> None:
        """Note what may be in force. With nothing left on one cell, turn to the one that the file names."""
        if not (keys := self._slices()):
            self._cell, self._refusals = self._named_cell, 0
        slices = [] if self.frozen else [(*key, *self._static[key]) for key in keys]
        caps, froze = bool(self._doubtful_reports or self._absences), self.frozen or self.froze_before
        note = Note(slices, caps, self._cell if slices else None, froze)
        if note != self._note:
            self._note = note
            self._files.keep(self._node.name, note)


def _cell_of(node: Node, config: CellConfig) -> ccc.Cell:
    plmn, cell_id = node.cells[0] if node.cells else ("00101", "00066C000")
    return ccc.Cell(config.plmn or plmn, config.cell_identity or cell_id)
