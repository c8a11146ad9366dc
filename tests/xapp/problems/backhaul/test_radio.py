"""The expected values come from a separate implementation of the paper's formulas."""

import math

import numpy as np
import pytest

from xapp.problems.backhaul import radio
from xapp.problems.backhaul.scenario import Scenario

DEFAULT = Scenario()


def test_relative_gains_match_the_reference():
    zeta = radio.relative_gain(DEFAULT.distances_m(4), DEFAULT.altitude_m, DEFAULT.carrier_hz)
    assert zeta == pytest.approx([1.13726, 1.03399, 0.949536, 0.879212], rel=1e-5)


@pytest.mark.parametrize(
    ("bandwidth_hz", "gain", "demand_bps", "expected"),
    [
        (2e6, 1.0, 3e5, (13_309_600, 13_085_000, 0.00023465, 0.99)),
        (2e5, 0.5, 3e5, (1_593_630, 1_571_160, 0.00236005, 0.99)),
        (1e5, 0.3, 1.5e6, (749_644, 738_411, math.inf, 0.0)),
        (12e3, 1.0, 1.3e5, (168_256, 166_908, 0.081283, 0.825329)),
        (0.0, 1.0, 1e5, (0, 0, math.inf, 0)),
        (1e6, 0.0, 1e5, (0, 0, math.inf, 0)),
    ],
)
def test_a_link_delivers_what_the_reference_does(bandwidth_hz, gain, demand_bps, expected):
    hertz, snr_hz = np.full((3, 1), bandwidth_hz), np.array([gain**2 * DEFAULT.snr_hz])
    rate, delay, success = radio.serve(hertz, snr_hz, np.full((3, 1), demand_bps))
    found = np.concatenate([rate, radio.short_packet_rate_bps(hertz[1], snr_hz), delay, success])
    assert found == pytest.approx(expected, rel=2e-5)


def test_least_bandwidths_match_the_reference():
    demand_bps = np.array([[14e6, 3e5, 1.5e5], [15e6, 1.5e6, 1.4e5], [13e6, 2.7e5, 1.5e5], [16e6, 3.3e5, 1.6e5]]).T
    snr_hz = np.array([1.21, 0.83, 1.9, 0.44]) ** 2 * DEFAULT.snr_hz
    expected = [
        [1_274_380, 91_017.2, 13_835.6],
        [1_539_260, 250_229, 14_178.1],
        [1_063_120, 78_109.4, 12_575.3],
        [2_462_770, 133_914, 19_099.5],
    ]
    need = radio.least_bandwidth_hz(radio.required_rate_bps(demand_bps, DEFAULT.sla), snr_hz)
    np.testing.assert_allclose(need.T, expected, rtol=2e-5)


def test_the_least_bandwidth_meets_each_sla_and_a_little_less_does_not():
    rng = np.random.default_rng(0)
    snr_hz, demand_bps = 10 ** rng.uniform(3, 14, (2000, 4)), 10 ** rng.uniform(2, 8, (2000, 3, 4))
    need = radio.least_bandwidth_hz(radio.required_rate_bps(demand_bps, DEFAULT.sla), snr_hz)
    possible = np.isfinite(need)

    def met(hertz, power=1.0):
        return radio.slas_met(radio.serve(hertz, power * snr_hz, demand_bps), DEFAULT.sla)

    assert 0.5 < possible.mean() < 0.9
    assert met(np.where(possible, need, 0))[possible].all()
    assert not met(np.where(possible, need * 0.999, 0))[need <= snr_hz[:, None] / 2].any()
    for hertz in 10.0 ** np.arange(2, 9):
        assert not met(np.full_like(need, hertz), power=0.9)[~possible].any()


def test_no_bandwidth_or_no_signal_serves_nothing():
    hertz = np.array([[0.0, 1e6], [0.0, 1e5], [0.0, 1e4]])
    qos = radio.serve(hertz, np.array([1e8, 0.0]), np.full((3, 2), 1e5))
    assert np.array(qos).tolist() == [[0, 0], [np.inf, np.inf], [0, 0]]
