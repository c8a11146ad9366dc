from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from trainer.algorithms.replay_buffer import PrioritisedReplayBuffer, ReplayBuffer
from trainer.algorithms.td3 import Td3, Td3Settings
from trainer.networks import mlp

SMALL = Td3Settings(actor_lr=3e-3, critic_lr=5e-3, gamma=0.5, tau=0.05, batch_size=64, critic_widths=(32, 32))


def learner_of_toy_task(settings):
    """The best action is half the state, and earns 1."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    learner = Td3(settings, mlp(1, 16, 1), nn.Tanh(), nn.Identity())
    buffer = (PrioritisedReplayBuffer if settings.prioritised_replay else ReplayBuffer)(2000, rng)
    states, actions, next_states = rng.uniform(-1, 1, (3, 2000, 1)).astype(np.float32)
    buffer.add(states, actions, 1 - (actions - states / 2)[:, 0] ** 2, next_states)

    def update(progress):
        batch = buffer.sample(settings.batch_size, settings.per_beta0 + (1 - settings.per_beta0) * progress)
        buffer.update_priorities(batch.indices, learner.update(batch, progress)[1].detach().numpy())

    return learner, update


@pytest.mark.parametrize("settings", [replace(SMALL, prioritised_replay=True), SMALL.as_ddpg()], ids=["td3", "ddpg"])
def test_it_learns_the_best_action_and_its_discounted_value(settings):
    learner, update = learner_of_toy_task(settings)
    for step in range(500):
        update(step / 500)
    states = torch.linspace(-0.8, 0.8, 9)[:, None]
    with torch.no_grad():
        assert learner.policy(states).numpy() == pytest.approx(states.numpy() / 2, abs=0.15)
        assert learner.critics[0](torch.cat((states, states / 2), 1)).numpy() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("settings", "critics", "moves"), [(SMALL, 2, [False, True, False, True]), (SMALL.as_ddpg(), 1, [True] * 4)]
)
def test_ddpg_has_one_critic_and_no_delay(settings, critics, moves):
    (learner, update), moved = learner_of_toy_task(settings), []
    for _ in moves:
        before = learner.actor[-1].bias.item()
        update(0)
        moved.append(learner.actor[-1].bias.item() != before)
    assert (len(learner.critics), moved) == (critics, moves)
