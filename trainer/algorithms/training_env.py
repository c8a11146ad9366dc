"""A problem as the reinforcement-learning algorithms see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from simulator.envs import SlicingVectorEnv
from trainer.recipe import Artifact, Ranges
from xapp.problems.arrays import Floats


@dataclass
class TrainingEnv:
    """A vector environment with normalised states and rewards. Its episodes end together, by a time limit."""

    env: SlicingVectorEnv
    scale: nn.Module
    """Normalises states. It does not learn, and is exported as the actor's first layer."""
    ranges: Ranges
    """The training ranges of a policy that learns here."""
    reward_offset: float = 0.0
    reward_scale: float = 1.0
    """Learners get (reward − reward_offset) × reward_scale. That changes no policy's rank, and puts the values near
    zero, where a value network starts."""
    more_columns: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    """Picks what else of a step's `info` goes into the learning curve."""
    to_codec: nn.Sequential = field(default_factory=nn.Sequential)
    """Turns a learner's actions into the codec's, where they differ. It is exported as the actor's last layers."""
    reward_name: str = ""

    @property
    def inputs(self) -> int:
        """How many numbers a state has."""
        return gymnasium.spaces.flatdim(self.env.single_observation_space)

    def artifact(self, *policy: nn.Module) -> Artifact:
        """Return what to export of these layers, which map scaled states to a learner's actions."""
        actor = nn.Sequential(self.scale, *policy, *self.to_codec)
        return Artifact(actor, self.ranges, codec=self.env.codec.name, reward=self.reward_name)

    def reset(self, seed: int | None = None) -> Tensor:
        """Begin an episode, and return the scaled states as (num_envs, state)."""
        scaled: Tensor = self.scale(torch.from_numpy(self.env.reset(seed=seed)[0]))
        return scaled

    def step(self, actions: NDArray[Any]) -> tuple[Tensor, Floats, bool, dict[str, Any]]:
        """Return the scaled states, the normalised rewards, whether the episode ended, and the curve's columns."""
        states, rewards, _, truncated, info = self.env.step(self.to_codec(torch.from_numpy(actions)).numpy())
        normalised = (rewards - self.reward_offset) * self.reward_scale
        columns = {"reward": rewards, "score": info["score"]} | (self.more_columns(info) if self.more_columns else {})
        return self.scale(torch.from_numpy(states)), normalised, bool(truncated[0]), columns
