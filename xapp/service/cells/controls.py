"""What a node has been told, and what it has acknowledged."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.problems.ran.scenario import MAX_UES
from xapp.problems.targets import SliceKey
from xapp.service.cells.config import CellConfig
from xapp.service.cells.events import Outcome
from xapp.service.cells.node import Node
from xapp.service.cells.restore_file import RestoreFile

ANSWER_S = 2.0
UNCAPPED = (0, 100)

_INSTANCE = 3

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

    def __init__(self, node: Node, config: CellConfig, restore_file: RestoreFile) -> None:
        self.in_force: Changes = {}
        self.pending: dict[e2ap.RequestId, Sent] = {}
        self.failure: tuple[Outcome, str] | None = None
        """What became of the last control, unless it was acknowledged."""
        self.ue_ids: Mapping[str, kpm.UeId] = {}
        self.static: Changes = {}
        self._node, self._file = node, restore_file
        self._told: dict[Key, Pair | None] = {}
        """None where a control's fate is unknown, so that it is sent again."""
        self._caps_unknown = restore_file.caps and node.rc is not None
        if node.ccc is not None:
            self.static.update(restore_file.slices.items())
            self._told = dict.fromkeys(self.static)
        self.configure(config)

    @property
    def settled(self) -> bool:
        """Whether all that was last asked for is in force."""
        return not (self.pending or self.failure)

    def configure(self, config: CellConfig) -> None:
        self._config = config
        self.static = {key: pair for key, pair in self.static.items() if key in self._told}
        self.static |= {slice_.key: slice_.static for slice_ in config.slices}
        plmn, cell_id = self._node.cells[0] if self._node.cells else ("00101", "00066C000")
        self._plmn, self._cell_id = config.plmn or plmn, config.cell_identity or cell_id

    def attached(self, ue_ids: Mapping[str, kpm.UeId]) -> None:
        """Take the UEs of a report. Only they can be addressed."""
        self.ue_ids = ue_ids
        if self._caps_unknown:
            self._caps_unknown = False
            self._told.update(dict.fromkeys(ue_ids))
        if len(self._told) > 2 * MAX_UES:
            self._forget([key for key in self._told if isinstance(key, str) and key not in ue_ids])

    def send(self, wanted: Changes, now_s: float) -> list[tuple[int, Changes]]:
        """Send what differs from what was told. All else goes back to its static ratios. Returns each control's
        number and changes."""
        told, static = self._told, self.static
        slices: dict[SliceKey, Pair] = {}
        caps: dict[str, Pair] = {}
        for key in told | wanted:
            base = static.get(key, UNCAPPED)
            pair = wanted.get(key, base)
            if not isinstance(key, str):
                # A slice is sent at least once, since the gNB's own ratios may not be those in the file.
                if pair != told.get(key):
                    slices[key] = pair
            elif pair != told.get(key, base) and key in self.ue_ids:
                caps[key] = pair
        if not (slices or caps or self.pending):
            self.failure = None
            if not wanted:
                self._restored()
        sent = [self._send_ratios(slices, now_s)] if slices else []
        return sent + [self._send_cap(ue, pair, now_s) for ue, pair in caps.items()] if caps else sent

    def end(self, request_id: e2ap.RequestId, outcome: Outcome, cause: str = "") -> None:
        """Take the end of a pending control."""
        changes = self.pending.pop(request_id).changes
        if outcome == "acknowledged":
            self.in_force |= changes
            if not self.pending and all(self._told.get(key) == pair for key, pair in changes.items()):
                self.failure = None
            return
        self.failure = outcome, cause
        for key, pair in changes.items():
            if self._told.get(key) == pair:
                self._told[key] = None
        # A refused control may have been carried out in part, unless the node has never taken one.
        if outcome == "refused" and not self.in_force:
            self._forget([key for key in changes if self._told.get(key, UNCAPPED) is None])

    def _send_ratios(self, changes: dict[SliceKey, Pair], now_s: float) -> tuple[int, Changes]:
        self._file.touch({key: self.static[key] for key in changes if key not in self._told})
        # Minimums that fall go first, so that they never add up to more than the cell.
        order = sorted(changes, key=lambda key: changes[key][0] - self.in_force.get(key, self.static[key])[0])
        ratios = [ccc.SliceRatios(*key, *changes[key]) for key in order]
        return self._send(
            self._node.ccc, ccc.ratio_control(self._plmn, self._cell_id, ratios), dict(changes.items()), now_s
        )

    def _send_cap(self, ue: str, pair: Pair, now_s: float) -> tuple[int, Changes]:
        self._file.touch({}, caps=True)
        # srsRAN needs an S-NSSAI here, and does not read it.
        control = rc.cap_control(self.ue_ids[ue], pair[1], self._plmn, *self._config.slices[0].key)
        return self._send(self._node.rc, control, {ue: pair}, now_s)

    def _send(
        self, function: int | None, control: tuple[bytes, bytes], changes: Changes, now_s: float
    ) -> tuple[int, Changes]:
        assert function is not None
        request_id = self._node.next_request(_INSTANCE)
        self._node.link.send(e2ap.ControlRequest(request_id, function, *control))
        self._told.update(changes)
        self.pending[request_id] = Sent(changes, now_s + ANSWER_S)
        return request_id.requestor, changes

    def _restored(self) -> None:
        """All that can be addressed has its static ratios. A capped UE that is not reported may yet come back."""
        self._forget([key for key, pair in self._told.items() if pair == self.static.get(key, UNCAPPED)])
        if not self._caps_unknown:
            self._file.clear()

    def _forget(self, keys: Iterable[Key]) -> None:
        for key in keys:
            del self._told[key]
            self.in_force.pop(key, None)
