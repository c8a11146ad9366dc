"""What `GET /cells` and `GET /cells/{name}` answer."""

from typing import Literal

from msgspec import Struct

from xapp.service.cells.events import Mode
from xapp.service.cells.status import Status
from xapp.wire import Source

type LinkState = Literal["down", "subscribing", "silent", "reporting"]


class Fault(Struct, frozen=True):
    """Something that is wrong, and how to put it right."""

    kind: str
    what: str
    fix: str


class RatioPair(Struct):
    min_prb_ratio: int
    max_prb_ratio: int


class UeView(Struct, kw_only=True):
    """One UE in the last report. What was not measured is null."""

    id: str
    slice: str | None
    dl_bps: float | None
    dl_prbs: float | None
    dl_delay_ms: float | None
    """The mean. It is null where the gNB's counter overflowed, as it does under a long queue."""
    max_prb_ratio: int | None
    """The cap in force, where the cell is steered by E2SM-RC."""


class SlaView(Struct, omit_defaults=True):
    weight: float
    reliability: float
    dl_bps: float | None = None
    ul_bps: float | None = None
    dl_delay_ms: float | None = None
    ul_delay_ms: float | None = None


class SliceView(Struct, kw_only=True):
    """One slice. What the last report did not show is null."""

    name: str
    snssai: str
    sla: SlaView
    static: RatioPair
    in_force: RatioPair
    """What the gNB last acknowledged, or else the static ratios."""
    decided: RatioPair | None = None
    """The last decision. It is sent only while the cell is applying."""
    why: str | None = None
    ues: list[str] = []
    status: Status = "unknown"
    """An estimate from KPM's means."""
    misses: float | None = None
    """The share of its active UEs that miss the SLA."""
    prb_percent: float | None = None
    """The downlink use that was measured."""
    dl_bps: float | None = None
    """The throughput of all its UEs together."""
    dl_delay_ms: float | None = None
    """The longest mean delay among its UEs. It is null from 10 s on, and where the gNB's counter overflowed."""


class ControlCounts(Struct):
    sent: int = 0
    acknowledged: int = 0
    refused: int = 0
    unanswered: int = 0


class CellView(Struct, kw_only=True):
    name: str
    mode: Mode
    is_static: bool
    """Whether nothing that the xApp has sent can still be in force."""
    link: LinkState
    e2_node: str | None
    address: str | None
    control: Literal["ccc", "rc"] | None
    """Null where the node is not connected, or can only be watched."""
    prbs: int
    period_ms: int
    policy: str
    version: str | None
    source: Source | None
    reason: str | None
    """Why the rule decided, if it did."""
    reported_s: float | None
    """The Unix time of the last report."""
    score: float | None
    slices: list[SliceView]
    ues_in_no_slice: list[str]
    controls: ControlCounts
    faults: list[Fault]
    notes: list[str]


class CellDetail(CellView, kw_only=True):
    """A cell with each of its UEs."""

    ues: list[UeView]
    measurements: list[str]
    """Those that are subscribed to."""


class OtherNode(Struct):
    """A connected E2 node that no cell names. It gets no subscription and no control."""

    e2_node: str
    address: str


class CellList(Struct):
    cells: list[CellView]
    other_nodes: list[OtherNode]
    faults: list[Fault]
    """Those of no one cell, such as a broken `cells.toml`. Each cell's detail repeats them."""
