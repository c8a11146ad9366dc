"""Slice targets in the cell: throughputs become bounds on PRBs, at the rate that each slice last got from a PRB.

Where rules collide, the floor comes first, then a maximum, then a guarantee.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.cell import radio
from xapp.problems.cell.allocation import SYMBOLS, TINY, CellParams, largest_remainder, prbs_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.rule import typical_bps_per_prb
from xapp.problems.targets import Outcome, SliceTarget, Targets

_NO_TARGET = SliceTarget("")
_ROUNDING = 1e-6
_FULL = 0.99


class _Asked(NamedTuple):
    """One scenario's targets. The arrays are (directions, slices)."""

    targets: list[SliceTarget | None]
    guaranteed_bps: Floats
    max_bps: Floats
    max_ue_bps: Floats
    typical_bps_per_prb: Floats


class _Bounds(NamedTuple):
    """As (batch, directions, slices). PRBs are those that transmit all the time."""

    least_prbs: Floats
    most_prbs: Floats
    limit_bps: Floats


def apply_targets(decisions: Floats, reports: Reports, targets: Targets) -> Floats:
    grid = reports.grid
    if (asked := _asked(grid, targets)) is None:
        return decisions
    bounds = _bounds(asked, reports)
    honoured = grid.clamp(decisions)
    low, high = _whole(grid, bounds, grid.airtime(honoured[:, SYMBOLS])[..., None])
    prbs, total = prbs_of(honoured), grid.scenario.prbs
    if ((low <= prbs) & (prbs <= high)).all():
        return honoured

    if (low.sum(2) > total).any():
        if grid.dynamic:
            honoured[:, SYMBOLS] = _fitting_symbols(grid, bounds, honoured[:, SYMBOLS])
            low, high = _whole(grid, bounds, grid.airtime(honoured[:, SYMBOLS])[..., None])
        low = low - _parts(low - grid.floor_prbs, low.sum(2, keepdims=True) - total)
    # A decision gives out every PRB, so where every slice has a maximum, some must go past it.
    if (high.sum(2) < total).any():
        high = high + _parts(high, total - high.sum(2, keepdims=True))
    prbs = np.minimum(np.maximum(prbs, low), high)
    excess = prbs.sum(2, keepdims=True) - total
    prbs -= np.sign(excess) * _parts(np.where(excess > 0, prbs - low, high - prbs), abs(excess))
    honoured[:, 2:] = prbs.reshape(len(prbs), -1)
    return honoured


def outcomes(decisions: Floats, reports: Reports, targets: Targets) -> list[tuple[SliceTarget, Outcome]]:
    """The worst that any row does for each target."""
    grid = reports.grid
    if (asked := _asked(grid, targets)) is None:
        return []
    bounds = _bounds(asked, reports)
    airtime, prbs = grid.airtime(decisions[:, SYMBOLS])[..., None], prbs_of(decisions)
    short = (prbs + 1) * airtime <= bounds.least_prbs
    # UEs that starve on SUL gain nothing from the main band's PRBs.
    starved = (reports.sul_load[:, None] > _FULL) & (reports.load[:, 1] <= _FULL) & (reports.satisfaction[:, 1] < _FULL)
    short[:, 1] |= starved & (reports.throughput_bps[:, 1] < _FULL * asked.guaranteed_bps[1])
    over = (prbs * airtime > bounds.most_prbs + _ROUNDING) & (reports.throughput_bps > bounds.limit_bps)
    # Round robin gives UEs equal PRBs, not equal rates, so a slice's PRBs can hold only their mean.
    by_ue = (asked.max_ue_bps < radio.OFFERED * grid.required_bps) & (reports.ues[:, None] > 1)
    return [
        (target, "unsupported" if by_ue[..., at].any() else "unmet" if (short | over)[..., at].any() else "met")
        for at, target in enumerate(asked.targets)
        if target
    ]


@lru_cache(maxsize=256)
def _asked(grid: CellParams, targets: Targets) -> _Asked | None:
    found = [targets.get(part.sst, part.sd) for part in grid.scenario.slices]
    if not any(found):
        return None
    guaranteed_bps, max_bps, max_ue_bps = np.array([(target or _NO_TARGET)[1:] for target in found], float).T
    return _Asked(found, guaranteed_bps, max_bps, max_ue_bps, typical_bps_per_prb(grid))


def _bounds(asked: _Asked, reports: Reports) -> _Bounds:
    """What SUL carries counts as the main band's. That errs for one decision, and the next report corrects it."""
    used_prbs, carried_bps = reports.load * reports.grid.capacity_prbs(reports.in_force), reports.throughput_bps
    seen = (used_prbs > 0) & (carried_bps >= 1)
    bps_per_prb = np.where(seen, carried_bps / (used_prbs + TINY), asked.typical_bps_per_prb)
    ues = reports.ues[:, None]
    limit_bps = np.minimum(asked.max_bps, asked.max_ue_bps * np.maximum(ues, 1))
    return _Bounds(asked.guaranteed_bps * (ues > 0) / bps_per_prb, limit_bps / bps_per_prb, limit_bps)


def _whole(grid: CellParams, bounds: _Bounds, airtime: Floats) -> tuple[Floats, Floats]:
    """The fewest and the most PRBs for each slice. The fewest need not fit in the cell."""
    airtime = airtime + TINY
    high = np.maximum(np.floor(bounds.most_prbs / airtime + _ROUNDING), grid.floor_prbs)
    low = np.minimum(np.maximum(np.ceil(bounds.least_prbs / airtime - _ROUNDING), grid.floor_prbs), high)
    # Far past the cell, so that guarantees which do not fit keep their proportions, and sums stay exact.
    return np.minimum(low, 1e6), np.minimum(high, 1e6)


def _fitting_symbols(grid: CellParams, bounds: _Bounds, symbols: Floats) -> Floats:
    """The split nearest to `symbols` at which the guarantees fit. Where none does, the other direction is not starved
    for a promise that fails anyway."""
    allowed = np.array(grid.symbols, float)
    low, _ = _whole(grid, bounds, grid.airtime(allowed)[:, None, :, None])
    too_small = (low.sum(3) > grid.scenario.prbs).any(2)
    chosen: Floats = allowed[(abs(allowed[:, None] - symbols) + 1000 * too_small).argmin(0)]
    return chosen


def _parts(room: Floats, total: Floats) -> Floats:
    """A whole total, or nothing if it is negative, in whole parts that follow `room`."""
    total = np.maximum(total, 0)
    return largest_remainder(room * (total / np.maximum(room.sum(2, keepdims=True), 1)), total)
