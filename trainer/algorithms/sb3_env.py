"""A `TrainingEnv` as the vector environment that Stable-Baselines3 takes."""

from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from trainer.algorithms.training_env import TrainingEnv
from xapp.problems.arrays import Bools, Floats


class Sb3Env(VecEnv):
    """Its actions lie in `outputs`, and `project` turns them into the learner's. `rows` gathers the curve's columns."""

    def __init__(self, env: TrainingEnv, project: nn.Module, outputs: Space[Any]) -> None:
        self._env, self._project = env, project
        super().__init__(env.env.num_envs, Box(-np.inf, np.inf, (env.inputs,)), outputs)
        self.rows: list[dict[str, Any]] = []

    def reset(self) -> Floats:
        states = self._env.reset(self._seeds[0])
        self._reset_seeds()
        return states.numpy()

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = self._project(torch.from_numpy(actions)).numpy()

    def step_wait(self) -> tuple[Floats, Floats, Bools, list[dict[str, Any]]]:
        scaled, rewards, ended, columns = self._env.step(self._actions)
        self.rows.append(columns)
        states = scaled.numpy()
        # With the last state of an episode that a time limit ended, it adds that state's value to the reward.
        infos = [{"terminal_observation": state, "TimeLimit.truncated": True} if ended else {} for state in states]
        return self.reset() if ended else states, rewards.astype(np.float32), np.full(self.num_envs, ended), infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self._env.env, attr_name)] * self.num_envs

    def _unsupported(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("the networks are rows of one environment")

    set_attr = env_method = env_is_wrapped = close = _unsupported
