"""From a policy's split of the cell to the ratios that bring it about.

Minimums do most of it, and waste nothing. But they must hold every floor, so the scheduler hands on what light slices
leave. A slice gets a maximum only where it would otherwise take that from one which needs it more.

When rules collide, the order is: validity, the floor, a target's maximum, the step limit, a target's guarantee.
"""

from typing import NamedTuple

import numpy as np

from xapp.oran.demand import TINY, Demand, ask_pct
from xapp.oran.plain_cell import ENDLESS_PCT, Ratios, Setup
from xapp.problems.arrays import Floats
from xapp.problems.cell.allocation import largest_remainder
from xapp.problems.cell.radio import round_robin, round_robin_level

_WORTH_A_MAXIMUM_PCT = 1.0


class Limits(NamedTuple):
    """What targets ask, in whole percents."""

    guaranteed: Floats | float = 0.0
    most: Floats | float = 100.0
    ue_most: Floats | float = 100.0


NO_LIMITS = Limits()


def settle(split_pct: Floats, demand: Demand, setup: Setup, in_force: Ratios, limits: Limits = NO_LIMITS) -> Ratios:
    """A slice with UEs of which none was measured keeps its minimum."""
    ceiling = np.maximum(limits.most, np.full(split_pct.shape, float(setup.floor)))
    claims = [] if limits is NO_LIMITS else [limits.guaranteed]
    if (unseen := demand.seated.any(axis=2) > demand.known.any(axis=2)).any():
        claims.append(unseen * _standing(in_force))
    low, high = _range_of_minimums(setup, in_force, ceiling, *claims)
    assured = np.array(claims).max(axis=0) if claims else 0.0
    # What a slice should end up with differs from its minimum: it takes no more than it wants, and no step limits it.
    usable_pct = np.minimum(demand.wanted_pct.sum(axis=2), ceiling)
    owed_pct = np.minimum(np.maximum(assured, setup.floor), usable_pct)
    exact, share_pct = fit(split_pct, np.array((low, owed_pct)), np.array((high, usable_pct)))
    least, asks = _whole(exact), _asks(demand, setup) if setup.by_ue else None
    most = _maximums(share_pct, least, assured, asks, demand, setup)
    return _finish(least, most, asks, demand, setup, in_force, ceiling, limits)


def hold(demand: Demand, setup: Setup, in_force: Ratios, limits: Limits = NO_LIMITS) -> Ratios:
    """The ratios in force, changed only as far as the rules demand."""
    ceiling = np.maximum(limits.most, np.full(in_force.least.shape, float(setup.floor)))
    standing = np.maximum(_standing(in_force), setup.floor)
    at_most = np.minimum(ceiling, np.maximum(standing, limits.guaranteed))
    least = _whole(fit(standing, *_range_of_minimums(setup, in_force, at_most, limits.guaranteed)))
    asks = _asks(demand, setup) if setup.by_ue else None
    ratios = _finish(least, np.fmin(in_force.most, 100), asks, demand, setup, in_force, ceiling, limits)
    if ratios.ue_most is None or in_force.ue_most is None:
        return ratios
    stays = np.isfinite(in_force.ue_most) & np.greater_equal(limits.most, 100)[..., None]
    ue_most = np.maximum(np.minimum(in_force.ue_most, limits.ue_most), setup.prb_ratio)
    return ratios._replace(ue_most=np.where(stays, ue_most, ratios.ue_most))


