"""The loop that TD3, DDPG and DQN share: act, store the transitions, and learn from a sample of the stored ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainer.algorithms.exploration import Exploration
from trainer.algorithms.replay_buffer import Batch, PrioritisedReplayBuffer, ReplayBuffer
from trainer.algorithms.training_env import TrainingEnv
from trainer.recipe import GradientTraining
from trainer.settings import Count
from xapp.problems.base import Fraction


@dataclass(frozen=True)
class OffPolicySettings:
    """The hyperparameters of the loop, under Stable-Baselines3's names where it has them."""

    gamma: Fraction = 0.99
    """The discount."""
    batch_size: Count = 256
    buffer_size: Count = 300_000
    learning_starts: int = 1000
    """Transitions gathered before the first update."""
    prioritised_replay: bool = False
    per_beta0: Fraction = 0.4
    """β of prioritised replay at the start. It rises to 1."""
    round_steps: Count = 200
    """Updates in a round."""


class Learner(Protocol):
    """The networks of an off-policy algorithm and their update. All states here are scaled."""

    @property
    def settings(self) -> OffPolicySettings: ...

    policy: nn.Module
    """The deterministic policy to export, from scaled states to actions."""
    loss_name: str

    def act(self, states: Tensor, explore: Callable[[Any], Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the exploring actions twice: for the environment, and as the replay buffer stores them."""

    def update(self, batch: Batch, progress: float) -> tuple[float, Tensor]:
        """Take one gradient step. Return the loss, and each transition's TD error."""

    def on_warm_start(self) -> None:
        """Take up the weights that have been loaded into `policy`."""


class OffPolicyTraining(GradientTraining):
    """Each step of the vector environment is followed by one update."""

    def __init__(self, env: TrainingEnv, learner: Learner, explore: Exploration, seed: int, rounds: int) -> None:
        settings = learner.settings
        super().__init__(env.artifact(learner.policy), rounds, settings.round_steps, env.env.num_envs)
        self.env, self.learner, self.explore = env, learner, explore
        self._rng = np.random.default_rng([seed, 1])
        kind = PrioritisedReplayBuffer if settings.prioritised_replay else ReplayBuffer
        self._buffer = kind(settings.buffer_size, self._rng)
        self._states = env.reset(seed)

    def on_warm_start(self) -> None:
        self.learner.on_warm_start()

    def step(self) -> dict[str, Any]:
        settings, states, progress = self.learner.settings, self._states, self.progress
        with torch.no_grad():
            actions, stored = self.learner.act(states, lambda outputs: self.explore(outputs, progress, self._rng))
        self._states, rewards, ended, columns = self.env.step(actions)
        self._buffer.add(states.numpy(), stored, rewards, self._states.numpy())
        if ended:
            # Resetting here keeps the environment's own reset step, which is no transition, out of the buffer.
            self._states = self.env.reset()
            self.explore.reset()

        loss = 0.0
        if len(self._buffer) >= settings.learning_starts:
            batch = self._buffer.sample(settings.batch_size, settings.per_beta0 + (1 - settings.per_beta0) * progress)
            loss, td_errors = self.learner.update(batch, progress)
            self._buffer.update_priorities(batch.indices, td_errors.detach().numpy())
        return columns | {self.learner.loss_name: loss}
