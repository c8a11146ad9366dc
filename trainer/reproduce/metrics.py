"""The metrics that the papers plot, period by period, for one method on one episode."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.backhaul.rewards import BASE_WEIGHTS
from trainer.evaluation import Decide, evaluation_world, play_episode
from xapp.problems.arrays import Floats
from xapp.problems.backhaul.rule import optimum
from xapp.problems.base import ScenarioConfig

type EpisodeMetrics = dict[str, list[float]]
"""By metric, the mean over the networks in each period."""


@dataclass(frozen=True)
class EvalSet:
    """The networks that a method is tested on. No training seed draws them."""

    scenario: ScenarioConfig
    networks: int
    periods: int | None


def measure(problem: str, eval_set: EvalSet, decide: Decide | None) -> EpisodeMetrics:
    """Return a method's metrics, or with None those of the problem's optimum or bound."""
    world: Any = evaluation_world(problem, eval_set.scenario, eval_set.networks)
    world.episode_steps = min(world.episode_steps, eval_set.periods or world.episode_steps)
    if not decide and problem == "aoi":  # A bound, which no decisions reach.
        episode = play_episode(world, world.problem.rule, with_best=True)
        return {"score": np.mean(episode.best_scores, axis=1).tolist(), "power_w": episode.details["bound_w"]}
    best = optimum if problem == "backhaul" else lambda reports: world.best_decisions()
    episode = play_episode(world, decide or best, more_details={"backhaul": _reward, "cell": _by_slice}.get(problem))
    metrics = {"score": np.mean(episode.scores, axis=1).tolist(), "infeasible": episode.infeasible}
    return metrics | episode.satisfaction | episode.details | {"decide_ms": episode.decide_ms}


def _reward(world: Any, decisions: Floats, outcome: Any) -> dict[str, Floats]:
    return {"reward": world.rewards["ramp"](outcome) / (world.scenario.fleet * BASE_WEIGHTS.sum())}


def _by_slice(world: Any, decisions: Floats, outcome: Any) -> dict[str, Floats]:
    shares = world.params.capacity_prbs(decisions) / world.scenario.prbs
    return {
        f"{name}_{pool}": values
        for name, table in (("share", shares), ("satisfaction", outcome.service.satisfaction))
        for pool, values in enumerate(table.reshape(world.count, -1).T)
    }
