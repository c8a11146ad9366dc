"""Project any ratios onto those that are safe to send. The rule and every codec end here.

The ratios are first held within `Cell.limits`, and the maximums are raised where they would leave PRBs idle while a
slice queues. The operator's bounds then apply, and win. Their order is: the floor, the ceiling and an A1 maximum, the
step limit, an A1 guarantee.
"""

from math import ceil, isnan
from typing import Final

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.ran.batch import Cell, Decisions, Ratios, Reports
from xapp.problems.ran.limits import RESERVE
from xapp.problems.ran.messages import RanReport
from xapp.problems.ran.targets import guarantees, highest_ratios
from xapp.problems.ran.ue_caps import ue_caps

_ROUNDING: Final = 1e-4
_REFUSED: Final = (-1, 100)
_CAPS = frozenset(range(1, 101))


def decide_ratios(fractions: Floats, reports: Reports) -> Decisions:
    """Project minimums and maximums (cells, slices, 2) onto safe ones. A cell with a NaN gets an infeasible row."""
    ratios: list[Ratios] = []
    for rows, cell in zip(fractions.tolist(), reports):
        asked = [(100.0 * low, 100.0 * high) for low, high in rows]
        ratios.append(
            [_REFUSED] * len(asked) if any(isnan(low + high) for low, high in asked) else project(asked, cell)
        )
    return as_decisions(ratios, reports)


def project(asked: list[tuple[float, float]], cell: Cell) -> Ratios:
    """A feasible decision near these minimums and maximums, which are in percent."""
    if not cell.measured:
        return within_bounds(_standing(cell.report), cell)
    mins, maxes = [], []
    for (min_ratio, max_ratio), limits in zip(asked, cell.limits):
        mins.append(min(max(min_ratio, limits.lowest_min), limits.highest_min))
        maxes.append(min(max(max_ratio, limits.lowest_max), limits.highest_max))
    if min(maxes) < 100:
        _fill_idle(maxes, cell)
    scale, ratios = (100 - RESERVE) / max(sum(mins, 0.0), 100 - RESERVE), []
    for min_ratio, max_ratio in zip(mins, maxes):
        low = int(min_ratio * scale + _ROUNDING)
        ratios.append((low, max(ceil(max_ratio - _ROUNDING), low)))
    return within_bounds(ratios, cell)


def as_decisions(ratios: list[Ratios], reports: Reports) -> Decisions:
    """Cells' ratios as a batch, with the caps that they come to where a cell is steered by UE."""
    by_ue = {row: ue_caps(ratios[row], cell) for row, cell in enumerate(reports) if cell.report.steer == "ue"}
    return Decisions(np.array(ratios, np.float64), padded_caps(by_ue, len(reports)))


def padded_caps(by_row: dict[int, list[int]], rows: int) -> Floats:
    """`Decisions.ue_caps`, from the caps of those rows that have any."""
    if not by_row:
        return np.empty((rows, 0))
    caps = np.full((rows, max(map(len, by_row.values()))), 100.0)
    for row, own in by_row.items():
        caps[row, : len(own)] = own
    return caps


def whole_ratios(decisions: Decisions) -> list[Ratios]:
    """Each cell's ratios as whole percents, whatever the array holds."""
    return [[(whole(low), whole(high)) for low, high in rows] for rows in decisions.ratios.tolist()]


def whole(percent: float) -> int:
    """A whole percent. It is 0 for NaN."""
    return int(min(percent, 100.0)) if percent > 0.0 else 0


def is_feasible(ratios: list[list[float]], caps: list[float], cell: Cell) -> bool:
    """Whether a cell may be sent these ratios and caps."""
    floors, ceilings = cell.report.bounds
    total = 0.0
    for (low, high), floor, ceiling in zip(ratios, floors, ceilings):
        if not (floor <= low <= high <= ceiling and high >= 1 and low % 1 == high % 1 == 0):
            return False
        total += low
    return total <= 100 and _CAPS.issuperset(caps)


def _fill_idle(maxes: list[float], cell: Cell) -> None:
    """Share what the maximums would leave idle among the slices that queue, and may have more."""
    ceilings = _bounds(cell)[1] if cell.targets or cell.report.is_bounded else [100] * len(maxes)
    for link in cell.links:
        idle, takers = 100 - link.share, []
        for index, load in enumerate(link.slices):
            if load.backlogged:
                idle -= min(maxes[index], ceilings[index]) - load.share
                if maxes[index] < ceilings[index]:
                    takers.append(index)
        for index in takers if idle > 0 else ():
            maxes[index] = min(maxes[index] + idle / len(takers), 100)


