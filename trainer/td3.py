"""TD3 (Fujimoto et al., 2018) for any problem. DDPG is TD3 with three switches off."""

import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from trainer.networks import fast_arithmetic, mlp
from trainer.replay import PrioritisedReplay, Replay


@dataclass(frozen=True)
class Td3Settings:
    actor_rate: float = 1e-3
    critic_rate: float = 1e-3
    discount: float = 0.99
    target_rate: float = 0.005
    batch: int = 256
    capacity: int = 300_000
    critic_widths: tuple[int, ...] = (256, 256)
    warmup_steps: int = 1000
    """Transitions gathered before the first update."""
    twin_critics: bool = True
    smoothing: float = 0.1
    """The deviation of the noise on the target actor's raw outputs."""
    smoothing_clip: float = 0.3
    actor_delay: int = 2
    prioritised: bool = False
    first_correction: float = 0.4
    """β of prioritised replay at the start. It rises to 1."""

    def as_ddpg(self) -> Self:
        return replace(self, twin_critics=False, smoothing=0.0, actor_delay=1)


class Actor(nn.Module):
    """States → `scale` → `body` → raw outputs → `project` → actions. Only `body` learns, and noise goes on its outputs.

    The critics see scaled states, and actions through `critic_view`.
    """

    def __init__(
        self, scale: nn.Module, body: nn.Module, project: nn.Module, critic_view: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.scale, self.body, self.project = scale, body, project
        self.critic_view = critic_view or nn.Identity()

    def forward(self, states: Tensor) -> Tensor:
        actions: Tensor = self.project(self.body(self.scale(states)))
        return actions


class Td3:
    """The networks, the replay and the update. The replay holds scaled states and the critics' view of actions."""

    def __init__(self, actor: Actor, critic_inputs: int, settings: Td3Settings, rng: np.random.Generator) -> None:
        self.actor = actor
        self.settings = settings
        self.replay = (PrioritisedReplay if settings.prioritised else Replay)(settings.capacity, rng)
        self.critics = nn.ModuleList(
            mlp(critic_inputs, *settings.critic_widths, 1) for _ in range(1 + settings.twin_critics)
        )
        self._target_body = copy.deepcopy(actor.body).requires_grad_(False)
        self._target_critics = copy.deepcopy(self.critics).requires_grad_(False)
        self._actor_weights = list(actor.body.parameters())
        self._weights: list[Tensor] = [*self._actor_weights, *self.critics.parameters()]
        self._target_weights: list[Tensor] = [*self._target_body.parameters(), *self._target_critics.parameters()]
        self._actor_optimiser = torch.optim.Adam(self._actor_weights, settings.actor_rate, fused=True)
        self._critic_optimiser = torch.optim.Adam(self.critics.parameters(), settings.critic_rate, fused=True)
        self._updates = 0

    def update(self, progress: float) -> float:
        """One gradient step, at `progress` from 0 to 1 through the run. Gives the critics' loss."""
        settings = self.settings
        correction = settings.first_correction + (1 - settings.first_correction) * progress
        batch = self.replay.sample(settings.batch, correction)

        with torch.no_grad():
            raw = _run(self._target_body, batch.next_states)
            if settings.smoothing:
                noise = torch.randn_like(raw) * settings.smoothing
                raw += noise.clamp_(-settings.smoothing_clip, settings.smoothing_clip)
            following = self._with_actions(batch.next_states, raw)
            least = torch.stack([_value(critic, following) for critic in self._target_critics]).amin(dim=0)
            target = batch.rewards + settings.discount * least

        taken = torch.cat((batch.states, batch.actions), dim=1)
        errors = torch.stack([_value(critic, taken) for critic in self.critics]) - target
        loss = (batch.weights * errors.square()).mean()
        self._critic_optimiser.zero_grad()
        torch.autograd.backward(loss)
        self._critic_optimiser.step()
        self.replay.prioritise(batch.places, errors[0].detach().numpy())

        self._updates += 1
        if self._updates % settings.actor_delay == 0:
            chosen = self._with_actions(batch.states, _run(self.actor.body, batch.states))
            self._actor_optimiser.zero_grad()
            torch.autograd.backward(-_value(self.critics[0], chosen).mean(), inputs=self._actor_weights)
            self._actor_optimiser.step()
            with torch.no_grad():
                torch._foreach_lerp_(self._target_weights, self._weights, settings.target_rate)
        return loss.item()

    def _with_actions(self, states: Tensor, raw: Tensor) -> Tensor:
        return torch.cat((states, self.actor.critic_view(self.actor.project(raw))), dim=1)


def _run(network: nn.Module, inputs: Tensor) -> Tensor:
    with fast_arithmetic():
        outputs: Tensor = network(inputs)
    return outputs.float()


def _value(critic: nn.Module, inputs: Tensor) -> Tensor:
    """The last layer stays in float32: a value is a sum of many rewards, and bfloat16 would round one away."""
    *hidden, last = critic.children()
    with fast_arithmetic():
        for layer in hidden:
            inputs = layer(inputs)
    value: Tensor = last(inputs.float())[:, 0]
    return value
