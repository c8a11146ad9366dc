import pickle

import numpy as np
import pytest
import torch

from simulator.aoi import WORLD
from trainer.aoi.dataset import Expert
from trainer.aoi.tuned import Tuned
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.scenario import Node, Scenario


def test_one_round_comes_near_the_bound_and_can_be_checkpointed():
    torch.set_num_threads(1)
    torch.manual_seed(0)
    training = Tuned().start(Scenario(), 0, 1)
    training.advance()
    actor, codec = pickle.loads(pickle.dumps(training)).artifact.actor, PROBLEM.codecs["paced-bids"]
    world = WORLD(Scenario(), 100, np.random.default_rng(1))
    world.reset()
    scores = []
    for _ in range(200):
        with torch.no_grad():
            actions = actor(torch.from_numpy(codec.encode(world.reports()))).numpy()
        scores.append(world.step(codec.decode(actions, world.reports())).score)
    # The rule's score is 2.5 times the bound's.
    assert np.mean(scores) > 1.5 * world.best_score().mean()


@pytest.mark.parametrize("node", [Node(max_age=120, reliability=0.5), Node(max_age=1, rate_bps=0, arrival=0)])
def test_the_ranges_stretch_to_hold_a_users_network(node):
    expert = Expert(Scenario(prbs=110, nodes=(node,)), 10, np.random.default_rng(0))
    for key in ("max_age", "reliability", "arrival"):
        assert expert.ranges[key][0] <= getattr(node, key) <= expert.ranges[key][1]
    assert expert.ranges["prbs"] == (1, 110)
    batches = [expert.sample() for _ in range(5)]
    assert all(np.isfinite(array).all() for batch in batches for array in batch)
