import numpy as np
import pytest
import torch

from trainer.algorithms.replay_buffer import PrioritisedReplayBuffer, ReplayBuffer


def fill(replay, numbers):
    numbers = np.array(numbers)
    states = numbers[:, None].astype(np.float32)
    return replay.add(states, numbers, numbers * 10.0, states + 1)


@pytest.mark.parametrize("kind", [ReplayBuffer, PrioritisedReplayBuffer])
def test_a_full_replay_forgets_the_oldest_and_keeps_transitions_whole(kind):
    replay = kind(5, np.random.default_rng(0))
    fill(replay, [1, 2, 3])
    assert set(replay.sample(200).actions.tolist()) == {1, 2, 3}
    fill(replay, [4, 5, 6, 7])
    batch = replay.sample(200)
    assert (len(replay), batch.actions.dtype, set(batch.actions.tolist())) == (5, torch.int64, {3, 4, 5, 6, 7})
    assert (batch.rewards == batch.actions * 10).all()
    assert (batch.next_states[:, 0] == batch.actions + 1).all()


def test_draws_follow_the_priorities_and_the_weights_undo_that():
    replay = PrioritisedReplayBuffer(100, np.random.default_rng(0), alpha=0.5, epsilon=0)
    replay.update_priorities(fill(replay, range(70)), -(np.arange(1.0, 71) ** 2))
    batch = replay.sample(200_000)
    drawn = np.bincount(batch.indices) / 200_000
    assert drawn == pytest.approx(np.arange(1, 71) / 2485, abs=0.0015)
    assert batch.weights.numpy() == pytest.approx(1 / (batch.indices + 1), rel=1e-6)
    assert (replay.sample(50, beta=0).weights == 1).all()


def test_a_new_transition_gets_the_highest_priority_so_far():
    replay = PrioritisedReplayBuffer(10, np.random.default_rng(0), alpha=1, epsilon=0)
    replay.update_priorities(fill(replay, [0, 1]), np.array([1.0, 50]))
    fill(replay, [2])
    assert np.bincount(replay.sample(10_100).indices) == pytest.approx([100, 5000, 5000], abs=200)
