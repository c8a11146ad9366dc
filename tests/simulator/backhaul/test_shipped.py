"""What the shipped `backhaul` and `rapo-td3` promise."""

from dataclasses import replace

import numpy as np
import pytest

from simulator.backhaul.world import BackhaulWorld
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario


@pytest.fixture(scope="module")
def tuned():
    return Policy(shipped_files()["backhaul"].read_bytes())


@pytest.fixture(scope="module")
def rapo():
    return Policy(shipped_files()["rapo-td3"].read_bytes())


def world(haas_in_all=40_000, **keys):
    scenario = Scenario(**keys)
    made = BackhaulWorld(scenario, haas_in_all // scenario.fleet, np.random.default_rng(2024))
    made.reset()
    return made


def decided(policy, made):
    """The outcome of a period in which the service would let the policy decide every report."""
    reports, size = made.reports(), (made.scenario.fleet,)
    assert policy.out_of_range_reason(made.scenario, size) is None
    assert not policy.bounds(size).violations(policy.codec.encode(reports))
    decisions = policy.decide(reports)
    assert PROBLEM.feasible(decisions, reports).all()
    return made.outcome(decisions)


@pytest.mark.parametrize(
    ("keys", "gap"),
    [
        *(({"haas": haas}, 0.005) for haas in (1, 2, 3, 4)),
        *(({"haas": haas}, 0.02) for haas in (6, 8)),
        ({"haas": 16}, 0.03),
        ({"haas": 32, "bandwidth_hz": 80e6}, 0.005),
        ({"embb_min_bps": 5e6}, 0.005),
        ({"embb_min_bps": 20e6}, 0.03),
        ({"distance_m": (50, 150, 400, 800)}, 0.03),
        ({"urllc_max_s": 5e-4, "mmtc_min_success": 0.98}, 0.03),
        ({"embb_min_bps": 0, "mmtc_min_success": 1}, 0.03),
        ({"bandwidth_hz": 4e8, "noise_w_per_hz": 1e-14, "embb_min_bps": 1e9, "haas": 8}, 0.03),
    ],
    ids=str,
)
def test_backhaul_stays_near_the_optimum(tuned, keys, gap):
    made = world(**keys)
    assert decided(tuned, made).score.mean() > made.best_score().mean() - gap


def test_backhaul_protects_urllc_in_a_surge(tuned):
    made = world()
    made.trigger("surge")
    made.step(made.current_allocation())
    assert decided(tuned, made).satisfaction["urllc"].mean() >= 0.99


def test_backhaul_leaves_a_margin_for_stale_reports(tuned):
    made = world(200_000, report_correlation=0.95)
    as_if_fresh = made.outcome(tuned.decide(replace(made.reports(), scenario=Scenario())))
    assert decided(tuned, made).score.mean() >= 2.90 > as_if_fresh.score.mean()


def test_reordering_the_haas_only_reorders_the_decision(tuned):
    reports, order = world(1600, haas=8).reports(), [3, 7, 0, 1, 6, 2, 5, 4]
    shuffled = replace(reports, gain=reports.gain[:, order], demand_bps=reports.demand_bps[:, :, order])
    np.testing.assert_allclose(tuned.decide(shuffled), tuned.decide(reports)[:, :, order], rtol=1e-3, atol=1)


def test_haas_with_equal_gains_are_not_all_refused_together(tuned):
    reports = PROBLEM.stack([PROBLEM.example(Scenario(haas=12))])
    reports = replace(reports, gain=np.ones((1, 12)))
    served = [(decide(reports)[0, 0] > 1.37e6).sum() for decide in (tuned.decide, PROBLEM.rule)]
    assert served[0] == served[1] == 6


def test_backhaul_takes_the_papers_state_for_any_fleet(tuned):
    reports, vector = world(600, haas=6, embb_min_bps=4e6).reports(), tuned.codec.vector
    read = vector.read(vector.encode(reports), tuned.scenario, (6,))
    np.testing.assert_allclose(tuned.decide(read), tuned.decide(reports), rtol=1e-3, atol=1)


def test_rapo_td3_reaches_its_papers_score_and_decides_nearly_every_report(rapo):
    made, outcomes, outside = world(4000, day_periods=24), [], 0
    for _ in range(24):
        outside += len(rapo.bounds((4,)).violations(rapo.codec.encode(made.reports())))
        outcomes.append(made.step(rapo.decide(made.reports())))
    assert np.mean([outcome.score for outcome in outcomes]) >= 2.88
    assert np.mean([outcome.satisfaction["urllc"] for outcome in outcomes]) >= 0.99
    assert outside < 24


@pytest.mark.parametrize("keys", [{"embb_min_bps": 11e6}, {"urllc_max_s": 0.003}, {"mmtc_min_success": 0.95}], ids=str)
def test_rapo_td3_leaves_a_state_with_other_slas_to_the_rule(rapo, keys):
    assert len(rapo.bounds((4,)).violations(rapo.codec.encode(world(8, **keys).reports()))) == 2
