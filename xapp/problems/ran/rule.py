"""The rule: minimums for the slices with a delay, and maximums on the full buffers that take what others need."""

from itertools import groupby

from xapp.problems.ran.batch import Cell, Ratios
from xapp.problems.ran.limits import MARGIN, RESERVE, floods, kept_share
from xapp.problems.ran.load import Link
from xapp.problems.ran.messages import RanSlice
from xapp.problems.ran.projection import project


def share_by_need(cell: Cell) -> Ratios:
    """A decision that meets needs in order of weight, and shares the rest evenly among the slices that queue."""
    maxes = []
    for by_link in zip(*(_maximums(link, cell.report.slices) for link in cell.links), strict=True):
        # One maximum serves both directions, so it leaves room for the one that needs more.
        maxes.append(max(ratio for ratio, _ in by_link) if any(yields for _, yields in by_link) else 100)
    # An unused minimum costs nothing, so the slices with a delay share all that minimums may take.
    claims = [min(load.wanted, 100) + 10 if load.urgency and load.present else 0 for load in cell.slices]
    scale = (100 - RESERVE) / (sum(claims) or 1)
    return project([(claim * scale, high) for claim, high in zip(claims, maxes, strict=True)], cell)


def _maximums(link: Link, slices: list[RanSlice]) -> list[tuple[float, bool]]:
    """For each slice, the share that it should have in this direction, and whether it must be held to that."""
    loads = link.slices
    granted = _by_weight(link, slices)
    queues = [index for index, load in enumerate(loads) if load.backlogged]
    # Maximums start when another slice misses, and last until the contention ends. The largest share needs none.
    misses = sum(load.short + load.late for load in loads)
    in_force = [slice_.max_prb_ratio or 100 for slice_ in slices]
    largest = max(queues, key=granted.__getitem__) if len(queues) > 1 else None
    found = []
    for index, load in enumerate(loads):
        missed = misses > load.short + load.late
        if not load.backlogged or index == largest or not (missed or min(in_force) < 100):
            found.append((1.1 * MARGIN * load.wanted, False))
        elif missed or largest is not None:
            found.append((granted[index], True))
        else:  # Bursts leave a capped slice's slots partly empty. While no need is missed, its maximum rises.
            found.append((max(granted[index], in_force[index] + max(100 - link.share, 0) / 2), True))
    return found


def _by_weight(link: Link, slices: list[RanSlice]) -> list[float]:
    """What each slice gets if those with a delay are served first, then the heavier, and equals share by water-filling.
    A slice that wants more than the cell has goes with the lightest, since its need cannot be met."""
    loads = link.slices
    wanted = [
        min(MARGIN * (kept_share(load) if floods(slice_, load) else load.wanted), 100)
        for slice_, load in zip(slices, loads, strict=True)
    ]
    lightest = min(slice_.weight for slice_ in slices)
    ranks = [
        (False, lightest) if share >= 100 - RESERVE else (load.urgency > 0, slice_.weight)
        for share, load, slice_ in zip(wanted, loads, slices, strict=True)
    ]
    left, granted = max(100 - link.share + sum(load.share for load in loads), 0), [0.0] * len(loads)
    for _, group in groupby(sorted(range(len(loads)), key=ranks.__getitem__, reverse=True), ranks.__getitem__):
        equals = sorted(group, key=wanted.__getitem__)
        for served, index in enumerate(equals):
            granted[index] = min(wanted[index], left / (len(equals) - served))
            left -= granted[index]
    spare = left / (sum(load.backlogged > 0 for load in loads) or 1)
    return [share + spare * (load.backlogged > 0) for share, load in zip(granted, loads, strict=True)]
