import math

import numpy as np
import pytest

from xapp.problems.aoi import radio
from xapp.problems.aoi.scenario import Scenario, params_of

TERMS = params_of(Scenario(), 2)
GAIN = np.array([2.1e-14, 4e-15, 3.3e-14, 9e-15, 1e-15, 1.6e-14])


def test_mean_gain_matches_a_separate_implementation():
    gain = radio.mean_gain(np.array([400.0, 800, 1400, 2000]), 1.8e9, 3.5)
    np.testing.assert_allclose(gain, [1.37236e-13, 1.213e-14, 1.71092e-15, 4.90989e-16], rtol=2e-5)


@pytest.mark.parametrize(("prbs", "power_w"), [(slice(6), 0.291174), (slice(3), 0.2947), (slice(4, 5), 11.9432)])
def test_least_power_matches_a_separate_implementation(prbs, power_w):
    floors_w = radio.floor_w(GAIN[prbs], TERMS.noise_w)
    assert radio.water_fill_w(floors_w, np.array(2e6 * TERMS.nats_per_bps)).sum() == pytest.approx(power_w, rel=2e-5)


@pytest.mark.parametrize(("prbs", "most_nats"), [(9, 100), (100, 5), (100, 1000)])
def test_water_filling_carries_the_rate_at_one_level_over_the_lowest_floors(prbs, most_nats):
    rng = np.random.default_rng(0)
    floors_w, nats = np.exp(rng.normal(0, 3, (500, prbs))), np.exp(rng.normal(0, 2, 500)).clip(max=most_nats)
    power_w = radio.water_fill_w(floors_w, nats)
    np.testing.assert_allclose(radio.carried_nats(power_w, floors_w).sum(axis=1), nats)
    level_w = (floors_w + power_w).min(axis=1, keepdims=True)
    np.testing.assert_allclose(power_w, np.maximum(level_w - floors_w, 0), rtol=1e-6)


def test_water_filling_leaves_a_prb_with_no_gain_idle():
    power_w = radio.water_fill_w(radio.floor_w(np.array([*GAIN, 0.0]), TERMS.noise_w), np.array(2 * math.log(2)))
    assert (power_w.sum(), power_w[-1]) == (pytest.approx(0.291174, rel=2e-5), 0)


def test_ages_follow_the_papers_equations():
    source_age, node_age, event = np.array([2, 2]), np.array([7, 7]), np.array([True, False])
    assert radio.next_source_age(source_age, event).tolist() == [0, 3]
    assert radio.next_node_age(source_age, node_age, event).tolist() == [3, 8]
