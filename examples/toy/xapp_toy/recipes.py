"""The recipes of `toy`. Only `xapp-train` imports this module, so only it needs torch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from trainer.optimisation import Optimisation, adam
from trainer.recipe import Artifact, GradientTraining, Recipe
from xapp.policy.writing import exact_ranges
from xapp_toy.codecs import LogLoadCodec
from xapp_toy.problem import PROBLEM, Scenario
from xapp_toy.world import ToyWorld


@dataclass(frozen=True)
class Proportional:
    """The hyperparameters."""

    learning_rate: float = 0.1
    round_steps: int = 100

    def start(self, scenario: Scenario, seed: int, rounds: int) -> Fitting:
        return Fitting(self, scenario, seed, rounds)


class Fitting(GradientTraining):
    """Regression of the shares on the loads."""

    def __init__(self, config: Proportional, scenario: Scenario, seed: int, rounds: int) -> None:
        actor = nn.Sequential(nn.Linear(scenario.queues, scenario.queues), nn.Softmax(dim=1))
        super().__init__(Artifact(actor, exact_ranges(PROBLEM, scenario)), rounds, config.round_steps)
        self._world = ToyWorld(scenario, 64, np.random.default_rng(seed))
        self._optimisation = Optimisation(adam(actor.parameters(), config.learning_rate))

    def step(self) -> dict[str, float]:
        self._world.reset()
        states = torch.tensor(LogLoadCodec().encode(self._world.reports()))
        loss = nn.functional.mse_loss(self.artifact.actor(states), states.softmax(dim=1))
        return {"loss": self._optimisation.step(loss)}


RECIPES = {"tuned": Recipe("Shares in proportion to the loads.", "log-load", "score", (), 2, Proportional())}
