"""A connected E2 node: what it offers, and the way to it."""

import logging
from collections.abc import Callable, Sequence
from typing import Protocol

from xapp.e2 import ccc, e2ap, kpm, rc
from xapp.errors import XappError
from xapp.problems.ran.indication import NAMES
from xapp.service.cells.link import Link

UE_STYLE, CELL_STYLE = 4, 1
"""KPM's report styles: every UE that meets a condition, and the whole node."""

_PLACEHOLDER = ccc.Cell("00101", "00066C000")
"""srsRAN 25.10 lists this cell whatever its own is, and refuses a control for any but its own."""
_ONE_WORKER_CORES = 4
"""srsRAN keeps three cores spare, so with this many it has one worker thread."""

log = logging.getLogger(__name__)


class Owner(Protocol):
    """Who takes a node's messages: as a rule, the controller of the cell that it serves."""

    def receive(self, message: e2ap.Message, received_s: float) -> None: ...


class Node:
    """The `Session` of one link. `on_reset` and `on_close` tell whoever pairs nodes with cells."""

    def __init__(
        self,
        name: str,
        node_id: e2ap.NodeId | None,
        functions: Sequence[e2ap.RanFunction],
        link: Link,
        on_reset: Callable[[Node], None],
        on_close: Callable[[Node, str], None],
        count_bad: Callable[[str], None],
    ) -> None:
        self.name, self.link, self.count_bad = name, link, count_bad
        self.owner: Owner | None = None
        self._on_reset, self._on_close = on_reset, on_close
        self._id, self._requests = node_id, 0
        self._read(functions)

    @property
    def measures_ues(self) -> bool:
        """Whether it can serve a cell. The CU of a gNB is a node too, and cannot."""
        return NAMES[0].throughput in self.measurements.get(UE_STYLE, ())

    def allows_ccc(self, asked: str | None, froze_before: bool = False) -> bool:
        """Whether the file asks for CCC controls, or asks for nothing and they would not freeze the node."""
        return asked == "ccc" or not (asked or self._has_one_worker or froze_before)

    def next_request(self, instance: int) -> e2ap.RequestId:
        """Return an id that no recent request on this link has."""
        self._requests = self._requests % 65535 + 1
        return e2ap.RequestId(self._requests, instance)

    def receive(self, message: e2ap.Message, received_s: float) -> None:
        try:
            if self.owner:
                self.owner.receive(message, received_s)
        except XappError as error:
            self.count_bad("malformed")
            log.debug("a message is unusable", extra={"e2_node": self.name, "detail": str(error)})
        except Exception:
            log.exception("a message was lost", extra={"e2_node": self.name})

    def reset(self, functions: Sequence[e2ap.RanFunction]) -> None:
        self._read(functions)
        self._on_reset(self)

    def close(self, reason: str) -> None:
        self._on_close(self, reason)

    def _read(self, functions: Sequence[e2ap.RanFunction]) -> None:
        self.kpm: int | None = None
        self.rc: int | None = None
        self.ccc: int | None = None
        """The ids of its RAN functions."""
        self.measurements: dict[int, list[str]] = {}
        """By report style."""
        self.cells: Sequence[ccc.Cell] = ()
        """The PLMN and the NR cell identity of each cell that CCC lists."""
        for function in functions:
            try:
                if function.oid in kpm.OIDS:
                    self.kpm, self.measurements = function.id, kpm.decode_function(function.definition).measurements
                elif function.oid in rc.OIDS:
                    self.rc = function.id
                elif function.oid in ccc.OIDS and (offer := ccc.decode_function(function.definition)).has_ratios:
                    self.ccc, self.cells = function.id, offer.cells
            except XappError as error:
                self.count_bad("malformed")
                about = {"e2_node": self.name, "function": function.id, "detail": str(error)}
                log.warning("a RAN function's definition is unusable", extra=about)
        is_srsran, cores = list(self.cells) == [_PLACEHOLDER], self.link.host_cores
        self._has_one_worker = is_srsran and cores is not None and cores <= _ONE_WORKER_CORES
        """srsRAN 25.10's worker waits for another to carry out a CCC control, so a lone one waits for good."""
        if self._id and is_srsran:
            # An NR cell identity is the gNB's id and then the cell's number, which srsRAN counts from 0.
            self.cells = [ccc.Cell(self._id.plmn, f"{self._id.id << 36 - self._id.bits:09X}")]
