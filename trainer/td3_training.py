"""TD3 or DDPG as a run: act, remember, update."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from simulator.envs import NetworksEnv
from trainer.recipe import Training
from trainer.td3 import Actor, Td3, Td3Settings
from xapp.problems.arrays import Floats


class Exploration(Protocol):
    def __call__(self, raw: Floats, progress: float, rng: np.random.Generator) -> Floats:
        """The raw outputs to act on, (networks, outputs), in place of the actor's. `progress` runs from 0 to 1."""


class Td3Training(Training):
    """Each step of the environment's networks is followed by one update."""

    def __init__(
        self,
        env: NetworksEnv,
        actor: Actor,
        settings: Td3Settings,
        explore: Exploration,
        ranges: Mapping[str, tuple[float, float]],
        *,
        seed: int,
        rounds: int,
        round_steps: int,
    ) -> None:
        self.env = env
        self.explore = explore
        self._ranges = dict(ranges)
        self._rng = np.random.default_rng([seed, 1])
        self._round_steps = round_steps
        self._total_steps = rounds * round_steps
        self._steps = 0
        self.episode = 0
        states = torch.from_numpy(env.reset(seed=seed)[0])
        with torch.no_grad():
            self._scaled = actor.scale(states)
            critic_inputs = self._scaled.shape[1] + actor.critic_view(actor(states)).shape[1]
        self.learner = Td3(actor, critic_inputs, settings, self._rng)

    def advance(self) -> dict[str, float]:
        reward, score, loss = np.mean([self._step() for _ in range(self._round_steps)], axis=0).tolist()
        return {"steps": self._steps * self.env.num_envs, "reward": reward, "score": score, "critic_loss": loss}

    def actor(self) -> nn.Module:
        return self.learner.actor

    def ranges(self) -> dict[str, tuple[float, float]]:
        return self._ranges

    def settings(self) -> dict[str, Any]:
        return asdict(self.learner.settings) | {"steps": self._total_steps * self.env.num_envs}

    def shape(self, rewards: Floats) -> Floats:
        """The rewards that the critics learn from."""
        return rewards

    def begin_episode(self) -> None:
        """Called before each episode but the first, with `episode` already counted."""

    def _step(self) -> tuple[float, float, float]:
        learner, actor = self.learner, self.learner.actor
        progress = self._steps / self._total_steps
        with torch.no_grad():
            raw = self.explore(actor.body(self._scaled).numpy(), progress, self._rng)
            actions = actor.project(torch.from_numpy(raw).float())
            states, rewards, _, truncated, info = self.env.step(actions.numpy())
            scaled = actor.scale(torch.from_numpy(states))
            learner.replay.add(
                self._scaled.numpy(), actor.critic_view(actions).numpy(), self.shape(rewards), scaled.numpy()
            )
            if truncated[0]:
                # Resetting here keeps the environment's own reset step, which is no transition, out of the replay.
                self.episode += 1
                self.begin_episode()
                scaled = actor.scale(torch.from_numpy(self.env.reset()[0]))
        self._scaled = scaled
        self._steps += 1
        loss = learner.update(progress) if len(learner.replay) >= learner.settings.warmup_steps else 0.0
        return rewards.mean(), info["score"].mean(), loss
