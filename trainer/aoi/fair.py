"""Proportional fair as a policy: the one action of the paper's that gives out PRBs in proportion to the rates."""

from dataclasses import dataclass

import numpy as np

from simulator.envs import SlicingVectorEnv
from trainer.algorithms.hill_climbing import Heuristic, HillClimbing
from xapp.problems.aoi import PROBLEM, rule
from xapp.problems.aoi.scenario import Scenario


@dataclass(frozen=True)
class Fair:
    """The settings of proportional fair. It has nothing to tune, so its search has no candidates and only scores it."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> HillClimbing:
        env = SlicingVectorEnv(PROBLEM.name, 16, scenario)
        env.reset(seed=seed)
        owners = rule.proportional_fair(env.world.reports()).owner[0]
        index = owners @ scenario.size[0] ** np.arange(len(owners))
        return HillClimbing(env, Heuristic([float(index)]), seed, rounds, candidates=0)
