from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from xapp.policy.session import Actor, open_session
from xapp.policy.shipped import shipped_files


@pytest.fixture
def session():
    return open_session(shipped_files()["ran"].read_bytes())


def lone_states(count):
    rng = np.random.default_rng(0)
    return [rng.random((1, slices, 27), np.float32) for slices in rng.integers(1, 5, count)]


def test_lone_states_get_the_actions_of_a_plain_run_and_keep_them(session):
    states, actor = lone_states(50), Actor(session)
    states += [each[:, ::-1] for each in states]
    kept = list(map(actor.act, states))
    for own, actions in zip(states, kept, strict=True):
        np.testing.assert_array_equal(actions, session.run(None, {"state": own})[0])


def test_threads_that_share_an_actor_each_get_their_own_actions(session):
    states, actor = lone_states(2000), Actor(session)
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(actor.act, states))
    assert all(map(np.array_equal, together, map(actor.act, states), strict=True))
