"""Search a trace for the static ratios that would have missed the fewest SLAs."""

import numpy as np
from msgspec.structs import replace

from simulator.ran.baselines import by_hand, changed_ratios, even_minimums, no_quotas
from simulator.ran.world import RanWorld
from simulator.replay.loop import play_each, sample
from simulator.replay.series import known_mean
from simulator.traces import Trace
from xapp.problems.arrays import Floats
from xapp.problems.ran.batch import MAX, MIN
from xapp.problems.ran.scenario import Scenario

ROUNDS, CANDIDATES = 8, 20
SAMPLE_S = 120
"""The search plays this much of a full cell, more of an emptier one, and at least one part in `_PARTS`."""
_PARTS = 300
_CARRIED_WEIGHT, _LIMIT_COST = 0.01, 0.001
"""Between equal misses, more carried bits win, and then fewer limits."""


def best_static(trace: Trace, scenario: Scenario) -> Floats:
    """Return the best ratios (slices, 2) that a local search finds, within each slice's floor and ceiling."""
    busy_share = max(np.minimum(trace.demand_prbs.sum(axis=1) / trace.prbs, 1).mean(), 0.2)
    part = sample(trace, max(SAMPLE_S / busy_share, len(trace.time_s) * trace.period_s / _PARTS))
    scenario, rng = replace(scenario, period_s=max(scenario.period_s, 0.25)), np.random.default_rng(0)
    floors = np.array([slice_.floor_prb_ratio or 0 for slice_ in scenario.slices])
    ceilings = np.array([slice_.ceiling_prb_ratio or 100 for slice_ in scenario.slices])

    def best_of(candidates: Floats) -> tuple[Floats, float]:
        """The best of some ratios, once they are within the bounds, and its misses."""
        max_ratio = candidates[..., MAX].clip(np.maximum(floors, 1), ceilings)
        above = candidates[..., MIN].clip(floors, max_ratio) - floors
        above *= np.minimum((100 - floors.sum()) / np.maximum(above.sum(axis=1, keepdims=True), 1), 1)
        candidates = np.unique(np.stack((floors + np.floor(above), max_ratio), axis=2), axis=0)
        series = play_each(part, scenario, candidates)
        carried = series.sent_bps.sum(axis=(1, 2))
        misses, limits = known_mean(series.weighted_misses(scenario), axis=1), (candidates != (0, 100)).sum(axis=(1, 2))
        best = np.argmin(misses - _CARRIED_WEIGHT * carried / carried.max(initial=1) + _LIMIT_COST * limits)
        return candidates[best], misses[best]

    best, misses = best_of(_starts(part, scenario))
    if not misses and (best == (0, 100)).all():
        return best
    for done in range(ROUNDS):
        changed = changed_ratios(np.tile(best, (CANDIDATES, 1, 1)), 1 - done / ROUNDS, rng)
        best, _ = best_of(np.concatenate((best[None], changed)))
    # One at a time, each limit is tried without.
    lifted = np.eye(best.size, dtype=bool).reshape(-1, *best.shape)
    return best_of(np.concatenate((best[None], np.where(lifted, (0.0, 100.0), best))))[0]


def _starts(trace: Trace, scenario: Scenario) -> Floats:
    """The ratios that an operator might try, and those that leave one slice its need by a maximum on the others."""
    world = RanWorld(scenario, 1, np.random.default_rng(0), trace)
    world.reset()
    reports, slices = world.reports(), len(scenario.slices)
    starts = [no_quotas(reports).ratios, even_minimums(reports).ratios]
    starts += [by_hand(reports, lightest_max) for lightest_max in (100, 35, 25, 15)]
    for max_ratio in (10, 20, 30, 45) if slices <= CANDIDATES // 4 else (100 // slices,):
        starts.append(np.stack((np.zeros((slices, slices)), np.where(np.eye(slices), 100, max_ratio)), axis=2))
    if trace.static_ratios is not None:
        starts.append(trace.static_ratios[None])
    return np.concatenate(starts)
