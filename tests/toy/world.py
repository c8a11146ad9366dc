"""A toy `simulator/NAME/`: each period brings new demands."""

from operator import attrgetter
from types import MappingProxyType

import numpy as np

from simulator.world import Outcome, World
from xapp.problems.toy import PROBLEM, Reports


class ToyWorld(World):
    problem = PROBLEM
    rewards = MappingProxyType({"score": attrgetter("score")})
    episode_steps = 10
    period_s = 0.1

    def reset(self):
        self._draw()
        self._held = PROBLEM.rule(self.reports())

    def reports(self):
        return Reports(self.scenario, self._load * self.scenario.link_bps)

    def outcome(self, decisions):
        satisfaction = np.minimum(decisions / self._load, 1)
        return Outcome(satisfaction.min(axis=1), {f"queue{n}": each for n, each in enumerate(satisfaction.T)}, {})

    def step(self, decisions):
        outcome, self._held = self.outcome(decisions), decisions
        self._draw()
        return outcome

    def current_allocation(self):
        return self._held

    def best_score(self):
        return np.minimum(1 / self._load.sum(axis=1), 1)

    def _draw(self):
        self._load = self.rng.uniform(0.1, 2, (self.count, self.scenario.queues)) / self.scenario.queues


WORLD = ToyWorld
