from copy import deepcopy

import numpy as np
import pytest
import torch

from trainer.evaluation import evaluation_world
from trainer.export import TorchPolicy
from trainer.run import plan_job, train
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files


def started_from(name, **settings):
    content = shipped_files()[name].read_bytes()
    policy = Policy(content)
    return policy, train(plan_job(policy.problem.name, None, settings, None, 0, 2, content))


@pytest.mark.parametrize("name", ["backhaul", "aoi", "ran", "rapo-td3", "qgjra"])
def test_the_actor_starts_as_the_file_acts_though_the_exporter_folded_its_weights(name):
    policy, rounds = started_from(name)
    world = evaluation_world(policy.problem.name, policy.scenario, 20)
    world.reset()
    states = policy.codec.encode(world.reports())
    loaded = TorchPolicy(next(rounds).training.artifact.actor, policy.problem.name, policy.codec.name)
    assert np.allclose(loaded.act(states), policy.act(states), atol=1e-4)


def test_the_actor_waits_for_its_new_critics():
    _, rounds = started_from("qgjra", round_steps=5, learning_starts=0, warm_start_updates=5, batch_size=8)
    first, waited, moved = (deepcopy(state.training.learner.actor[-1].bias) for state in rounds)
    assert torch.equal(first, waited)
    assert not torch.equal(first, moved)
