"""For how much of a period a UE had data waiting. KPM does not say, but a need counts only for that time.

While a UE queues, the scheduler gives it the PRBs that are free, and about as many as any UE that it competes with. A
UE that used fewer than that had an empty queue for part of the period, as between two segments of a video.
"""

from math import sqrt
from typing import Final

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.load import FULL_SHARE, UeLoad

_SLACK: Final = 0.9
"""Counts are rounded, and a scheduler is only roughly fair."""
_STANDING_MS: Final = 500.0
"""A queue takes twice its mean delay to drain, so one with this delay fills the usual period."""


def busy_shares(cell: Cell, index: int) -> dict[int, float]:
    """By `UeLoad.index`, the estimated share of the period in which a slice's UE had downlink data waiting. It has only
    the UEs under their target, and of those only the ones for which the report can show that it was less than 1."""
    report, link, samples = cell.report, cell.links[0], cell.measurements.samples[0]
    slice_, load, ues = report.slices[index], link.slices[index], link.ues[index]
    unsure = [
        ue
        for ue in ues
        if 0.0 < samples[ue.index][2] < _STANDING_MS and 0.0 < ue.throughput_bps < ue.target_bps and ue.share
        if report.caps_in_force.get(ue.index, 100) == 100
    ]
    if not unsure:
        return {}
    # Under a limit that is not known, nothing shows that the slice could have had more.
    limit = min(slice_.max_prb_ratio or 0, (load.backlogged < 2 and slice_.min_prb_ratio) or 100)
    free = min(FULL_SHARE - link.share, _SLACK * limit - load.share)
    rivals = [
        (min(other_load.share, limit) - load.share, _largest_share(others))
        for other, other_load, others in zip(report.slices, link.slices, link.ues)
        if others and not other.min_prb_ratio
    ]
    # srsRAN's proportional fair evens out the product of share and throughput, and others even out the share.
    largest, largest_product = _largest_share(ues), max([ue.share * ue.throughput_bps for ue in ues])
    shares = {}
    for ue in unsure:
        fair = min(largest, sqrt(largest_product * ue.share / ue.throughput_bps))
        # A scheduler shares among slices or among UEs, so another slice shows only the lesser of the two.
        for more, top in rivals:
            fair = max(fair, min(ue.share + more, top))
        least = samples[ue.index][2] / _STANDING_MS
        shares[ue.index] = max(ue.share / max(ue.share + max(free, 0.0), _SLACK * fair), least)
    return shares


def _largest_share(ues: list[UeLoad]) -> float:
    return max([ue.share for ue in ues])
