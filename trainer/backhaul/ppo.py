"""The RAPO-TD3 paper's PPO baseline, from Stable-Baselines3. It has RAPO-TD3's inputs and reward, and no projection."""

from dataclasses import asdict, dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor, nn

from trainer.backhaul.rapo import ROUND_STEPS, Rapo, RapoTraining
from trainer.recipe import Training
from xapp.problems.arrays import Floats
from xapp.problems.backhaul.scenario import Scenario

_MOST = 4.0
"""An output asks for 0 to this many times its first share."""


@dataclass(frozen=True)
class Ppo:
    learning_rate: float = 1e-3
    discount: float = 0.0
    log_deviation: float = -1.5
    batch: int = 100
    epochs: int = 10

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "PpoTraining":
        return PpoTraining(self, scenario, seed, rounds)


class ClippedShares(nn.Module):
    """Each share is clipped alone, so they need not sum to 1. The decoder scales them to the band."""

    unit: Tensor

    def __init__(self, first_shares: Tensor) -> None:
        super().__init__()
        self.register_buffer("unit", first_shares / _MOST)

    def forward(self, raw: Tensor) -> Tensor:
        return (raw + 1).clamp(0.0, _MOST) * self.unit


class _Fleet(gymnasium.Env[Any, Any]):
    """What an untrained RAPO-TD3 would meet: its environment, input scaling, first split and schedule of penalties."""

    def __init__(self, rapo: RapoTraining) -> None:
        self._rapo = rapo
        actor = rapo.learner.actor
        self.scale = actor.scale
        with torch.no_grad():
            self.shares = ClippedShares(actor(torch.from_numpy(rapo.env.reset()[0]))[0])
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, rapo.env.single_observation_space.shape)
        self.action_space = gymnasium.spaces.Box(-1, _MOST - 1, self.shares.unit.shape)
        self.rows: list[tuple[float, float]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Floats, dict[str, Any]]:
        self._rapo.begin_episode()
        self._rapo.episode += 1
        return self._scaled(self._rapo.env.reset()[0]), {}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, dict[str, Any]]:
        states, rewards, _, truncated, info = self._rapo.env.step(self.shares(torch.from_numpy(action)).numpy())
        self.rows.append((rewards[0], info["score"][0]))
        return self._scaled(states), float(self._rapo.shape(rewards)[0]), False, bool(truncated[0]), {}

    def _scaled(self, states: Floats) -> Floats:
        scaled: Floats = self.scale(torch.from_numpy(states[0])).numpy()
        return scaled


class PpoTraining(Training):
    def __init__(self, ppo: Ppo, scenario: Scenario, seed: int, rounds: int) -> None:
        # Importing it takes a second, which the other recipes need not pay.
        from stable_baselines3 import PPO
        from stable_baselines3.common.logger import Logger

        self._ppo = ppo
        self._steps = rounds * ROUND_STEPS
        self._rng = np.random.default_rng([seed, 1])
        rapo = Rapo().start(scenario, seed, rounds)
        self._ranges = rapo.ranges()
        self._fleet = _Fleet(rapo)
        self._model = PPO(
            "MlpPolicy",
            self._fleet,
            ppo.learning_rate,
            n_steps=ROUND_STEPS,
            batch_size=ppo.batch,
            n_epochs=ppo.epochs,
            gamma=ppo.discount,
            policy_kwargs={"log_std_init": ppo.log_deviation},
            device="cpu",
        )
        self._model.set_logger(Logger(None, []))

    def advance(self) -> dict[str, float]:
        # It shuffles with NumPy's global generator, which a checkpoint does not hold.
        np.random.seed(self._rng.integers(2**32))  # noqa: NPY002
        self._fleet.rows.clear()
        self._model.learn(ROUND_STEPS, reset_num_timesteps=False)
        reward, score = np.mean(self._fleet.rows, axis=0).tolist()
        return {"steps": self._model.num_timesteps, "reward": reward, "score": score}

    def actor(self) -> nn.Module:
        policy = self._model.policy
        return nn.Sequential(self._fleet.scale, policy.mlp_extractor.policy_net, policy.action_net, self._fleet.shares)

    def ranges(self) -> dict[str, tuple[float, float]]:
        return self._ranges

    def settings(self) -> dict[str, Any]:
        return asdict(self._ppo) | {"steps": self._steps}
