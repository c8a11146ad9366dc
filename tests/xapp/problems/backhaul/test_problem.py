import itertools
import math

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from xapp.errors import BadInput
from xapp.parsing import convert
from xapp.problems.backhaul import PROBLEM, radio
from xapp.problems.backhaul.fleet_codec import DRIFT, RATES, SIGNAL
from xapp.problems.backhaul.messages import BackhaulReport, PerService
from xapp.problems.backhaul.rule import cheapest_first
from xapp.problems.backhaul.scenario import Scenario
from xapp.problems.base import MAX_BPS, MAX_GAIN

PAPER, FLEET = PROBLEM.codecs["rapo"], PROBLEM.codecs["fleet"]
REPORT = {
    "hour": 6.0,
    "gain": [1.2, 0.5],
    "demand_bps": {"embb": [8e6, 0], "urllc": [1.5e6, 0], "mmtc": [5e5, 0]},
    "bandwidth_hz": {"embb": [6e6, 2e6], "urllc": [5e5, 1e6], "mmtc": [1e5, 4e5]},
}


def batch(**changes):
    return PROBLEM.stack([convert(REPORT | changes, BackhaulReport, "report")])


@st.composite
def valid_reports(draw):
    haas = draw(st.integers(1, 6))

    def numbers(most):
        return draw(st.lists(st.floats(0, most) | st.floats(0, 3), min_size=haas, max_size=haas))

    scenario = Scenario(
        bandwidth_hz=draw(st.floats(1e3, 1e11)),
        power_dbm=draw(st.floats(-50, 100)),
        noise_w_per_hz=draw(st.floats(1e-24, 1)),
        embb_min_bps=draw(st.floats(0, MAX_BPS)),
        urllc_max_s=draw(st.floats(1e-6, 3600)),
        mmtc_min_success=draw(st.floats(0, 1)),
        report_correlation=draw(st.floats(0, 1)),
    )
    demand, held = (PerService(*(numbers(MAX_BPS) for _ in range(3))) for _ in range(2))
    return PROBLEM.stack([BackhaulReport(draw(st.floats(0, 24)), numbers(MAX_GAIN), demand, held, scenario)])


@given(valid_reports())
def test_the_rule_is_feasible_for_any_valid_report(reports):
    assert PROBLEM.feasible(PROBLEM.rule(reports), reports).all()


@pytest.mark.parametrize("codec", [PAPER, FLEET], ids=["rapo", "fleet"])
@given(reports=valid_reports(), seed=st.integers(0, 99), idle=st.sampled_from([0, 0.5, 1]))
def test_any_valid_report_encodes_within_the_layout_and_any_action_is_feasible(codec, reports, seed, idle):
    size, rng = reports.gain.shape[1:], np.random.default_rng(seed)
    states = codec.encode(reports)
    low, high = np.array([(number.low, number.high) for number in codec.state_layout(size)], np.float32).T
    assert (states.shape[1:], states.dtype) == (codec.state_shape(size), np.float32)
    assert ((low <= states) & (states <= high)).all()
    shape = (1, *codec.action_shape(size))
    actions = rng.random(shape, np.float32) * (rng.random(shape) >= idle)
    assert PROBLEM.feasible(codec.decode(actions, reports), reports).all()


def test_serving_the_cheapest_first_meets_as_many_slas_as_any_choice():
    need = np.random.default_rng(0).exponential(0.3, (200, 3, 2))
    choices = np.array(list(itertools.product((0, 1), repeat=6)))
    most = np.where(need.reshape(-1, 6) @ choices.T <= 1, choices.sum(axis=1), 0).max(axis=1)
    assert ((cheapest_first(need, 1.0) >= need).sum(axis=(1, 2)) == most).all()


def test_the_papers_state_has_each_number_in_its_place():
    slas = [10, 50, 2, 4, 0.9, 0.99]
    haas = [0.8, 0.15, 0.05, 1.2, *slas, 10, 0, 0, 0, 0.5, *slas, 0]
    in_force = [0.8, 0.15, 0.05, 0.75, 1 / 3, 0.2, 0.25, 2 / 3, 0.8]
    assert PAPER.encode(batch())[0] == pytest.approx([*haas, *in_force, 1, 0], abs=1e-6)


def test_a_papers_state_reads_back_as_its_report():
    reports = batch()
    read = PAPER.read(PAPER.encode(reports), reports.scenario, (2,))
    for field in ("hour", "gain", "demand_bps", "bandwidth_hz"):
        np.testing.assert_allclose(getattr(read, field), getattr(reports, field), rtol=1e-5)


@pytest.mark.parametrize(("length", "size"), [(19, (1,)), (61, (4,)), (453, (32,)), (60, None), (5, None)])
def test_a_states_length_gives_the_fleet(length, size):
    assert FLEET.vector.size_of(length, Scenario()) == size


@pytest.mark.parametrize("mmtc_min_success", [0, 0.5, 0.98, 1])
def test_the_slas_in_a_papers_state_count_as_those_of_a_scenario_do(mmtc_min_success):
    reports = batch(scenario={"embb_min_bps": 3e6, "urllc_max_s": 0.001, "mmtc_min_success": mmtc_min_success})
    read = PAPER.read(PAPER.encode(reports), Scenario(), (2,))
    np.testing.assert_allclose(FLEET.encode(read), FLEET.encode(reports), rtol=1e-5)


def test_the_fleet_state_splits_the_links_power_into_signal_and_drift():
    reports = batch(scenario={"report_correlation": 0.6, "distance_m": [200, 200]})
    state, band_snr = FLEET.encode(reports)[0], reports.scenario.snr_hz / 10e6
    assert state[:, SIGNAL] == pytest.approx(0.6 * reports.gain[0] * math.sqrt(band_snr))
    assert state[:, DRIFT] ** 2 == pytest.approx([0.64 * 2 * band_snr] * 2)
    np.testing.assert_allclose(
        state[:, RATES].T * 10e6, radio.required_rate_bps(reports.demand_bps, reports.sla)[0], 1e-6
    )


@pytest.mark.parametrize("first_hz", [math.nan, math.inf, -1.0, 2e6])
def test_a_decision_that_is_not_a_split_of_the_band_is_infeasible(first_hz):
    decisions = np.full((1, 3, 2), 10e6 / 6)
    decisions[0, 0, 0] = first_hz
    if first_hz < 0:
        decisions[0, 0, 1] += 10e6 / 6 - first_hz
    assert not PROBLEM.feasible(decisions, batch())[0]


def test_reports_and_decisions_survive_the_wire():
    reports = batch()
    assert msgspec.to_builtins(PROBLEM.unstack(reports)[0])["bandwidth_hz"] == REPORT["bandwidth_hz"]
    written = PROBLEM.write_decisions(reports.bandwidth_hz, reports)
    assert msgspec.to_builtins(written[0].slice_share) == {"embb": 0.8, "urllc": 0.15, "mmtc": 0.05}
    assert (PROBLEM.read_decisions(written, reports) == reports.bandwidth_hz).all()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"gain": [1.0, -0.1]}, r"gain\[1\].*>= 0"),
        ({"gain": [1.0]}, "demand_bps.embb has 2 items, but gain has 1"),
        ({"scenario": {"haas": 3}}, "the scenario has 3 HAAs"),
        ({"scenario": {"haas": 3, "distance_m": [100]}}, "distance_m has 1 items, but haas is 3"),
        ({"hour": 25}, "hour"),
    ],
)
def test_a_bad_report_is_refused_with_its_cause(change, cause):
    with pytest.raises(BadInput, match=cause):
        batch(**change)
