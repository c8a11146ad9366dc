"""Proportional fair as a policy: the one action of the paper's that gives out PRBs in proportion to the rates."""

import numpy as np

from simulator.envs import NetworksEnv
from trainer.search import Preset, Search
from xapp.problems.aoi import PROBLEM, rule
from xapp.problems.aoi.scenario import Scenario

_CELLS = 16


def start(scenario: Scenario, seed: int, rounds: int) -> Search:
    env = NetworksEnv(PROBLEM.name, _CELLS, scenario)
    env.reset(seed=seed)
    owners = rule.proportional_fair(env.world.reports()).owner[0]
    index = owners @ scenario.size[0] ** np.arange(len(owners))
    return Search(env, Preset([float(index)]), seed, rounds, candidates=0)
