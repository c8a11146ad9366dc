"""PPO (Schulman et al., 2017), from Stable-Baselines3."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, Space
from torch import nn

from trainer.algorithms.dqn import Greedy
from trainer.algorithms.training_env import TrainingEnv
from trainer.recipe import Row, Training, mean_row
from trainer.settings import Count, Widths
from xapp.problems.base import Fraction


@dataclass(frozen=True)
class PpoSettings:
    """The hyperparameters that go to Stable-Baselines3, under its names."""

    learning_rate: float = 1e-3
    gamma: Fraction = 0.99
    n_steps: Count = 200
    """Steps of each environment in a round, which is one rollout."""
    batch_size: Count = 100
    n_epochs: Count = 10
    log_std_init: float = -1.5
    net_arch: Widths = (128, 128)


class PpoTraining(Training):
    """Its raw outputs lie in `outputs`, and `project` turns them into actions. Discrete ones export their arg-max."""

    def __init__(self, settings: PpoSettings, env: TrainingEnv, project: nn.Module, outputs: Space[Any], seed: int):
        # Importing it takes a second, which the other recipes need not pay.
        from stable_baselines3 import PPO
        from stable_baselines3.common.logger import Logger

        from trainer.algorithms.sb3_env import Sb3Env

        self._rng = np.random.default_rng([seed, 1])
        self._env = Sb3Env(env, project, outputs)
        options = {each.name: getattr(settings, each.name) for each in fields(PpoSettings)}
        policy_kwargs = {"log_std_init": options.pop("log_std_init"), "net_arch": list(options.pop("net_arch"))}
        self._model = model = PPO("MlpPolicy", self._env, policy_kwargs=policy_kwargs, device="cpu", **options)
        model.set_logger(Logger(None, []))
        model.set_random_seed(seed)
        last = Greedy() if isinstance(outputs, Discrete) else project
        self.artifact = env.artifact(model.policy.mlp_extractor.policy_net, model.policy.action_net, last)

    def advance(self) -> Row:
        # It shuffles with NumPy's global generator, which a checkpoint does not hold.
        np.random.seed(self._rng.integers(2**32))  # noqa: NPY002
        self._env.rows.clear()
        self._model.learn(self._model.n_steps, reset_num_timesteps=False)
        return {"steps": self._model.num_timesteps} | mean_row(self._env.rows)
