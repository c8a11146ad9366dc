import math

import numpy as np
import pytest

from simulator.backhaul.rewards import BackhaulOutcome, RapoReward, delay_penalty, penalty_factor
from simulator.backhaul.world import BackhaulWorld
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.radio import Qos
from xapp.problems.backhaul.scenario import Scenario


def world(count, **keys):
    made = BackhaulWorld(Scenario(**keys), count, np.random.default_rng(1))
    made.reset()
    return made


def day(made, decide):
    for _ in range(made.episode_steps):
        reports = made.reports()
        yield reports, made.step(decide(reports))


def fixed_split(reports):
    return np.broadcast_to(np.array([[7.8e6], [1.8e6], [0.4e6]]) / reports.gain.shape[1], reports.demand_bps.shape)


@pytest.mark.parametrize(("haas", "best", "fixed"), [(2, 2.970, 2.946), (4, 2.960, 2.835), (8, 2.796, 2.018)])
def test_scores_match_a_separate_implementation(haas, best, fixed):
    for decide, expected in ((PROBLEM.rule, best), (fixed_split, fixed)):
        scores = [outcome.score for _, outcome in day(world(1000, haas=haas, day_periods=24), decide)]
        assert np.mean(scores) == pytest.approx(expected, abs=0.005)


def test_stale_reports_cost_the_rule_but_not_the_optimum():
    made = world(40_000, report_correlation=0.95)
    assert made.outcome(PROBLEM.rule(made.reports())).score.mean() == pytest.approx(2.848, abs=0.008)
    assert made.best_score().mean() == pytest.approx(2.960, abs=0.004)


def test_traffic_follows_the_day_and_bursts_for_its_share_of_the_time():
    demand = np.array([reports.demand_bps for reports, _ in day(world(500, day_periods=24), fixed_split)])
    assert demand[[2, 14], :, 0].mean(axis=(1, 2)) == pytest.approx([5e6, 15e6], rel=0.02)
    assert demand[[2, 14], :, 2].mean(axis=(1, 2)) == pytest.approx([5e4, 15e4], rel=0.02)
    assert (demand[:, :, 1] > 0.8e6).mean() == pytest.approx(1 - math.exp(-0.2 * 0.2), abs=0.004)


def test_a_surge_raises_urllc_demand_fivefold():
    made = world(500)
    made.trigger("surge")
    made.step(made.current_allocation())
    assert made.reports().demand_bps[:, 1].mean() == pytest.approx(1.5e6, rel=0.02)


def test_decisions_stay_in_force_and_do_not_change_what_happens_next():
    first, second = world(3), world(3)
    decisions = PROBLEM.rule(first.reports())
    first.step(decisions)
    second.step(second.current_allocation())
    assert (first.current_allocation() == decisions).all()
    assert (first.reports().gain == second.reports().gain).all()
    assert (first.reports().demand_bps == second.reports().demand_bps).all()


def outcome_of(rate_bps, delay_s, success):
    service, sla = Qos(*np.array([[[rate_bps]], [[delay_s]], [[success]]])), Scenario().sla
    return BackhaulOutcome(np.zeros(1), {}, {"urllc_penalty": delay_penalty(service, sla)}, service, sla)


@pytest.mark.parametrize(
    ("reward", "service", "expected"),
    [
        (RapoReward(gate=False), (30e6, 0.003, 0.945), 7 / 2 + 8 / 2 + 2 / 2),
        (RapoReward((0.8, 1.05), gate=False), (9e6, 0.001, 0.5), 7 * 0.4 + 8),
        (RapoReward(), (50e6, 0.002, 0.99), 17 + 1 / (1 + math.e)),
        (RapoReward(penalty_factor=0.5), (50e6, 0.008, 0.5), 8 - 0.5),
        (RapoReward(gate=False), (50e6, math.inf, 0.5), 7 - 4),
    ],
)
def test_the_papers_reward_weighs_utilities_and_subtracts_the_penalty(reward, service, expected):
    assert reward(outcome_of(*service)) == pytest.approx([expected])


def test_the_penalty_factor_grows_and_swings():
    assert [penalty_factor(episode, 300) for episode in (0, 300)] == pytest.approx([0.2, 1.0])
    assert penalty_factor(5, 10**9) == pytest.approx(0.2 * (1 + 0.1 * math.sqrt(3) / 2))
