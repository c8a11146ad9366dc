"""Baselines that have a few settings and no network. Training one is a search for its best settings."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simulator.envs import NetworksEnv
from trainer.recipe import Training
from xapp.policy.writing import exact_ranges

_CANDIDATES = 5
_FIRST_STRIDE, _LAST_STRIDE = 0.15, 0.02


class Heuristic(nn.Module):
    """An actor whose settings each run from 0 to 1."""

    knobs: Tensor

    def __init__(self, knobs: list[float]) -> None:
        super().__init__()
        self.register_buffer("knobs", torch.tensor(knobs, dtype=torch.float32))


class Preset(Heuristic):
    """Its settings are its action, whatever the state."""

    def forward(self, states: Tensor) -> Tensor:
        return states[:, :1] * 0 + self.knobs


class Search(Training):
    """Hill climbing on the score. Every candidate meets the same episode of the environment's networks.

    With `candidates` at 0 the settings stay as they are, for a baseline that has nothing to tune.
    """

    def __init__(
        self, env: NetworksEnv, actor: Heuristic, seed: int, rounds: int, candidates: int = _CANDIDATES
    ) -> None:
        self._env = env
        self._actor = actor
        self._seed = seed
        self._candidates = candidates
        self._strides = list(np.geomspace(_LAST_STRIDE, _FIRST_STRIDE, rounds))
        self._steps = 0
        self._best = self._score()

    def advance(self) -> dict[str, float]:
        stride = float(self._strides.pop())
        for _ in range(self._candidates):
            kept = self._actor.knobs
            moved = torch.rand_like(kept) < 0.5
            self._actor.knobs = (kept + stride * moved * torch.randn_like(kept)).clamp(0, 1)
            if (score := self._score()) > self._best:
                self._best = score
            else:
                self._actor.knobs = kept
        return {"steps": self._steps, "score": self._best}

    def actor(self) -> nn.Module:
        return self._actor

    def ranges(self) -> dict[str, tuple[float, float]]:
        return exact_ranges(self._env.world.problem, self._env.world.scenario)

    def settings(self) -> dict[str, Any]:
        return {"knobs": self._actor.knobs.tolist(), "steps": self._steps}

    def _score(self) -> float:
        states, scores = self._env.reset(seed=self._seed)[0], []
        for _ in range(self._env.world.episode_steps):
            states, _, _, _, info = self._env.step(self._actor(torch.from_numpy(states)).numpy())
            scores.append(info["score"])
            self._steps += len(states)
        return float(np.mean(scores))