def _standing(in_force: Ratios) -> Floats:
    """The minimums in force. Slices that have none share evenly what the others leave."""
    unknown, least = np.isnan(in_force.least), np.fmax(in_force.least, 0)
    left = np.maximum(100 - least.sum(axis=1, keepdims=True), 0) // np.maximum(unknown.sum(axis=1, keepdims=True), 1)
    return np.where(unknown, np.minimum(left, 100 // least.shape[1]), least)


def _range_of_minimums(
    setup: Setup, in_force: Ratios, ceiling: Floats, *claims: Floats | float
) -> tuple[Floats, Floats]:
    """Each claim in turn raises the least that a slice gets, as far as there is room."""
    low = np.full(ceiling.shape, float(setup.floor))
    high = np.minimum(ceiling, np.maximum(np.fmin(np.fmin(in_force.least, in_force.most) + setup.max_step, 100), low))
    for claim in (in_force.least - setup.max_step, *claims):
        raised = np.minimum(np.fmax(claim, low), high)
        low = _whole(fit(raised, low, raised)) if np.count_nonzero(raised.sum(axis=1) > 100) else raised
    return low, high


def _finish(
    least: Floats,
    most: Floats,
    asks: Floats | None,
    demand: Demand,
    setup: Setup,
    in_force: Ratios,
    ceiling: Floats,
    limits: Limits,
) -> Ratios:
    most = np.fmin(np.fmax(most, in_force.most - setup.max_step), in_force.most + setup.max_step)
    most = np.maximum(np.minimum(most, ceiling), least)
    return Ratios(least, most, None if asks is None else _among_ues(most, asks, demand, setup, in_force, limits))


def _maximums(
    share_pct: Floats, least: Floats, assured: Floats | float, asks: Floats | None, demand: Demand, setup: Setup
) -> Floats:
    wanted_pct = demand.wanted_pct
    needed_pct = np.where(demand.any_short, share_pct, np.maximum(demand.useful_pct, assured))
    # Round robin raises all UEs alike from what the minimums gave them. It must go on until the slice that needs the
    # largest rise has it, so any other that would pass its share by then is stopped there.
    pools_pct = np.array((least * (not setup.by_ue), share_pct, np.minimum(needed_pct, share_pct)))
    level_pct = np.minimum(round_robin_level(wanted_pct, pools_pct), wanted_pct.max(axis=2, keepdims=True))
    rise_pct = np.maximum((level_pct[2] - level_pct[0]).max(axis=1, keepdims=True), 0)
    unchecked_pct = np.minimum(wanted_pct, level_pct[0] + rise_pct).sum(axis=2)
    checked = unchecked_pct >= share_pct + _WORTH_A_MAXIMUM_PCT
    if asks is not None:
        share_pct = np.minimum(asks, np.maximum(level_pct[1], setup.prb_ratio)).sum(axis=2)
    return np.where(checked, np.rint(share_pct), 100)


def _among_ues(most: Floats, asks: Floats, demand: Demand, setup: Setup, in_force: Ratios, limits: Limits) -> Floats:
    """Each slice's maximum, shared as round robin would. No UE gets less than one PRB, which could stop it."""
    shares = round_robin(np.minimum(asks, limits.ue_most), most)
    spare = (most - shares.sum(axis=2)) / np.maximum(demand.seated.sum(axis=2), 1)
    ue_most = largest_remainder(shares + spare[..., None] * demand.seated, most[..., None])
    if in_force.ue_most is not None:
        stepped = np.fmin(np.fmax(ue_most, in_force.ue_most - setup.max_step), in_force.ue_most + setup.max_step)
        if limits is not NO_LIMITS:  # Under a target's maximum, no step holds a UE above its share.
            stepped = np.where(np.less(limits.most, 100)[..., None], np.minimum(stepped, ue_most), stepped)
        ue_most = stepped
    limited: Floats = np.maximum(np.minimum(ue_most, limits.ue_most), setup.prb_ratio)
    return limited


def _asks(demand: Demand, setup: Setup) -> Floats:
    """The maximum that each UE would like."""
    return np.where(demand.held, ENDLESS_PCT, np.maximum(ask_pct(demand.upper_pct), setup.prb_ratio) * demand.seated)


def fit(wish: Floats, low: Floats, high: Floats) -> Floats:
    """Positive wishes times one factor, each then held within its bounds, so that they sum as near to 100 as they can.

    The sum is straight between the factors at which a wish meets a bound.
    """
    enters, leaves = low / wish, high / wish
    factors = np.concatenate((enters, leaves), axis=-1)
    tried = np.minimum(np.maximum(factors[..., None] * wish[..., None, :], low[..., None, :]), high[..., None, :])
    factor = np.where(tried.sum(axis=-1) <= 100 + TINY, factors, 0.0).max(axis=-1, keepdims=True)
    parts = np.minimum(np.maximum(factor * wish, low), high)
    free = np.where((factor >= enters) & (factor < leaves), wish, 0.0)
    missing = np.maximum(100 - parts.sum(axis=-1, keepdims=True), 0)
    fitted: Floats = parts + free * (missing / (free.sum(axis=-1, keepdims=True) + TINY))
    return fitted


def _whole(exact: Floats) -> Floats:
    return largest_remainder(exact, np.rint(exact.sum(axis=1, keepdims=True)))
