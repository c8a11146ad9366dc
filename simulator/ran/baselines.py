"""What the policies are compared with."""

import numpy as np

from simulator.ran.rewards import THROUGHPUT_WEIGHT
from simulator.ran.world import RanWorld, held
from xapp.problems.arrays import Floats
from xapp.problems.ran.batch import MAX, MIN, Decisions, Reports
from xapp.problems.ran.scenario import Scenario


def no_quotas(reports: Reports) -> Decisions:
    """A minimum of 0 and a maximum of 100 for every slice."""
    return held(np.tile([0.0, 100.0], (len(reports), len(reports[0].slices), 1)))


def even_minimums(reports: Reports) -> Decisions:
    """Equal minimums that share out the cell, and no maximums."""
    slices = len(reports[0].slices)
    return held(np.tile([100.0 // slices, 100.0], (len(reports), slices, 1)))


def best_static(scenario: Scenario, count: int, seed: int | list[int], trials: int = 40) -> Decisions:
    """For each of the cells that a seed draws, the fixed ratios (C, S, 2) that did best over its first episode.

    This is hindsight: each trial plays that whole episode. A local search finds them, so better ones may exist.
    """
    world = RanWorld(scenario, count, np.random.default_rng(seed))
    world.reset()
    reports, rng = world.reports(), np.random.default_rng(0)

    def mean_reward(ratios: Floats) -> Floats:
        world.rng = np.random.default_rng(seed)
        world.reset()
        outcomes = (world.step(held(ratios)) for _ in range(world.episode_steps))
        rewards: Floats = np.mean([o.score + THROUGHPUT_WEIGHT * o.details["carried_share"] for o in outcomes], axis=0)
        return rewards

    starts = [no_quotas(reports).ratios, even_minimums(reports).ratios]
    starts += [by_hand(reports, lightest_max) for lightest_max in (100, 35, 25, 15)]
    best, best_reward = starts[0], np.full(count, -np.inf)
    for trial in range(trials):
        ratios = starts[trial] if trial < len(starts) else changed_ratios(best, 1 - trial / trials, rng)
        reward = mean_reward(ratios)
        best = np.where((reward >= best_reward)[:, None, None], ratios, best)
        best_reward = np.maximum(reward, best_reward)
    return held(best)


def by_hand(reports: Reports, lightest_max: int) -> Floats:
    """The slices that state a delay share most of the cell as minimums, and the lightest others get a maximum."""
    ratios = no_quotas(reports).ratios
    urgent = np.array([[load.urgency > 0 for load in cell.slices] for cell in reports])
    ratios[..., MIN] = urgent * (90 // np.maximum(urgent.sum(axis=1, keepdims=True), 1))
    weight = np.array([[slice_.weight for slice_ in cell.report.slices] for cell in reports])
    ratios[(weight == weight.min(axis=1, keepdims=True)) & ~urgent, MAX] = lightest_max
    return ratios


def changed_ratios(ratios: Floats, share_left: float, rng: np.random.Generator) -> Floats:
    """Valid ratios in which about one of each cell's is new: drawn afresh early in the search, and nudged later."""
    fresh = np.clip(rng.uniform(-10, 110, ratios.shape), 0, 100)
    nudged = np.clip(ratios + rng.normal(0, 8, ratios.shape), 0, 100)
    luck = rng.random(ratios.shape)
    chosen = luck <= np.maximum(luck.min(axis=(1, 2), keepdims=True), 0.5 / ratios[0].size)
    changed: Floats = np.where(chosen, np.where(rng.random(ratios.shape) < share_left, fresh, nudged), ratios)
    changed[..., MIN] = np.minimum(changed[..., MIN], changed[..., MAX])
    changed[..., MIN] *= 100 / np.maximum(changed[..., MIN].sum(axis=1, keepdims=True), 100)
    return np.floor(changed + 1e-9)
