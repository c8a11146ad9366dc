"""A `TrainingEnv` as the vector environment that Stable-Baselines3 takes."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray
from torch import nn

from trainer.algorithms.training_env import TrainingEnv
from trainer.sb3 import Sb3VecEnv
from xapp.problems.arrays import Floats


class Sb3Env(Sb3VecEnv):
    """Its actions lie in `outputs`, and `project` turns them into the learner's. `rows` gathers the curve's columns."""

    def __init__(self, env: TrainingEnv, project: nn.Module, outputs: Space[Any]) -> None:
        self._env, self._project = env, project
        super().__init__(env.env)
        self.observation_space, self.action_space = Box(-np.inf, np.inf, (env.inputs,)), outputs
        self.rows: list[dict[str, Any]] = []

    def _begin(self, seed: int | None) -> Floats:
        return self._env.reset(seed).numpy()

    def _play(self, actions: NDArray[Any]) -> tuple[Floats, Floats, bool, dict[str, Any]]:
        scaled, rewards, ended, columns = self._env.step(self._project(torch.from_numpy(actions)).numpy())
        self.rows.append(columns)
        return scaled.numpy(), rewards, ended, columns
