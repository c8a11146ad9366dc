"""What KPM says of one direction of a cell: who queues, who is late, and the share of the cell that each need takes.

A *share* is in percent of the PRBs that carry data, so that it compares directly with a PRB ratio. Every comparison
with NaN is false, so a missing value never counts as evidence. The loops over UEs compare floats only with floats,
which CPython does several times as fast as with integers.
"""

from functools import lru_cache
from math import inf, log1p, sqrt
from typing import Final

from mypy_extensions import mypyc_attr

from xapp.problems.ran.measurements import Sample
from xapp.problems.ran.messages import RanReport, RanSlice

MET: Final = 0.95
"""A UE meets its rate if it gets this much of the lesser of its need and its offer."""
QUEUE_MS: Final = 20.0
"""A longer mean delay is a standing queue. An unloaded cell shows 1 to 2 ms."""
DATA_PRBS: Final = 0.94
"""The part of a cell's PRBs that carries data."""
FULL_SHARE: Final = 88.0
"""A cell whose counts add up to this share may be full."""
TYPICAL_BPS_PER_PRB: Final = 5e5
FLOOD: Final = 1.1
"""A UE floods if it queues while it gets this many times its stated rate."""
RATELESS_SHARE: Final = 50.0
"""What a slice with a delay and no rate may take before it counts as flooding."""

DRAINING: Final = 1.1
"""A slice with a delay that queues wants this much more than its rate. Even under a maximum, its queue then drains."""
LONGEST_MS: Final = 1e4
"""What an overflowed delay counts as."""


@mypyc_attr(serializable=True, acyclic=True)
class UeLoad:
    """One UE that got data or waits for it."""

    def __init__(
        self, index: int, bps: float, share: float, target_bps: float, backlogged: bool, late: bool, certain: bool
    ) -> None:
        self.index = index
        """Its place among the report's listed UEs."""
        self.throughput_bps = bps
        self.share = share
        self.target_bps = target_bps
        """The lesser of its need and its offer if it is backlogged, and else 0."""
        self.backlogged = backlogged
        """It would use more PRBs."""
        self.late = late
        """Its mean delay suggests that too many of its packets are late."""
        self.certain = certain
        """KPM shows enough to say that it met its SLA, if it did."""


@mypyc_attr(serializable=True, acyclic=True)
class SliceLoad:
    """One slice. The first seven fields count UEs."""

    present: int = 0
    """Those that were reported."""
    measured: int = 0
    """Those whose throughput can be believed."""
    active: int = 0
    backlogged: int = 0
    short: int = 0
    """Those that are backlogged, and under `MET` of their target."""
    late: int = 0
    flooding: int = 0
    throughput_bps: float = 0.0
    share: float = 0.0
    backlog_share: float = 0.0
    """What the backlogged UEs use."""
    need_share: float = 0.0
    """What the stated rate would take for the active UEs, each on its own channel."""
    mean_need_share: float = 0.0
    """What the stated rate would take for one UE on the cell's mean channel."""
    target_share: float = 0.0
    """What the backlogged UEs' targets would take, if the scheduler gave each just that."""
    fair_share: float = 0.0
    """What they would take under srsRAN's proportional fair, which gives a weak UE less throughput."""
    wanted: float = 0.0
    """The share at which the worst-off UE would reach its target, if the backlogged UEs keep their proportions."""
    least_wanted: float = 0.0
    """The same for the best-off backlogged UE."""
    longest_delay_ms: float = 0.0
    urgency: float = 0.0
    """1 over the longest mean delay in ms that suits the SLA, or 0 if it states no delay."""


@mypyc_attr(serializable=True, acyclic=True)
class Link:
    """One direction of a cell."""

    def __init__(self, share: float, bps_per_share: float) -> None:
        self.slices: list[SliceLoad] = []
        self.ues: list[list[UeLoad]] = []
        """By slice."""
        self.share = share
        """What all UEs use, those in no slice too."""
        self.bps_per_share = bps_per_share
        """The mean channel."""


@lru_cache(maxsize=1024)
def urgency_of(due_ms: float, reliability: float) -> float:
    """1 over the longest mean delay in ms at which enough packets are taken to be on time."""
    # A frame's last packet waits about twice the mean, which fixes the limit at 99%. The tail is taken as exponential.
    return max(log1p(-reliability) / -2.3, 1) / max(due_ms, 1e-3)


def read_link(report: RanReport, samples: list[Sample], uplink: bool) -> Link:
    """Estimate the load from one direction's samples."""
    cell_bps = cell_prbs = 0.0
    for sample in samples:
        if sample[0] > 0.0 and sample[1] >= 0.0:
            cell_bps += sample[0]
            cell_prbs += sample[1] + 0.5
    bps_per_prb = max(cell_bps / cell_prbs, 1.0) if cell_prbs else TYPICAL_BPS_PER_PRB
    share_per_prb = 100 / DATA_PRBS / report.prbs
    shares = []
    for bps, prbs, _, _, _ in samples:
        # Counts are rounded down. Within the rounding, a UE is taken to have the cell's mean channel.
        used = bps / bps_per_prb if bps > 0.0 else 0.0
        shares.append(share_per_prb * (prbs if used < prbs else prbs + 1.0 if used > prbs + 1.0 else used))
    link, first = Link(sum(shares, 0.0), bps_per_prb / share_per_prb), 0
    for slice_ in report.slices:
        _add_slice(link, report, slice_, first, samples, shares, uplink)
        first += len(slice_.ues)
    return link


