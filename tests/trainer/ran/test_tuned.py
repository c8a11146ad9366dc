import pickle

import numpy as np
import pytest
import torch

from simulator.ran.world import RanWorld
from tests.support.ran import CODEC, play
from trainer.ran.domain_randomisation import draw_scenario
from trainer.ran.networks import Actor, projected
from trainer.ran.tuned import Tuned
from xapp.problems.ran.scenario import Scenario

SMALL = Tuned(actor_width=16, critic_width=32, scenarios=2, cells=8, periods=3, critic_steps=3, actor_steps=3)


def contended_cells():
    world = RanWorld(Scenario(), 40, np.random.default_rng(0))
    world.reset()
    return world.reports()


def test_the_drawn_scenarios_cover_every_size_scheduler_and_kind_of_traffic():
    rng = np.random.default_rng(0)
    drawn = [draw_scenario(rng) for _ in range(600)]
    assert {len(scenario.slices) for scenario in drawn} == set(range(1, 9))
    assert len({(scenario.scheduler, scenario.steer, scenario.duplex) for scenario in drawn}) == 8
    assert len({slice_.traffic for scenario in drawn for slice_ in scenario.slices}) == 6


def test_the_order_of_the_slices_does_not_matter_to_the_actor():
    states, actor = torch.tensor(CODEC.encode(contended_cells())), Actor(16, 2)
    torch.testing.assert_close(actor(states.flip(1)), actor(states).flip(1))


def test_the_critic_sees_the_ratios_that_the_projection_gives():
    cells = contended_cells()
    actions = np.random.default_rng(0).random((len(cells), 3, 2), np.float32)
    min_ratio, max_ratio, _ = projected(torch.tensor(CODEC.encode(cells)), torch.tensor(actions))
    errors = abs(100 * torch.cat((min_ratio, max_ratio), dim=2).numpy() - CODEC.decode(actions, cells).ratios)
    assert np.mean(errors.max(axis=(1, 2)) <= 1.01) > 0.8


def test_a_training_goes_on_the_same_after_a_checkpoint():
    torch.manual_seed(0)
    training = SMALL.start(Scenario(), 0, 2)
    training.advance()
    saved, generator = pickle.dumps(training), torch.get_rng_state()
    row = training.advance()
    torch.set_rng_state(generator)
    assert pickle.loads(saved).advance() == pytest.approx(row)


def test_a_few_seconds_of_training_cut_the_misses():
    torch.manual_seed(0)
    config = Tuned(32, 32, scenarios=1, cells=128, periods=6, critic_steps=150, actor_steps=50, batch_size=64)
    training = config.start(Scenario(period_s=0.25), 0, 3)

    @torch.no_grad()
    def by_actor(cells):
        return CODEC.decode(training.artifact.actor(torch.tensor(CODEC.encode(cells))).numpy(), cells)

    def misses():
        world = RanWorld(Scenario(period_s=0.25), 100, np.random.default_rng(5))
        return 1 - np.mean([outcome.score for outcome in play(world, by_actor, 6)])

    before = misses()
    for _ in range(3):
        training.advance()
    assert misses() < 0.8 * before
