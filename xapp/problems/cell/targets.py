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


class _SliceRates(NamedTuple):
    """One scenario's targets. The arrays are (directions, slices)."""

    targets: list[SliceTarget | None]
    guaranteed_bps: Floats
    max_bps: Floats
    max_ue_bps: Floats
    typical_bps_per_prb: Floats


class _PrbBounds(NamedTuple):
    """The targets as PRBs, each (batch, directions, slices). The PRBs are those that transmit all the time."""

    min_prbs: Floats
    max_prbs: Floats
    limit_bps: Floats


def apply_targets(decisions: Floats, reports: Reports, targets: Targets) -> Floats:
    """Return the decisions, with each slice's PRBs moved within the bounds that its target sets."""
    params = reports.params
    if (rates := _slice_rates(params, targets)) is None:
        return decisions
    bounds = _bounds(rates, reports)
    adjusted = params.clamp(decisions)
    low, high = _integer_bounds(params, bounds, params.airtime(adjusted[:, SYMBOLS])[..., None])
    prbs, total = prbs_of(adjusted), params.scenario.prbs
    if ((low <= prbs) & (prbs <= high)).all():
        return adjusted

    if (low.sum(2) > total).any():
        if params.dynamic:
            adjusted[:, SYMBOLS] = _fitting_symbols(params, bounds, adjusted[:, SYMBOLS])
            low, high = _integer_bounds(params, bounds, params.airtime(adjusted[:, SYMBOLS])[..., None])
        low = low - _apportion(low - params.floor_prbs, low.sum(2, keepdims=True) - total)
    # A decision gives out every PRB, so where every slice has a maximum, some must go past it.
    if (high.sum(2) < total).any():
        high = high + _apportion(high, total - high.sum(2, keepdims=True))
    prbs = np.minimum(np.maximum(prbs, low), high)
    excess = prbs.sum(2, keepdims=True) - total
    prbs -= np.sign(excess) * _apportion(np.where(excess > 0, prbs - low, high - prbs), abs(excess))
    adjusted[:, 2:] = prbs.reshape(len(prbs), -1)
    return adjusted


def outcomes(decisions: Floats, reports: Reports, targets: Targets) -> list[tuple[SliceTarget, Outcome]]:
    """Return the worst outcome that any row has for each target."""
    params = reports.params
    if (rates := _slice_rates(params, targets)) is None:
        return []
    bounds = _bounds(rates, reports)
    airtime, prbs = params.airtime(decisions[:, SYMBOLS])[..., None], prbs_of(decisions)
    below = (prbs + 1) * airtime <= bounds.min_prbs
    # UEs that starve on SUL gain nothing from the main band's PRBs.
    starved = (reports.sul_load[:, None] > _FULL) & (reports.load[:, 1] <= _FULL) & (reports.satisfaction[:, 1] < _FULL)
    below[:, 1] |= starved & (reports.throughput_bps[:, 1] < _FULL * rates.guaranteed_bps[1])
    over = (prbs * airtime > bounds.max_prbs + _ROUNDING) & (reports.throughput_bps > bounds.limit_bps)
    # Round robin gives UEs equal PRBs, not equal rates, so a slice's PRBs can hold only their mean.
    by_ue = (rates.max_ue_bps < radio.OFFERED * params.required_bps) & (reports.ues[:, None] > 1)
    return [
        (target, "unsupported")
        if by_ue[..., index].any() or not target.rates_only
        else (target, "unmet" if (below | over)[..., index].any() else "met")
        for index, target in enumerate(rates.targets)
        if target
    ]


@lru_cache(maxsize=256)
def _slice_rates(params: CellParams, targets: Targets) -> _SliceRates | None:
    found = [targets.get(slice_.sst, slice_.sd) for slice_ in params.scenario.slices]
    if not any(found):
        return None
    guaranteed_bps, max_bps, max_ue_bps = np.array([(target or _NO_TARGET)[1:3] for target in found], float).T
    return _SliceRates(found, guaranteed_bps, max_bps, max_ue_bps, typical_bps_per_prb(params))


def _bounds(rates: _SliceRates, reports: Reports) -> _PrbBounds:
    """Return the targets as PRBs.

    What SUL carries counts as the main band's. That errs for one decision, and the next report corrects it.
    """
    used_prbs, carried_bps = reports.load * reports.params.capacity_prbs(reports.in_force), reports.throughput_bps
    seen = (used_prbs > 0) & (carried_bps >= 1)
    bps_per_prb = np.where(seen, carried_bps / (used_prbs + TINY), rates.typical_bps_per_prb)
    ues = reports.ues[:, None]
    limit_bps = np.minimum(rates.max_bps, rates.max_ue_bps * np.maximum(ues, 1))
    return _PrbBounds(rates.guaranteed_bps * (ues > 0) / bps_per_prb, limit_bps / bps_per_prb, limit_bps)


def _integer_bounds(params: CellParams, bounds: _PrbBounds, airtime: Floats) -> tuple[Floats, Floats]:
    """Return the fewest and the most PRBs for each slice. The fewest need not fit in the cell."""
    airtime = airtime + TINY
    high = np.maximum(np.floor(bounds.max_prbs / airtime + _ROUNDING), params.floor_prbs)
    low = np.minimum(np.maximum(np.ceil(bounds.min_prbs / airtime - _ROUNDING), params.floor_prbs), high)
    # Far past the cell, so that guarantees which do not fit keep their proportions, and sums stay exact.
    return np.minimum(low, 1e6), np.minimum(high, 1e6)


def _fitting_symbols(params: CellParams, bounds: _PrbBounds, symbols: Floats) -> Floats:
    """Return the split nearest to `symbols` at which the guarantees fit, or `symbols` where none does."""
    allowed = np.array(params.symbols, float)
    low, _ = _integer_bounds(params, bounds, params.airtime(allowed)[:, None, :, None])
    too_small = (low.sum(3) > params.scenario.prbs).any(2)
    chosen: Floats = allowed[(abs(allowed[:, None] - symbols) + 1000 * too_small).argmin(0)]
    return chosen


def _apportion(room: Floats, total: Floats) -> Floats:
    """Split an integer total, or 0 if it is negative, into integers in proportion to `room`."""
    total = np.maximum(total, 0)
    return largest_remainder(room * (total / np.maximum(room.sum(2, keepdims=True), 1)), total)
