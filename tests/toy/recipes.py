"""A toy `trainer/NAME/`: fit shares in proportion to the loads."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from simulator.toy import WORLD
from trainer.optimisation import Optimisation, adam
from trainer.recipe import Artifact, GradientTraining, Recipe
from xapp.policy.writing import exact_ranges
from xapp.problems.toy import PROBLEM


@dataclass(frozen=True)
class Proportional:
    learning_rate: float = 0.1
    round_steps: int = 100

    def start(self, scenario, seed, rounds):
        return Fitting(self, scenario, seed, rounds)


class Fitting(GradientTraining):
    def __init__(self, config, scenario, seed, rounds):
        actor = nn.Sequential(nn.Linear(scenario.queues, scenario.queues), nn.Softmax(dim=1))
        super().__init__(Artifact(actor, exact_ranges(PROBLEM, scenario)), rounds, config.round_steps)
        self._world = WORLD(scenario, 64, np.random.default_rng(seed))
        self._optimisation = Optimisation(adam(actor.parameters(), config.learning_rate))

    def step(self):
        self._world.reset()
        loads = torch.tensor(PROBLEM.codecs["load"].encode(self._world.reports()))
        loss = nn.functional.mse_loss(self.artifact.actor(loads), loads / loads.sum(dim=1, keepdim=True))
        return {"loss": self._optimisation.step(loss)}


RECIPES = {"tuned": Recipe("Shares in proportion to the loads.", "load", "score", (), 2, Proportional())}
