"""What the ratios in force achieved, as far as KPM shows it. A UE whose SLA cannot be judged is left out."""

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.busy_time import busy_shares
from xapp.problems.ran.load import MET
from xapp.problems.ran.messages import RanKpis
from xapp.problems.ran.targets import MIN_GRANT_PRBS, ratio_for


def kpis_of(cell: Cell) -> RanKpis | None:
    """A cell's KPIs, or None if no UE can be judged. A slice with no such UE is left out."""
    satisfaction, misses, weighted, weights = {}, {}, 0.0, 0.0
    for index, slice_ in enumerate(cell.report.slices):
        if judged := _satisfactions(cell, index):
            missed, label = len([value for value in judged if value < MET]) / len(judged), cell.report.labels[index]
            satisfaction[label], misses[label] = _rounded(sum(judged, 0.0) / len(judged)), _rounded(missed)
            weighted += slice_.weight * missed
            weights += slice_.weight
    return RanKpis(_rounded(1 - weighted / (weights or 1.0)), satisfaction, misses) if misses else None


def _rounded(share: float) -> float:
    """To four places. `round(share, 4)` goes by way of a decimal string, and takes several times as long."""
    return round(share * 1e4) / 1e4


def cut_off_ues(cell: Cell, index: int) -> list[str]:
    """The slice's UEs that get nothing under a cap too small for a grant. They may be idle, or waiting."""
    report = cell.report
    if not report.caps_in_force:
        return []
    first = sum(len(slice_.ues) for slice_ in report.slices[:index])
    lowest, samples = ratio_for(MIN_GRANT_PRBS, report.prbs), cell.measurements.samples[0]
    own = range(first, first + len(report.slices[index].ues))
    return [report.listed_ues[ue] for ue in own if report.caps_in_force.get(ue, 100) < lowest and samples[ue][0] == 0]


def _satisfactions(cell: Cell, index: int) -> list[float]:
    """For each active UE that can be judged: its throughput while it had data, over its target, up to 1, or 0 if it is
    late. The worse direction counts."""
    worst: dict[int, float] = {}
    doubtful = []
    blind = bool(cut_off_ues(cell, index))
    for link in cell.links:
        load = link.slices[index]
        # A direction that the SLA speaks of and the report does not may hide any UE's miss.
        if not load.measured and (load.mean_need_share or load.urgency):
            blind = True
        busy = busy_shares(cell, index) if load.short and link is cell.links[0] else {}
        for ue in link.ues[index]:
            at, own = ue.index, 1.0
            if ue.late:
                own = 0.0
            elif ue.throughput_bps < ue.target_bps:
                own = min(ue.throughput_bps / (busy.get(at, 1.0) * ue.target_bps), 1.0)
            if at not in worst or own < worst[at]:
                worst[at] = own
            if not ue.certain:
                doubtful.append(at)
    if not (blind or doubtful):
        return list(worst.values())
    unsure = set(worst if blind else doubtful)
    return [value for at, value in worst.items() if value < MET or at not in unsure]
