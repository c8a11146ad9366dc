"""One method through one episode, with the figures that the papers plot, period by period."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from simulator.backhaul.rewards import BASE_WEIGHTS
from simulator.world import AnyWorld, Outcome, get_world
from trainer.evaluation import SEED, STREAM, Decide, play_episode
from xapp.problems.arrays import Floats
from xapp.problems.backhaul.rule import optimum
from xapp.problems.base import ScenarioConfig

type Numbers = dict[str, list[float]]
"""By gauge, the mean over the networks in each period."""


@dataclass(frozen=True)
class Trial:
    """The networks that a method is tested on. No training seed draws them."""

    scenario: ScenarioConfig
    networks: int
    periods: int | None


def _backhaul_gauges(world: Any, decisions: Floats, outcome: Any) -> dict[str, Floats]:
    return {"reward": world.rewards["ramp"](outcome) / (world.scenario.fleet * BASE_WEIGHTS.sum())}


def _cell_gauges(world: Any, decisions: Floats, outcome: Any) -> dict[str, Floats]:
    held = world.params.capacity_prbs(decisions) / world.scenario.prbs
    return {
        f"{name}_{pool}": values
        for name, table in (("share", held), ("satisfaction", outcome.service.satisfaction))
        for pool, values in enumerate(table.reshape(world.count, -1).T)
    }


_GAUGES: dict[str, Callable[[Any, Any, Any], dict[str, Floats]]] = {"backhaul": _backhaul_gauges, "cell": _cell_gauges}


class _Gauged:
    """A world whose outcomes have its paper's further details."""

    def __init__(self, world: AnyWorld) -> None:
        self._world = world

    def __getattr__(self, name: str) -> Any:
        return getattr(self._world, name)

    def step(self, decisions: Any) -> Outcome:
        outcome = self._world.step(decisions)
        if gauges := _GAUGES.get(self._world.problem.name):
            outcome.details |= gauges(self._world, decisions, outcome)
        return outcome


def measure(problem: str, trial: Trial, decide: Decide) -> Numbers:
    return _play(_world(problem, trial), decide)


def measure_yardstick(problem: str, trial: Trial) -> Numbers:
    world: Any = _world(problem, trial)
    if problem == "aoi":  # A bound, which no decisions reach.
        numbers = _play(world, world.problem.rule, with_yardstick=True)
        return {"score": numbers["best_score"], "power_w": numbers["bound_w"]}
    return _play(world, optimum if problem == "backhaul" else lambda reports: world.best_decisions())


def _world(problem: str, trial: Trial) -> AnyWorld:
    world = get_world(problem)(trial.scenario, trial.networks, np.random.default_rng([SEED, STREAM]))
    world.episode_steps = min(world.episode_steps, trial.periods or world.episode_steps)
    return world


def _play(world: AnyWorld, decide: Decide, with_yardstick: bool = False) -> Numbers:
    spent_ms = []

    def timed(reports: Any) -> Any:
        began = time.thread_time()
        decisions = decide(reports)
        spent_ms.append(1e3 * (time.thread_time() - began))
        return decisions

    episode = play_episode(cast(AnyWorld, _Gauged(world)), timed, with_yardstick)
    scores = {"score": episode.scores} | ({"best_score": episode.best_scores} if with_yardstick else {})
    numbers = {name: np.mean(values, axis=1).tolist() for name, values in scores.items()}
    return numbers | episode.satisfaction | episode.details | {"infeasible": episode.infeasible, "decide_ms": spent_ms}
