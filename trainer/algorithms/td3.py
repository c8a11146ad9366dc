"""TD3 (Fujimoto et al., 2018). DDPG is TD3 with three switches off."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from trainer.algorithms.off_policy import OffPolicySettings
from trainer.algorithms.replay_buffer import Batch
from trainer.networks import fast_arithmetic, mlp
from trainer.optimisation import Optimisation, adam
from trainer.settings import Count, Widths
from xapp.problems.arrays import Floats
from xapp.problems.base import Fraction


@dataclass(frozen=True)
class Td3Settings(OffPolicySettings):
    """The hyperparameters of TD3, under the names of its authors' code."""

    actor_lr: float = 1e-3
    critic_lr: float = 1e-3
    tau: Fraction = 0.005
    critic_widths: Widths = (256, 256)
    n_critics: Count = 2
    policy_noise: float = 0.1
    """The deviation of the smoothing noise on the target actor's raw outputs."""
    noise_clip: float = 0.3
    policy_delay: Count = 2
    warm_start_updates: int = 1000
    """With --from, how many updates the critics take before the actor's first."""

    def as_ddpg(self) -> Self:
        """Return these settings with one critic, no target smoothing and no delay."""
        return replace(self, n_critics=1, policy_noise=0.0, policy_delay=1)


class Td3:
    """The actor, the critics, their targets and the update.

    `actor` is an `mlp` from scaled states to raw outputs, on which all noise goes. `project` turns those into as many
    actions, and `scale_actions` normalises the actions for the critics. Neither of those two learns.
    """

    loss_name = "critic_loss"

    def __init__(self, settings: Td3Settings, actor: nn.Sequential, project: nn.Module, scale_actions: nn.Module):
        self.settings, self.actor, self._project, self._scale_actions = settings, actor, project, scale_actions
        self.policy: nn.Module = nn.Sequential(actor, project)
        self._actor_optimisation = Optimisation(adam(actor.parameters(), settings.actor_lr))
        first_weight, *_, last_bias = actor.parameters()
        widths = (first_weight.shape[1] + len(last_bias), *settings.critic_widths, 1)
        self.critics = nn.ModuleList(mlp(*widths) for _ in range(settings.n_critics))
        self._critic_optimisation = Optimisation(adam(self.critics.parameters(), settings.critic_lr))
        self._target_actor, self._target_critics = deepcopy(actor), deepcopy(self.critics)
        self._weights: list[Tensor] = [*actor.parameters(), *self.critics.parameters()]
        self._target_weights: list[Tensor] = [*self._target_actor.parameters(), *self._target_critics.parameters()]
        self._updates = self._critic_only_updates = 0

    def on_warm_start(self) -> None:
        self._target_actor.load_state_dict(self.actor.state_dict())
        # A file holds no critics, and the gradients of untrained ones would undo the actor.
        self._critic_only_updates = self.settings.warm_start_updates

    def act(self, states: Tensor, explore: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        actions = self._project(torch.from_numpy(explore(self.actor(states).numpy())).float())
        return actions.numpy(), self._scale_actions(actions).numpy()

    def update(self, batch: Batch, progress: float) -> tuple[float, Tensor]:
        settings = self.settings
        with torch.no_grad():
            raw = _raw_outputs(self._target_actor, batch.next_states)
            if settings.policy_noise:
                raw += (torch.randn_like(raw) * settings.policy_noise).clamp_(-settings.noise_clip, settings.noise_clip)
            next_sa = self._state_action(batch.next_states, raw)
            min_q = torch.stack([_q(critic, next_sa) for critic in self._target_critics]).amin(dim=0)
            target_q = batch.rewards + settings.gamma * min_q

        sa = torch.cat((batch.states, batch.actions), dim=1)
        td_errors = torch.stack([_q(critic, sa) for critic in self.critics]) - target_q
        critic_loss = self._critic_optimisation.step((batch.weights * td_errors.square()).mean())

        self._updates += 1
        if self._updates % settings.policy_delay == 0:
            if self._updates > self._critic_only_updates:
                policy_sa = self._state_action(batch.states, _raw_outputs(self.actor, batch.states))
                self._actor_optimisation.step(-_q(self.critics[0], policy_sa).mean())
            with torch.no_grad():
                torch._foreach_lerp_(self._target_weights, self._weights, settings.tau)
        return critic_loss, td_errors[0]

    def _state_action(self, states: Tensor, raw: Tensor) -> Tensor:
        return torch.cat((states, self._scale_actions(self._project(raw))), dim=1)


def _raw_outputs(actor: nn.Module, states: Tensor) -> Tensor:
    with fast_arithmetic():
        outputs: Tensor = actor(states)
    return outputs.float()


def _q(critic: nn.Module, inputs: Tensor) -> Tensor:
    """Return Q as (batch,). The last layer stays in float32: Q sums many rewards, and bfloat16 would round one away."""
    *hidden, last = critic.children()
    with fast_arithmetic():
        for layer in hidden:
            inputs = layer(inputs)
    q: Tensor = last(inputs.float())[:, 0]
    return q
