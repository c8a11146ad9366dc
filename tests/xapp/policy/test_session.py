from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.support.policy_files import graph_model
from xapp.policy.session import Actor
from xapp.policy.shipped import shipped_files


@pytest.fixture
def actor():
    content = shipped_files()["backhaul"].read_bytes()
    actor = Actor(content)
    actor.specialise(content, np.ones((1, 4, 6), np.float32))
    return actor


def lone_states(count):
    rng = np.random.default_rng(0)
    return [rng.random((1, haas, 6), np.float32) for haas in rng.integers(1, 5, count)]


def test_lone_states_get_the_actions_of_a_plain_run_and_keep_them(actor):
    states = lone_states(50)
    states += [each[:, ::-1] for each in states]
    kept = list(map(actor.act, states))
    for own, actions in zip(states, kept, strict=True):
        np.testing.assert_allclose(actions, actor.session.run(None, {"state": own})[0], rtol=1e-5)


def test_threads_that_share_an_actor_each_get_their_own_actions(actor):
    states = lone_states(2000)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(actor.act, states))
    assert all(map(np.allclose, together, map(actor.act, states), strict=True))


@pytest.mark.parametrize("width", ["batch", "numbers"])
def test_a_file_whose_axes_are_misnamed_acts_as_it_does_unspecialised(width):
    nodes = [
        helper.make_node("Shape", ["state"], ["width"], start=1),
        helper.make_node("Cast", ["width"], ["factor"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["state", "factor"], ["action"]),
    ]
    content, states = graph_model(nodes, {}, [width], [width]).SerializeToString(), np.ones((1, 3), np.float32)
    actor = Actor(content)
    actor.specialise(content, states)
    assert actor.act(states).tolist() == [[3, 3, 3]]
