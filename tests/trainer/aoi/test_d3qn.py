from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from simulator.aoi import WORLD
from trainer.algorithms.dqn import Dqn
from trainer.algorithms.replay_buffer import Batch
from trainer.aoi.d3qn import D3qn, best_actions
from trainer.aoi.q_network import QNetwork
from trainer.export import export
from xapp.policy.metadata import Metadata
from xapp.policy.policy import open_session
from xapp.policy.writing import scenario_keys
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.paper_codec import allocations
from xapp.problems.aoi.scenario import Node, Scenario

QUICK = D3qn(
    width=32,
    batch_size=64,
    num_envs=32,
    buffer_size=20_000,
    round_steps=100,
    target_update_interval=50,
    learning_rate=3e-3,
)


def train(method, scenario, rounds, seed=0):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    training = method.start(scenario, seed, rounds)
    return training, [training.advance() for _ in range(rounds)]


def test_exploration_keeps_to_the_actions_with_the_most_gain():
    gain = np.array([[[9.0, 1, 5], [2, 4, 4.5]]])
    assert sorted(allocations(2, 3)[best_actions(gain, 3)[0]].tolist()) == [[0, 0, 0], [0, 1, 0], [0, 1, 1]]


def test_the_duelling_value_is_the_mean_over_the_actions():
    network = QNetwork(Scenario(), 16, duelling=True)
    scaled = torch.randn(5, 18)
    torch.testing.assert_close(network(scaled).mean(dim=1), network.body(scaled)[:, -1])


def test_the_double_target_takes_the_online_networks_choice():
    torch.manual_seed(0)
    online, target = (QNetwork(Scenario(), 16, duelling=True) for _ in range(2))
    batch = Batch(None, None, torch.ones(50), torch.randn(50, 18), None, None)
    double, single = Dqn(D3qn(), online), Dqn(D3qn(double=False), online)
    double.target = single.target = target
    ahead = 1 + 0.9 * target(batch.next_states).detach()
    chosen = online(batch.next_states).argmax(dim=1)
    torch.testing.assert_close(double.target_q(batch), ahead[range(50), chosen])
    torch.testing.assert_close(single.target_q(batch), ahead.amax(dim=1))


@pytest.mark.parametrize("switches", [{}, {"duelling": False, "double": False, "explored": 1}])
def test_it_learns_to_save_power_and_stay_fresh(switches):
    scenario = Scenario(prbs=2, nodes=(Node(distance_m=600), Node(distance_m=800)))
    _, curve = train(replace(QUICK, **switches), scenario, rounds=8)
    assert curve[-1]["power_w"] < 0.7 * curve[0]["power_w"]
    assert curve[-1]["reliability_slice1"] > 0.98


def test_a_seed_repeats():
    assert train(QUICK, Scenario(), 1)[1] == train(QUICK, Scenario(), 1)[1] != train(QUICK, Scenario(), 1, seed=1)[1]


def test_the_exported_arg_max_does_not_hide_nan():
    training = QUICK.start(Scenario(), 0, 1)
    metadata = Metadata(
        problem="aoi",
        codec="d3qn",
        ranges=training.artifact.ranges,
        scenario=scenario_keys(Scenario()),
        recipe="",
        checks=[],
    )
    content, policy = export(training.artifact.actor, metadata, [Scenario()])
    world = WORLD(Scenario(), 50, np.random.default_rng(0))
    world.reset()
    assert PROBLEM.feasible(policy.decide(world.reports()), world.reports()).all()

    model = onnx.load_from_string(content)
    (bias,) = (tensor for tensor in model.graph.initializer if tensor.name.endswith("body.6.bias"))
    bias.raw_data = np.float32("nan").tobytes() + bias.raw_data[4:]
    states = PROBLEM.codecs["d3qn"].encode(world.reports())
    assert np.isnan(open_session(model.SerializeToString()).run(None, {"state": states})[0]).all()