def _standing(report: RanReport) -> Ratios:
    """The ratios in force, made valid. Those that are unknown leave the scheduler alone."""
    maxes = [100 if slice_.max_prb_ratio is None else max(slice_.max_prb_ratio, 1) for slice_ in report.slices]
    mins = [min(slice_.min_prb_ratio or 0, high) for slice_, high in zip(report.slices, maxes)]
    return list(zip(_fit(mins, [0] * len(mins), 100), maxes))


def within_bounds(ratios: Ratios, cell: Cell) -> Ratios:
    """Valid ratios, changed as little as the operator's floors, ceilings, step limit and A1 targets demand."""
    report = cell.report
    if not (cell.targets or report.is_bounded):
        return ratios
    floors, ceilings = _bounds(cell)
    maxes = [min(max_ratio, ceiling) for (_, max_ratio), ceiling in zip(ratios, ceilings)]
    guaranteed, maxes = guarantees(maxes, cell) if cell.targets else (floors, maxes)
    lows, highs, step = list(floors), list(ceilings), report.max_step
    for index, slice_ in enumerate(report.slices):
        if (in_force := slice_.max_prb_ratio) is not None:
            maxes[index] = min(max(maxes[index], in_force - step), in_force + step)
            highs[index] = min(highs[index], in_force + step)
        if (in_force := slice_.min_prb_ratio) is not None:
            highs[index] = min(highs[index], in_force + step)
            lows[index] = max(min(in_force - step, highs[index]), floors[index])
        highs[index] = max(highs[index], floors[index])
    mins = _fit(lows, floors, 100)
    mins, asked = _fit(_clamped(guaranteed, mins, highs), mins, 100 - RESERVE // 2), [low for low, _ in ratios]
    if any(floors):
        # Slices with a delay keep enough for their bursts, and the rest of their minimums comes last.
        urgent = [min(low, ceil(4 * load.wanted)) for low, load in zip(asked, cell.slices)]
        for wished in (urgent, _uncapping(floors, maxes, cell)):
            mins = _fit(_clamped(wished, mins, highs), mins, 100 - RESERVE)
    mins = _fit(_clamped(asked, mins, highs), mins, 100 - RESERVE)
    return list(zip(mins, _clamped(maxes, mins, ceilings)))


def _uncapping(floors: list[int], maxes: list[int], cell: Cell) -> list[int]:
    """The minimums under which floors hold nobody back. A minimum caps a slice that has one busy UE, so such a slice's
    must be the share that it would get with none: what it uses, or its part of what the slices that queue share."""
    loads = cell.slices
    shares = [0.0 if load.backlogged else load.share for load in loads]
    left = max(100 - sum(shares, 0.0), 0.0)
    queues = sorted((index for index, load in enumerate(loads) if load.backlogged), key=maxes.__getitem__)
    for served, index in enumerate(queues):
        shares[index] = min(maxes[index], left / (len(queues) - served))
        left -= shares[index]
    return [
        ceil(share if load.backlogged else 1.3 * share) if floor and load.backlogged < 2 else 0
        for floor, share, load in zip(floors, shares, loads)
    ]


def _bounds(cell: Cell) -> tuple[list[int], list[int]]:
    """Each slice's floor, and its ceiling, which an A1 maximum lowers as far as the floor."""
    floors, ceilings = cell.report.bounds
    return floors, _clamped(highest_ratios(cell), floors, ceilings) if cell.targets else ceilings


def _clamped(ratios: list[int], lows: list[int], highs: list[int]) -> list[int]:
    return [max(min(ratio, high), low) for ratio, low, high in zip(ratios, lows, highs)]


def _fit(ratios: list[int], lows: list[int], total: int) -> list[int]:
    """Ratios, lowered in proportion towards `lows` until they add up to `total` or less."""
    room, extra = max(total - sum(lows), 0), sum(ratios) - sum(lows)
    if extra <= room:
        return ratios
    return [low + (ratio - low) * room // extra for ratio, low in zip(ratios, lows)]
