"""A toy `trainer/NAME/`: fit shares in proportion to the loads."""

import numpy as np
import torch
from torch import nn

from simulator.toy import WORLD
from trainer.recipe import Recipe, Training
from xapp.policy.writing import exact_ranges
from xapp.problems.toy import PROBLEM

ROUND_STEPS = 100


class Fitting(Training):
    def __init__(self, scenario, seed, rounds):
        self._world = WORLD(scenario, 64, np.random.default_rng(seed))
        self._actor = nn.Sequential(nn.Linear(scenario.queues, scenario.queues), nn.Softmax(dim=1))
        self._optimiser = torch.optim.Adam(self._actor.parameters(), 0.1)
        self._steps = 0

    def advance(self):
        for _ in range(ROUND_STEPS):
            self._world.reset()
            loads = torch.tensor(PROBLEM.codecs["load"].encode(self._world.reports()))
            loss = nn.functional.mse_loss(self._actor(loads), loads / loads.sum(dim=1, keepdim=True))
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
        self._steps += ROUND_STEPS
        return {"steps": self._steps, "loss": loss.item()}

    def actor(self):
        return self._actor

    def ranges(self):
        return exact_ranges(PROBLEM, self._world.scenario)

    def settings(self):
        return {}


RECIPES = {"tuned": Recipe("Shares in proportion to the loads.", "load", "score", (), 2, Fitting)}
