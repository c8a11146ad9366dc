"""DQN (Mnih et al., 2015), with double Q-learning (van Hasselt et al., 2016) as a switch."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from trainer.algorithms.off_policy import OffPolicySettings
from trainer.algorithms.replay_buffer import Batch
from trainer.optimisation import Optimisation, adam


@dataclass(frozen=True)
class DqnSettings(OffPolicySettings):
    """The hyperparameters of DQN. The learning rate falls to zero over the last two thirds of the training."""

    double: bool = True
    learning_rate: float = 1e-3
    target_update_interval: int = 200
    """In updates."""


class Greedy(nn.Module):
    """Maps Q-values of (batch, actions) to the best action's index, as (batch, 1)."""

    def forward(self, q: Tensor) -> Tensor:
        total = q.sum(dim=1, keepdim=True)
        # An arg-max hides NaN. The difference is zero while the values are finite, and NaN when one is not.
        return q.argmax(dim=1, keepdim=True).float() + (total - total)


class Dqn:
    """A Q-network, from scaled states to (batch, actions), with its target and the update."""

    loss_name = "loss"

    def __init__(self, settings: DqnSettings, q_network: nn.Module) -> None:
        self.settings, self.online, self.target = settings, q_network, deepcopy(q_network)
        self.policy: nn.Module = nn.Sequential(q_network, Greedy())
        self._optimisation = Optimisation(adam(q_network.parameters(), settings.learning_rate), decay=2 / 3)
        self._updates = 0

    def act(self, states: Tensor, explore: Callable[[Any], Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        actions = explore(self.online(states).numpy().argmax(axis=1))
        return actions, actions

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
