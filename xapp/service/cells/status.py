"""How a slice fared in one report. The cell's view and its history both go by these."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # So that the commands and the history's workers start without NumPy.
    from xapp.problems.ran.batch import Cell
    from xapp.problems.ran.messages import RanDecision
    from xapp.problems.ran.scenario import Sla

type Status = Literal["met", "missed", "idle", "unknown", "best effort"]


def has_sla(slice_: Sla) -> bool:
    return bool(slice_.dl_bps or slice_.dl_delay_ms or slice_.ul_bps or slice_.ul_delay_ms)


def misses_of(cell: Cell, decision: RanDecision, index: int) -> float | None:
    """The share of a slice's active UEs that miss its SLA. The KPIs count a slice with none as meeting it."""
    if decision.kpis and has_sla(cell.report.slices[index]):
        return decision.kpis.misses.get(cell.report.labels[index])
    return None


def is_idle(cell: Cell, index: int) -> bool:
    """Whether each of a slice's UEs was measured, in each direction that its SLA speaks of, and none got data."""
    slice_ = cell.report.slices[index]
    for link, needed in zip(cell.links, (True, slice_.has_uplink), strict=False):
        load = link.slices[index]
        if load.active or (needed and load.measured != len(slice_.ues)):
            return False
    return True


def status_of(misses: float | None, idle: bool, with_sla: bool) -> Status:
    if misses is not None:
        return "missed" if misses else "met"
    return "idle" if idle else "unknown" if with_sla else "best effort"
