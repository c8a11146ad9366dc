"""One method's test on one episode: its metrics, period by period, and whether it stayed within its ranges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from simulator.backhaul.rewards import BASE_WEIGHTS
from trainer.evaluation import Decide, evaluation_world, play_episode
from trainer.recipe import Ranges
from xapp.policy.training_ranges import Bounds, out_of_range_reason, untrained
from xapp.policy.writing import exact_ranges
from xapp.problems.arrays import Floats
from xapp.problems.backhaul.rule import optimum
from xapp.problems.base import AnyCodec, ScenarioConfig

type Metrics = dict[str, list[float]]
"""By metric, the mean over the networks in each period."""

_OPTIMA: dict[str, Callable[[Any], Any]] = {
    "backhaul": lambda world: optimum(world.reports()),
    "cell": lambda world: world.best_decisions(),
}
_RARE = 0.01
"""A smaller share of states outside the ranges is only the tail of what the policy trained on."""


@dataclass(frozen=True)
class EvalSet:
    """The networks that a method is tested on. Each seed draws its own, and no training does."""

    scenario: ScenarioConfig
    networks: int
    periods: int | None


@dataclass
class Result:
    """What a test measured."""

    metrics: Metrics
    outside_ranges: str | None = None
    """Why the service would not let the policy decide here."""


def measure(
    problem: str, eval_set: EvalSet, seed: int, decide: Decide | None, trained: tuple[AnyCodec, Ranges] | None = None
) -> Result:
    """Test a method, or with None the problem's optimum or bound. A policy gives what it was `trained` for."""
    scenario = trained[0].simulated(eval_set.scenario) if trained else eval_set.scenario
    world: Any = evaluation_world(problem, scenario, eval_set.networks, seed)
    world.episode_steps = min(world.episode_steps, eval_set.periods or world.episode_steps)
    if not decide and problem not in _OPTIMA:  # A bound, which no decisions reach.
        episode = play_episode(world, world.problem.rule, with_best=True)
        power = {"power_w": episode.details["bound_w"]} if problem == "aoi" else {}
        return Result({"score": np.mean(episode.best_scores, axis=1).tolist()} | power)

    bounds = trained and Bounds(trained[0].state_layout(world.problem.scenario_size(scenario)), trained[1])
    outside: list[tuple[str, str]] = []

    def more_details(world: Any, decisions: Floats, outcome: Any) -> dict[str, Floats]:
        if trained and bounds:
            outside.extend(each[1:] for each in bounds.violations(trained[0].encode(world.reports())).values())
        return _papers_details(world, decisions, outcome)

    episode = play_episode(world, decide or (lambda reports: _OPTIMA[problem](world)), more_details=more_details)
    metrics = {f"satisfaction_{name}": values for name, values in episode.satisfaction.items()} | episode.details
    metrics = {"score": np.mean(episode.scores, axis=1).tolist()} | metrics
    result = Result(metrics | {"infeasible": episode.infeasible, "decide_ms": episode.decide_ms})
    if trained:
        point = {name: low for name, (low, _) in exact_ranges(world.problem, scenario).items()}
        result.outside_ranges = out_of_range_reason(point, trained[1])
        if (share := len(outside) / (world.count * world.episode_steps)) >= _RARE and not result.outside_ranges:
            result.outside_ranges = f"{share:.0%} of the reports are outside, as where {untrained(*outside[0])}"
    return result


def _papers_details(world: Any, decisions: Floats, outcome: Any) -> dict[str, Floats]:
    """Return what only a paper's figures show."""
    if world.problem.name == "backhaul":
        return {"paper_reward": world.rewards["ramp"](outcome) / (world.scenario.fleet * BASE_WEIGHTS.sum())}
    if world.problem.name != "cell":
        return {}
    shares = world.params.capacity_prbs(decisions) / world.scenario.prbs
    return {
        f"paper_{name}_{pool}": values
        for name, table in (("share", shares), ("satisfaction", outcome.service.satisfaction))
        for pool, values in enumerate(table.reshape(world.count, -1).T)
    }
