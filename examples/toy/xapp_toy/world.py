"""The world of `toy`, for the simulator and the trainer."""

from types import MappingProxyType

import numpy as np

from simulator.world import Outcome, World, score
from xapp.problems.arrays import Floats
from xapp_toy.problem import PROBLEM, Reports, Scenario


class ToyWorld(World[Scenario, Reports, Floats]):
    """Each period brings new demands."""

    problem = PROBLEM
    rewards = MappingProxyType({"score": score})
    episode_steps = 10
    period_s = 0.1

    def reset(self) -> None:
        self._draw()
        self._held = PROBLEM.rule(self.reports())

    def reports(self) -> Reports:
        return Reports(self.scenario, self._load * self.scenario.link_bps)

    def outcome(self, decisions: Floats) -> Outcome:
        satisfaction = np.minimum(decisions / self._load, 1)
        return Outcome(satisfaction.min(axis=1), {f"queue{n}": each for n, each in enumerate(satisfaction.T)}, {})

    def step(self, decisions: Floats) -> Outcome:
        outcome, self._held = self.outcome(decisions), decisions
        self._draw()
        return outcome

    def current_allocation(self) -> Floats:
        return self._held

    def best_score(self) -> Floats:
        return np.minimum(1 / self._load.sum(axis=1), 1)

    def _draw(self) -> None:
        self._load = self.rng.uniform(0.1, 2, (self.count, self.scenario.queues)) / self.scenario.queues
