"""A1 targets in a real cell: delays and priorities become part of the SLAs, and throughputs become PRB ratios."""

from collections.abc import Sequence
from math import ceil, inf
from typing import Final

from msgspec.structs import replace

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.load import MET
from xapp.problems.ran.messages import RanSlice
from xapp.problems.targets import NO_RATES, Outcome, Rates, SliceTarget

MIN_GRANT_PRBS: Final = 2
"""A grant of one PRB carries nothing."""
PRIORITY_FACTOR: Final = 4.0
"""How many times as much a slice weighs as one of the next lower priority."""
OVER: Final = 1.05
"""A throughput up to this many times its maximum counts as held."""

_GUARANTEE_MARGIN: Final = 1.03
_CLEAR_PRBS: Final = 2.0  # A smaller use is lost in the rounding of PRB counts.


def amended_slas(slices: Sequence[RanSlice], targets: Sequence[SliceTarget | None]) -> list[RanSlice]:
    """The slices with the tighter of their own and their targets' delays, and with weights in order of priority.

    A slice with a priority outweighs every slice with none. One pair of ratios serves both directions, so the higher of
    a slice's two priorities counts.
    """
    priorities = [_least(target.dl_priority, target.ul_priority) if target else None for target in targets]
    ranks = sorted({priority for priority in priorities if priority is not None}, reverse=True)
    unranked = [slice_.weight for slice_, priority in zip(slices, priorities, strict=True) if priority is None]
    base = max(unranked, default=0.0) or 1.0
    return [
        replace(
            slice_,
            dl_delay_ms=_least(slice_.dl_delay_ms, target.dl_delay_ms),
            ul_delay_ms=_least(slice_.ul_delay_ms, target.ul_delay_ms),
            weight=slice_.weight if priority is None else base * PRIORITY_FACTOR ** (ranks.index(priority) + 1),
        )
        if target
        else slice_
        for slice_, target, priority in zip(slices, targets, priorities, strict=True)
    ]


def _least(first: float | None, second: float | None) -> float | None:
    return second if first is None else first if second is None else min(first, second)


def rates_of(target: SliceTarget | None, direction: int) -> Rates:
    """A target's throughput objectives in the downlink (0) or the uplink (1)."""
    return NO_RATES if target is None else target.ul if direction else target.dl


def ratio_for(prbs: float, cell_prbs: int) -> int:
    """The least ratio that gives at least so many PRBs. The gNB rounds a ratio down to whole PRBs."""
    return min(ceil(100 * ceil(min(prbs, cell_prbs)) / cell_prbs), 100)


def ratio_within(prbs: float, cell_prbs: int) -> int:
    """The highest ratio that gives at most so many PRBs, or else the least under which a UE still gets data."""
    highest = 100 if prbs >= cell_prbs else ratio_for(int(prbs) + 1, cell_prbs) - 1
    return max(highest, ratio_for(MIN_GRANT_PRBS, cell_prbs))


