"""How low each slice's maximum can go before it costs throughput or a need, and helps no SLA."""

from math import sqrt
from typing import Final

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.load import FULL_SHARE, Link, SliceLoad
from xapp.problems.ran.messages import RanSlice

_HEADROOM: Final = 1.05
"""Over what a slice wants, for a channel that moves."""
_SAME_CHANNEL: Final = 1.05
"""Moving PRBs between channels that differ by less than this factor costs the cell almost nothing."""
_PRBS_PER_GRANT: Final = 13
"""srsRAN begins no slice's turn once a slot has a grant for every so many PRBs, and at least four."""


def lowest_useful_maximums(cell: Cell) -> list[float]:
    """For each slice, in percent. It is 100 where no maximum helps, and 0 where any may.

    A slice that queues keeps what no other needs, even if their idle UEs wake. If its channel is the weakest, giving
    PRBs away costs the cell nothing, so it keeps no more than it wants.
    """
    report, loads = cell.report, cell.slices
    idle = [len(slice_.ues) - load.active for slice_, load in zip(report.slices, loads)]
    claims = [load.wanted + count * load.mean_need_share for load, count in zip(loads, idle)]
    claimed, stronger = sum(claims, 0.0), _stronger(cell)
    lowest = [0.0] * len(loads)
    for index, (slice_, load) in enumerate(zip(report.slices, loads)):
        if load.backlogged and not load.urgency:
            left = 100 - _HEADROOM * (claimed - claims[index])
            lowest[index] = left if index in stronger else min(left, _enough(slice_, load, 100 / report.prbs))
    for index in _needless(cell, stronger, idle) if stronger else ():
        lowest[index] = 100.0
    for index in _crowding(cell) if report.steer == "ue" else ():
        lowest[index] = 100.0
    return lowest


def _enough(slice_: RanSlice, load: SliceLoad, prb: float) -> float:
    """The maximum under which a slice that queues gets what it wants. `prb` is one PRB in percent.

    Each UE's count is rounded down, which can halve the use of UEs with small grants. A maximum in force is then the
    better measure of that use.
    """
    wanted, in_force = _HEADROOM * load.wanted, slice_.max_prb_ratio or 100
    if 0 < load.share < in_force <= load.share + (load.active + 1) * prb:
        return wanted * in_force / load.share
    return wanted + prb


def _stronger(cell: Cell) -> set[int]:
    """The slices with no delay that queue on a better channel than another slice that queues."""
    found = set()
    for link in cell.links:
        channels = {
            index: load.throughput_bps / load.share
            for index, load in enumerate(link.slices)
            if load.backlogged and load.share
        }
        weakest = _SAME_CHANNEL * min(channels.values(), default=0.0)
        found |= {index for index, channel in channels.items() if channel > weakest and not cell.slices[index].urgency}
    return found


def _needless(cell: Cell, indices: set[int], idle: list[int]) -> list[int]:
    """Those of these slices without whose maximum every SLA would be met.

    A maximum in force may be why they are met now, and an idle UE may wake. In both cases, even shares must suffice.
    """
    slices, by_ue = cell.report.slices, cell.report.steer == "ue"
    for slice_, load in zip(slices, cell.slices):
        if load.short or (load.late and (by_ue or slice_.min_prb_ratio)):  # A late slice first gets a minimum.
            return []
    if all(_even_shares_suffice(link, idle) for link in cell.links):
        return list(indices)
    return [] if any(idle) else [index for index in indices if (slices[index].max_prb_ratio or 100) == 100]


def _even_shares_suffice(link: Link, idle: list[int]) -> bool:
    """Whether each slice that queues would get what it wants with no maximums, even if the idle UEs woke. The scheduler
    may share by slice or by UE."""
    left, ues, queues = 0.0, 0, []
    for load, count in zip(link.slices, idle):
        if load.backlogged:
            left += load.share
            ues += load.active
            queues.append((load.wanted + count * load.mean_need_share, load.active))
        else:
            left -= count * load.mean_need_share
    return all(wanted <= left * min(1 / len(queues), active / ues) for wanted, active in queues)


def _crowding(cell: Cell) -> list[int]:
    """The slices with so many queues that their capped grants would shut the other slices out of every second slot.

    That takes a scheduler that gives each slice a turn. One that shares among UEs shows itself: it gives a slice more
    for having more UEs, and fills the cell under caps.
    """
    link, found = cell.links[0], []
    for index, (slice_, load) in enumerate(zip(cell.report.slices, link.slices)):
        if load.backlogged < max(cell.report.prbs // _PRBS_PER_GRANT, 4):
            continue
        if (slice_.max_prb_ratio or 100) < 100:
            among_ues = link.share >= FULL_SHARE
        else:
            smaller = (other for other in link.slices if 0 < other.backlogged < load.backlogged)
            among_ues = any(load.share > other.share * sqrt(load.backlogged / other.backlogged) for other in smaller)
        if not among_ues:
            found.append(index)
    return found
