"""The yardstick for quotas, from a search that knows what every UE offers."""

import numpy as np

from simulator.cell.plain import Traffic
from xapp.oran.plain_cell import Setup
from xapp.problems.arrays import Floats
from xapp.problems.cell.radio import round_robin

_STEPS_IN_A_PERCENT = 5


def best_score(traffic: Traffic, setup: Setup) -> Floats:
    """The best q of any split of each cell that gives every slice its floor, or all that it wants if that is less.

    Whatever the quotas, the scheduler makes such a split. It hands on fractions of a percent, so the search is in
    fifths of one, and it is no lower than the best whole-percent quotas but for that rounding.
    """
    wanted_pct = traffic.wanted_pct
    steps = 100 * _STEPS_IN_A_PERCENT + 1
    pools_pct = np.arange(steps)[:, None, None] / _STEPS_IN_A_PERCENT
    shape = (steps, *wanted_pct.shape[:2])
    worth = traffic.satisfaction(round_robin(wanted_pct, np.broadcast_to(pools_pct, shape)), setup.required_bps)
    worth[pools_pct + 1 / _STEPS_IN_A_PERCENT <= np.minimum(wanted_pct.sum(axis=2), setup.floor) + 1e-9] = -np.inf

    best, *others = np.ascontiguousarray(worth.transpose(2, 0, 1))
    for part in others:
        merged = best + part[0]
        for given in range(1, steps):
            np.maximum(merged[given:], best[: steps - given] + part[given], out=merged[given:])
        best = merged
    score: Floats = best[-1] / shape[2]
    return score
