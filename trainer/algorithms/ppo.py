"""PPO (Schulman et al., 2017), from Stable-Baselines3."""

from dataclasses import dataclass, fields
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium.spaces import Box
from torch import nn

from trainer.algorithms.training_env import TrainingEnv
from trainer.recipe import Artifact, Row, Training, mean_row
from xapp.problems.arrays import Floats


@dataclass(frozen=True)
class PpoSettings:
    """The hyperparameters that go to Stable-Baselines3, under its names. A round is one rollout of `n_steps`."""

    learning_rate: float = 1e-3
    gamma: float = 0.0
    n_steps: int = 200
    batch_size: int = 100
    n_epochs: int = 10
    log_std_init: float = -1.5


class _SingleEnv(gymnasium.Env[Any, Any]):
    """A `TrainingEnv` of one network, as Stable-Baselines3 takes it."""

    def __init__(self, env: TrainingEnv, project: nn.Module, outputs: Box) -> None:
        self._env, self._project, self.action_space = env, project, outputs
        self.observation_space = Box(-np.inf, np.inf, env.env.single_observation_space.shape)
        self.rows: list[dict[str, Any]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        return self._env.reset(seed)[0].numpy(), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        states, rewards, ended, columns = self._env.step(self._project(torch.from_numpy(action)).numpy())
        self.rows.append(columns)
        return states[0].numpy(), float(rewards[0]), False, ended, {}


class PpoTraining(Training):
    """PPO on one network. Its raw outputs lie in `outputs`, and `project` turns them into actions."""

    def __init__(self, settings: PpoSettings, env: TrainingEnv, project: nn.Module, outputs: Box, seed: int) -> None:
        # Importing it takes a second, which the other recipes need not pay.
        from stable_baselines3 import PPO
        from stable_baselines3.common.logger import Logger

        self._rng = np.random.default_rng([seed, 1])
        self._env = _SingleEnv(env, project, outputs)
        options = {each.name: getattr(settings, each.name) for each in fields(PpoSettings)}
        policy_kwargs = {"log_std_init": options.pop("log_std_init")}
        self._model = model = PPO("MlpPolicy", self._env, policy_kwargs=policy_kwargs, device="cpu", **options)
        model.set_logger(Logger(None, []))
        model.set_random_seed(seed)
        actor = nn.Sequential(env.scale, model.policy.mlp_extractor.policy_net, model.policy.action_net, project)
        self.artifact = Artifact(actor, env.ranges)

    def advance(self) -> Row:
        # It shuffles with NumPy's global generator, which a checkpoint does not hold.
        np.random.seed(self._rng.integers(2**32))  # noqa: NPY002
        self._env.rows.clear()
        self._model.learn(self._model.n_steps, reset_num_timesteps=False)
        return {"steps": self._model.num_timesteps} | mean_row(self._env.rows)