def _add_slice(
    link: Link,
    report: RanReport,
    slice_: RanSlice,
    first: int,
    samples: list[Sample],
    shares: list[float],
    uplink: bool,
) -> None:
    need_bps = (slice_.ul_bps if uplink else slice_.dl_bps) or 0.0
    due_ms = slice_.ul_delay_ms if uplink else slice_.dl_delay_ms
    urgency = urgency_of(due_ms, slice_.reliability) if due_ms else 0.0
    load, ues = SliceLoad(), []
    load.mean_need_share, load.urgency = need_bps / link.bps_per_share, urgency
    # What every UE adds to is summed in variables, which are quicker than fields.
    present = measured = 0
    slice_bps = slice_share = need_share = 0.0
    held_share, flood_bps = None, FLOOD * need_bps
    most_growth, least_growth, roots, largest_root = 0.0, inf, 0.0, 0.0
    for index in range(first, first + len(slice_.ues)):
        bps, prbs, delay_ms, admitted_bps, drop_rate = samples[index]
        if not (bps >= 0.0 or prbs >= 0.0):
            continue
        present += 1
        share = shares[index]
        if not bps > 0.0 and (bps != 0 or prbs >= 1):  # Zero beside busy PRBs means that RLC metrics are off.
            slice_share += share
            continue
        measured += 1
        overflowing = drop_rate >= 0.02 or admitted_bps > 1.1 * bps + 5e4
        backlogged, certain = overflowing or delay_ms >= QUEUE_MS, True
        if not (bps or backlogged):
            continue
        if backlogged:
            if link.share < 20.0 and not overflowing and not _limit_explains(report, slice_, link.share) and prbs >= 0:
                backlogged, certain = False, bps >= MET * need_bps  # In a cell this empty, a delay is a passing burst.
        elif uplink or not delay_ms >= 0.0:  # An uplink's queue is in the UE, where the gNB's delay does not show it.
            if held_share is None:
                held_share = _held_share(link, report, slice_, first, shares)
            backlogged = share >= held_share or share >= 0.9 * report.caps_in_force.get(index, inf) - 1
            spare = link.share < FULL_SHARE and (slice_.max_prb_ratio or 100) == 100
            certain = not urgency and (backlogged or spare or admitted_bps >= 0 or bps >= MET * need_bps)
        share_per_bps = share / bps if bps >= 1.0 else 1 / link.bps_per_share
        late, target_bps = urgency > 0.0 and (overflowing or delay_ms * urgency > 1.0), 0.0
        if backlogged:
            # What RLC took in and dropped is the offer. A sender that backs off has no such limit.
            offer_bps = admitted_bps * (1 + drop_rate) if overflowing else 0.0
            target_bps = offer_bps if 0.0 < offer_bps < need_bps else need_bps
            load.backlogged += 1
            load.backlog_share += share
            load.target_share += target_bps * share_per_bps
            if bps < MET * target_bps:
                load.short += 1
            if bps > flood_bps or offer_bps > flood_bps:
                load.flooding += 1
            growth, root = target_bps / (bps + 1.0), sqrt(target_bps * share_per_bps)
            roots += root
            if growth > most_growth:
                most_growth = growth
            if growth < least_growth:
                least_growth = growth
            if root > largest_root:
                largest_root = root
        if delay_ms > load.longest_delay_ms:
            load.longest_delay_ms = delay_ms if delay_ms < LONGEST_MS else LONGEST_MS
        if late:
            load.late += 1
        slice_bps += bps
        slice_share += share
        need_share += need_bps * share_per_bps
        ues.append(UeLoad(index, bps, share, target_bps, backlogged, late, certain))

    load.present, load.measured, load.active = present, measured, len(ues)
    load.throughput_bps, load.share, load.need_share = slice_bps, slice_share, need_share
    load.wanted = load.least_wanted = load.share - load.backlog_share
    if load.backlogged:
        load.fair_share = roots * largest_root
        load.least_wanted += least_growth * load.backlog_share
        load.wanted += max(most_growth * load.backlog_share, load.target_share) * (DRAINING if urgency else 1.0)
        if urgency and not need_bps:
            load.wanted = RATELESS_SHARE
            load.flooding *= load.share > RATELESS_SHARE
    link.slices.append(load)
    link.ues.append(ues)


def _limit_explains(report: RanReport, slice_: RanSlice, cell_share: float) -> bool:
    """Whether a ratio or a cap in force is low enough to cause a queue in a cell that uses so little."""
    tightest = min(slice_.max_prb_ratio or 100, slice_.min_prb_ratio or 100, *report.caps_in_force.values())
    return cell_share >= tightest / 2 or slice_.max_prb_ratio == 0


def _held_share(link: Link, report: RanReport, slice_: RanSlice, first: int, shares: list[float]) -> float:
    """The share from which one of the slice's UEs counts as backlogged, where no delay shows its queue. That takes a
    slice that gets all that it may, and a UE that gets about as much as any in it."""
    own = shares[first : first + len(slice_.ues)]
    total, top = sum(own, 0.0), max(own)
    if total >= 0.9 * (slice_.max_prb_ratio or 100) - 1:
        return 0.55 * top
    if link.share < FULL_SHARE:
        return inf
    # In a full cell, a slice that is not capped and wants more gets as much as any other, by slice or by UE.
    start, largest = 0, 0.0
    for other in report.slices:
        largest = max(largest, sum(shares[start : start + len(other.ues)], 0.0))
        start += len(other.ues)
    return 0.55 * top if total >= 0.8 * largest or top >= 0.8 * max(shares) else inf
