"""DQN (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016) and duelling (Wang et al., 2016)."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta
from numpy.typing import NDArray
from torch import Tensor, nn

from trainer.algorithms.exploration import Exploration
from trainer.algorithms.off_policy import OffPolicySettings
from trainer.algorithms.replay_buffer import Batch
from trainer.networks import mlp
from trainer.optimisation import Optimisation, adam
from trainer.settings import Count
from xapp.problems.arrays import Floats
from xapp.problems.base import Fraction


@dataclass(frozen=True)
class DqnSettings(OffPolicySettings):
    """The hyperparameters of DQN. The learning rate falls to zero over the last two thirds of the training."""

    double: bool = True
    duelling: bool = True
    width: Count = 128
    learning_rate: float = 1e-3
    target_update_interval: Count = 200
    """In updates."""
    explored: Fraction = 0.5
    """The share of the actions, the most promising, among which an exploring step draws."""
    exploration_fraction: Annotated[float, Meta(gt=0, le=1)] = 0.25
    """The share of the training over which ε falls from 1 to `exploration_final_eps`."""
    exploration_final_eps: Fraction = 0.03


@dataclass
class EpsilonGreedy(Exploration):
    """ε-greedy, with the random choice among the most promising actions."""

    settings: DqnSettings

    def __call__(self, outputs: Floats, progress: float, rng: np.random.Generator) -> NDArray[np.intp]:
        settings, actions = self.settings, outputs.argmax(axis=1)
        epsilon = max(1 - progress / settings.exploration_fraction, settings.exploration_final_eps)
        count = max(1, round(settings.explored * outputs.shape[1]))
        rows = np.flatnonzero(rng.random(len(outputs)) < epsilon)
        if len(rows):
            options = np.argpartition(-self.promise(outputs, rows), count - 1, axis=1)
            actions[rows] = options[np.arange(len(rows)), rng.integers(count, size=len(rows))]
        return np.asarray(actions)

    def promise(self, q: Floats, rows: NDArray[np.intp]) -> Floats:
        """Return what ranks the actions in these rows, as (rows, actions): here, their Q-values."""
        return q[rows]


class DuellingHead(nn.Module):
    """A value stream and an advantage stream, each with a hidden layer: Q = V + A − mean(A)."""

    def __init__(self, width: int, actions: int) -> None:
        super().__init__()
        self.value, self.advantage = mlp(width, width, 1), mlp(width, width, actions)

    def forward(self, features: Tensor) -> Tensor:
        advantages: Tensor = self.advantage(features)
        q: Tensor = self.value(features) + advantages - advantages.mean(dim=1, keepdim=True)
        return q


def q_network(settings: DqnSettings, inputs: int, actions: int) -> nn.Sequential:
    """Return a network with three hidden layers, and one output for each action."""
    width = settings.width
    head = DuellingHead(width, actions) if settings.duelling else mlp(width, width, actions)
    return nn.Sequential(*mlp(inputs, width, width), nn.ReLU(inplace=True), head)


class Greedy(nn.Module):
    """Maps Q-values of (batch, actions) to the best action's index, as (batch, 1)."""

    def forward(self, q: Tensor) -> Tensor:
        total = q.sum(dim=1, keepdim=True)
        # An arg-max hides NaN. The difference is zero while the values are finite, and NaN when one is not.
        return q.argmax(dim=1, keepdim=True).float() + (total - total)


class Dqn:
    """A Q-network, from scaled states to (batch, actions), with its target and the update."""

    loss_name = "loss"

    def __init__(self, settings: DqnSettings, online: nn.Module) -> None:
        self.settings, self.online, self.target = settings, online, deepcopy(online)
        self.policy: nn.Module = nn.Sequential(online, Greedy())
        self._optimisation = Optimisation(adam(online.parameters(), settings.learning_rate), decay=2 / 3)
        self._updates = 0

    def act(self, states: Tensor, explore: Callable[[Any], Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        actions = explore(self.online(states).numpy())
        return actions, actions

    def on_warm_start(self) -> None:
        self.target.load_state_dict(self.online.state_dict())

    @torch.no_grad()
    def target_q(self, batch: Batch) -> Tensor:
        """Return the TD targets. With `double` the online network picks the next action, and otherwise the target."""
        next_q: Tensor = self.target(batch.next_states)
        best = (self.online(batch.next_states) if self.settings.double else next_q).argmax(dim=1, keepdim=True)
        return batch.rewards + self.settings.gamma * next_q.gather(1, best)[:, 0]

    def update(self, batch: Batch, progress: float) -> tuple[float, Tensor]:
        td_errors = self.online(batch.states).gather(1, batch.actions[:, None])[:, 0] - self.target_q(batch)
        # Squared, since the Huber loss would make light of rare, large penalties.
        loss = self._optimisation.step((batch.weights * td_errors.square()).mean(), progress)
        self._updates += 1
        if self._updates % self.settings.target_update_interval == 0:
            self.target.load_state_dict(self.online.state_dict())
        return loss, td_errors