def bps_per_prb(cell: Cell, direction: int, index: int) -> float | None:
    """What one PRB of its ratios carries for a slice: as measured, or else as the report says that it last did."""
    slice_, load, prbs = cell.report.slices[index], cell.links[direction].slices[index], cell.report.prbs
    used, last = load.share * prbs / 100, slice_.ul_bps_per_prb if direction else slice_.dl_bps_per_prb
    if not load.throughput_bps >= 1 or (last and used < _CLEAR_PRBS):
        return last
    # A maximum that holds a slice back gives its use more exactly than rounded counts do.
    allowed = (slice_.max_prb_ratio or 0) * prbs // 100
    if cell.report.steer == "ue":
        caps = cell.report.caps_in_force
        allowed = sum(caps.get(ue.index, 100) * prbs // 100 for ue in cell.links[direction].ues[index])
    if load.backlogged and 0 < allowed < prbs and abs(used - allowed) < 0.03 * allowed + 0.8 * load.active:
        used = float(allowed)
    return min(max(load.throughput_bps / max(used, 1e-9), 1.0), 1e9)


def _channel(cell: Cell, direction: int, index: int, in_force: int | None) -> float | None:
    """`bps_per_prb`, or the cell's mean. None if a ratio `in_force` is the only record of the slice's last channel."""
    own = bps_per_prb(cell, direction, index)
    if own or in_force not in (None, 0, 100):
        return own
    return cell.links[direction].bps_per_share * 100 / cell.report.prbs


def highest_ratios(cell: Cell) -> list[int]:
    """The highest maximum that keeps each slice within its target."""
    ratios = [100] * len(cell.targets)
    for direction, link in enumerate(cell.links):
        for index, (target, load) in enumerate(zip(cell.targets, link.slices, strict=True)):
            if (limit_bps := rates_of(target, direction).limit_bps(load.active)) < inf:
                in_force = cell.report.slices[index].max_prb_ratio
                channel = _channel(cell, direction, index, in_force)
                ratio = ratio_within(limit_bps / channel, cell.report.prbs) if channel else in_force or 100
                ratios[index] = min(ratios[index], ratio)
    return ratios


def guarantees(max_ratios: list[int], cell: Cell) -> tuple[list[int], list[int]]:
    """The minimums that guarantees ask for, and these maximums changed to suit them."""
    report, mins, maxes = cell.report, [0] * len(max_ratios), list(max_ratios)
    for direction, link in enumerate(cell.links):
        owed = [_owed(cell, direction, index) for index in range(len(maxes))]
        maxes = list(map(max, maxes, owed, strict=True))
        taken = [float(high) if load.backlogged else load.share for high, load in zip(maxes, link.slices, strict=True)]
        queues = sum(load.backlogged > 0 for load in link.slices)
        for index, load in enumerate(link.slices):
            ratio = owed[index]
            if ratio and load.active and load.backlogged < 2:
                # A minimum caps a lone busy UE. So it gets none while the others cannot take its guarantee, and
                # otherwise one that leaves it what the scheduler would have given it.
                natural = 100 // max(queues, 1) if load.backlogged else ceil(1.3 * load.share)
                ratio = 0 if 100 - sum(taken, 0.0) + taken[index] >= ratio else max(ratio, min(natural, maxes[index]))
            mins[index] = max(mins[index], ratio)
        if report.steer == "ue" and any(owed):
            # No minimum is sent, so the other slices that queue must yield what the guarantees take.
            claims = [
                float(ratio) if load.backlogged else load.share for ratio, load in zip(owed, link.slices, strict=True)
            ]
            yielding = [index for index, load in enumerate(link.slices) if load.backlogged and not owed[index]]
            busy = any(ratio and load.active for ratio, load in zip(owed, link.slices, strict=True))
            for index in yielding if busy else ():
                room = max(int((100 - sum(claims, 0.0)) / len(yielding)), ratio_for(MIN_GRANT_PRBS, report.prbs))
                maxes[index] = min(maxes[index], room)
    return mins, maxes


def _owed(cell: Cell, direction: int, index: int) -> int:
    """The ratio that a slice's guarantee takes. A slice whose UEs have all left keeps no PRBs."""
    guaranteed_bps = rates_of(cell.targets[index], direction).guaranteed_bps
    if not guaranteed_bps or (cell.measured and not cell.slices[index].present):
        return 0
    in_force = cell.report.slices[index].min_prb_ratio
    channel = _channel(cell, direction, index, in_force)
    return ratio_for(_GUARANTEE_MARGIN * guaranteed_bps / channel, cell.report.prbs) if channel else in_force or 0


def outcomes(cell: Cell) -> list[tuple[SliceTarget, Outcome]]:
    """Whether the report's measurements bear each target out. What was not measured is not met."""
    return [(target, _outcome(cell, index, target)) for index, target in enumerate(cell.targets) if target]


def _outcome(cell: Cell, index: int, target: SliceTarget) -> Outcome:
    met, present = cell.measured or not cell.report.slices[index].ues, cell.slices[index].present
    for direction, link in enumerate(cell.links):
        load, ues, rates = link.slices[index], link.ues[index], rates_of(target, direction)
        timed = (target.ul_delay_ms if direction else target.dl_delay_ms) is not None
        if rates == NO_RATES and not timed:
            continue
        # A slice's ratios hold only the mean over its UEs, and the gNB cannot see how long a packet waits in a UE.
        by_ue = rates.max_ue_bps < inf and present > 1 and cell.report.steer == "slice"
        if by_ue or (direction and (timed or (present and not load.present))):
            return "unsupported"
        waiting = load.backlogged or not all(ue.certain for ue in ues)
        met = met and not (
            load.measured < load.present
            or (waiting and load.throughput_bps < MET * rates.guaranteed_bps)
            or load.throughput_bps > OVER * rates.max_bps
            or any(ue.throughput_bps > OVER * rates.max_ue_bps or (timed and (ue.late or not ue.certain)) for ue in ues)
        )
    return "met" if met else "unmet"
