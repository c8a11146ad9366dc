"""What the history's routes answer. Times are Unix times, and what is not known is null."""

from typing import Any, Literal

from msgspec import Struct

from xapp.service.cells.status import Status
from xapp.service.history.entries import Change, Control, Outcome, Sla

type Span = Literal["minute", "hour", "day"]
type Format = Literal["json", "table", "csv", "html"]
type Points = list[float | None]


class RecordedCell(Struct):
    name: str
    source: Literal["e2", "kpm"]
    first_s: float
    last_s: float


class Overview(Struct, kw_only=True):
    """Whether this replica records, and the cells that have a history, the last heard of first."""

    recording: bool
    problem: str | None
    """Why it does not record."""
    bytes: int
    max_bytes: int
    cells: list[RecordedCell]


class Figures(Struct, kw_only=True):
    """One slice over a span. Throughput is that of all its UEs together, and delay that of the worst UE."""

    attainment: float | None
    """The share of its active UEs that met the SLA, as a mean over `judged_s`. It is an estimate from KPM's means."""
    judged_s: float
    idle_s: float
    unknown_s: float
    """The time in which KPM did not show whether the SLA was met."""
    overflowed_s: float
    """The time in which a delay was too long to measure. The delays leave it out."""
    min_prb_ratio: float | None
    """As decided, whether or not it was sent."""
    max_prb_ratio: float | None
    min_in_force: float | None
    max_in_force: float | None
    used_prb_percent: float | None
    dl_bps: float | None
    dl_delay_ms: float | None
    longest_dl_delay_ms: float | None
    ul_bps: float | None
    ul_delay_ms: float | None
    longest_ul_delay_ms: float | None


class Spell(Struct):
    """Reports in which a slice missed its SLA, each less than a minute after the last."""

    start_s: float
    end_s: float
    missed_s: float
    """Each report's time, times the share of the UEs that missed."""
    worst_s: float
    worst_misses: float


class SliceReport(Struct, kw_only=True):
    """One slice's figures, its worst spells, and a point for each step."""

    name: str
    sla: Sla
    """The last in the span."""
    totals: dict[str, Figures]
    """By "all", and by "watching" and "applying" where there was such time."""
    spells: list[Spell]
    min_prb_ratio: Points
    max_prb_ratio: Points
    min_in_force: Points
    max_in_force: Points
    used_prb_percent: Points
    dl_bps: Points
    dl_delay_ms: Points
    ul_bps: Points
    ul_delay_ms: Points
    misses: Points


class CellFigures(Struct):
    """A cell over a span."""

    reported_s: float
    decisions: int
    fallbacks: int
    score: float | None


class Report(Struct, kw_only=True):
    """How a cell went."""

    cell: str
    since_s: float
    until_s: float
    totals: dict[str, CellFigures]
    """By "all", and by "watching" and "applying" where there was such time."""
    controls: int
    failed_controls: int
    """Those that were refused or unanswered."""
    notes: list[str]
    step_s: int
    time_s: list[int]
    """The start of each step."""
    applying: Points
    """The share of each step's reported time in which the xApp's ratios were in force."""
    slices: list[SliceReport]


class SliceDecision(Struct, kw_only=True):
    """What was measured of one slice, and what was decided."""

    name: str
    sla: Sla
    status: Status
    misses: float | None
    used_prb_percent: float | None
    dl_bps: float | None
    dl_delay_ms: float | None
    ul_bps: float | None
    ul_delay_ms: float | None
    overflowed: bool
    """A delay was too long to measure."""
    min_in_force: int | None
    max_in_force: int | None
    min_prb_ratio: int
    max_prb_ratio: int
    why: str


class Explanation(Struct, kw_only=True):
    """The decision that stood at `at_s`. It was made at `time_s`."""

    cell: str
    source: Literal["e2", "kpm"]
    at_s: float
    time_s: float
    applied: bool
    """Whether it was to be put in force."""
    undecided: str | None
    """Why the last report before `at_s` got no decision, if that is a later one."""
    slices: list[SliceDecision]
    events: list[Control | Outcome | Change]
    """Its control, or else the last one in the hour before; what became of that; and the changes around it."""
    next_change_s: float | None
    """When other ratios were decided, if that was in the minute after `at_s`."""
    request: dict[str, Any]
    answer: dict[str, Any]
    """With `request`, as on `/kpm`."""
