from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from trainer.networks import mlp
from trainer.td3 import Actor, Td3, Td3Settings

SMALL = Td3Settings(actor_rate=3e-3, critic_rate=5e-3, discount=0.5, target_rate=0.05, batch=64, critic_widths=(32, 32))


def learner_of_toy_task(settings):
    """The best action is half the state, and earns 1."""
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    learner = Td3(Actor(nn.Identity(), mlp(1, 16, 1), nn.Tanh()), 2, settings, rng)
    states, actions, following = rng.uniform(-1, 1, (3, 2000, 1)).astype(np.float32)
    learner.replay.add(states, actions, 1 - (actions - states / 2)[:, 0] ** 2, following)
    return learner


@pytest.mark.parametrize("settings", [replace(SMALL, prioritised=True), SMALL.as_ddpg()], ids=["td3", "ddpg"])
def test_it_learns_the_best_action_and_its_discounted_value(settings):
    learner = learner_of_toy_task(settings)
    for step in range(500):
        learner.update(step / 500)
    states = torch.linspace(-0.8, 0.8, 9)[:, None]
    with torch.no_grad():
        assert learner.actor(states).numpy() == pytest.approx(states.numpy() / 2, abs=0.15)
        assert learner.critics[0](torch.cat((states, states / 2), 1)).numpy() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize(
    ("settings", "critics", "moves"), [(SMALL, 2, [False, True, False, True]), (SMALL.as_ddpg(), 1, [True] * 4)]
)
def test_ddpg_has_one_critic_and_no_delay(settings, critics, moves):
    learner, moved = learner_of_toy_task(settings), []
    for _ in moves:
        before = learner.actor.body[-1].bias.item()
        learner.update(0)
        moved.append(learner.actor.body[-1].bias.item() != before)
    assert (len(learner.critics), moved) == (critics, moves)
