from dataclasses import replace

import numpy as np
import pytest
import torch

from trainer.algorithms.exploration import OrnsteinUhlenbeck
from trainer.backhaul.rapo import DoubleSoftmax, Rapo
from xapp.problems.backhaul.scenario import Scenario

NO_UPDATES = Rapo(learning_starts=10**6, buffer_size=400)


def test_the_double_softmax_keeps_the_reserved_ratio_and_splits_each_service_across_haas():
    shares = DoubleSoftmax(4, 0.05)(50 * torch.randn(100, 15, generator=torch.Generator().manual_seed(0))).numpy()
    assert shares[:, :3].sum(axis=1) == pytest.approx(1, abs=1e-6)
    assert shares[:, :3].min() == pytest.approx(0.05)
    assert shares[:, 3:].reshape(-1, 4, 3).sum(axis=1) == pytest.approx(1, abs=1e-6)


def test_the_noise_is_correlated_in_time():
    noise, rng = OrnsteinUhlenbeck(0, 0.2, 0.15), np.random.default_rng(0)
    *_, earlier, later = (noise(np.zeros((1, 20_000)), 0, rng)[0] for _ in range(40))
    assert np.corrcoef(earlier, later)[0, 1] == pytest.approx(0.85, abs=0.01)
    assert later.std() == pytest.approx(0.2 / np.sqrt(1 - 0.85**2), rel=0.03)


@pytest.mark.parametrize("selective", [True, False])
def test_selective_noise_spares_the_slice_layer(selective):
    training = replace(NO_UPDATES, selective_noise=selective).start(Scenario(day_periods=10), 0, 1)
    noisy = training.explore(np.zeros((1, 15)), 0, np.random.default_rng(0))[0]
    assert noisy[3:].all()
    assert noisy[:3].any() != selective


def test_each_switch_of_the_reward_changes_it_and_not_the_score():
    def first_round(**switches):
        torch.manual_seed(0)
        return replace(NO_UPDATES, **switches).start(Scenario(day_periods=50), 0, 1).advance()

    rows = [
        first_round(),
        first_round(gate=False),
        first_round(printed_reward=True),
        first_round(cyclical_penalty=False),
    ]
    assert len({row["reward"] for row in rows}) == 4
    assert len({row["score"] for row in rows}) == 1
