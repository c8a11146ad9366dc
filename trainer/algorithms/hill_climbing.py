"""Stochastic hill climbing, for baselines that have a few parameters and no network."""

import numpy as np
import torch
from torch import Tensor, nn

from simulator.envs import SlicingVectorEnv
from trainer.networks import constant
from trainer.recipe import Artifact, Row, Training
from xapp.policy.writing import exact_ranges

_FIRST_STEP_SIZE, _LAST_STEP_SIZE = 0.15, 0.02


class Heuristic(nn.Module):
    """An actor whose `params` each run from 0 to 1. Unless a subclass says otherwise, they are its constant action."""

    def __init__(self, params: list[float]) -> None:
        super().__init__()
        self.params = constant(params)

    def forward(self, states: Tensor) -> Tensor:
        return states[:, :1] * 0 + self.params


class HillClimbing(Training):
    """Each round tries `candidates` random changes on the same episode, and keeps those that raise the score."""

    def __init__(self, env: SlicingVectorEnv, actor: Heuristic, seed: int, rounds: int, candidates: int) -> None:
        self.artifact = Artifact(actor, exact_ranges(env.world.problem, env.world.scenario))
        self._env, self._actor, self._seed, self._candidates = env, actor, seed, candidates
        self._step_sizes = np.geomspace(_LAST_STEP_SIZE, _FIRST_STEP_SIZE, rounds).tolist()
        self._steps = 0
        self._best = self._score()

    def advance(self) -> Row:
        step_size = self._step_sizes.pop()
        for _ in range(self._candidates):
            kept = self._actor.params
            moved = torch.rand_like(kept) < 0.5
            self._actor.params = (kept + step_size * moved * torch.randn_like(kept)).clamp(0, 1)
            if (score := self._score()) > self._best:
                self._best = score
            else:
                self._actor.params = kept
        self.artifact.settings["params"] = self._actor.params.tolist()
        return {"steps": self._steps, "score": self._best}

    def _score(self) -> float:
        states, scores = self._env.reset(seed=self._seed)[0], []
        for _ in range(self._env.world.episode_steps):
            states, _, _, _, info = self._env.step(self._actor(torch.from_numpy(states)).numpy())
            scores.append(info["score"])
            self._steps += len(states)
        return float(np.mean(scores))
