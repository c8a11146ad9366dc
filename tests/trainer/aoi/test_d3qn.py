from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from simulator.aoi import WORLD
from trainer.algorithms.dqn import Dqn, EpsilonGreedy, q_network
from trainer.algorithms.replay_buffer import Batch
from trainer.aoi.d3qn import D3qn, summed_gains
from trainer.export import export
from xapp.policy.metadata import Metadata
from xapp.policy.session import open_session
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


def test_actions_are_ranked_by_the_gains_of_the_prbs_as_given_out():
    gain = np.array([[[9.0, 1, 5], [2, 4, 4.5]]])
    assert allocations(2, 3)[np.argsort(-summed_gains(gain)[0])[:3]].tolist() == [[0, 1, 0], [0, 1, 1], [0, 0, 0]]


def test_exploration_keeps_to_the_most_promising_actions_and_fades():
    explore, q, rng = EpsilonGreedy(D3qn(explored=0.25)), np.tile(np.arange(8.0), (2000, 1)), np.random.default_rng(0)
    assert set(explore(q, 0, rng)) == {6, 7}
    assert (explore(q, 0.5, rng) == 6).mean() == pytest.approx(0.03 / 2, abs=0.01)


def test_the_duelling_value_is_the_mean_over_the_actions():
    network = q_network(QUICK, 18, 64)
    scaled = torch.randn(5, 18)
    torch.testing.assert_close(network(scaled).mean(dim=1), network[-1].value(network[:-1](scaled))[:, 0])


def test_plain_dqn_has_a_free_output_for_each_action_and_no_value_stream():
    network = replace(QUICK, duelling=False).start(Scenario(), 0, 1).learner.online
    assert [layer.out_features for layer in network.modules() if isinstance(layer, torch.nn.Linear)] == [32, 32, 32, 64]


def test_the_double_target_takes_the_online_networks_choice():
    torch.manual_seed(0)
    online, target = (q_network(QUICK, 18, 64) for _ in range(2))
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
    (bias,) = (tensor for tensor in model.graph.initializer if tensor.name.endswith("advantage.2.bias"))
    bias.raw_data = np.float32("nan").tobytes() + bias.raw_data[4:]
    states = PROBLEM.codecs["d3qn"].encode(world.reports())
    assert np.isnan(open_session(model.SerializeToString()).run(None, {"state": states})[0]).all()
