import csv
from dataclasses import replace

import numpy as np
import pytest
import torch

from trainer.evaluation import evaluate, evaluation_world, t_critical
from trainer.export import TorchPolicy
from trainer.methods import find, unaided
from trainer.tables import verdict, write_results
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario


def even(reports):
    return np.full_like(reports.bandwidth_hz, 10e6 / 12)


def scores(methods, **options):
    return evaluate("backhaul", Scenario(day_periods=10), methods, **{"networks": 50} | options)


def test_methods_meet_the_same_periods_so_a_copy_of_the_rule_ties_exactly():
    copy, rule, optimum = scores({"copy": PROBLEM.rule}).results
    assert replace(copy, method="rule") == rule
    assert (copy.over_rule, copy.over_rule_interval, copy.over_yardstick) == (0, 0, 0)
    assert (optimum.method, optimum.score) == ("optimum", rule.score)
    assert rule.worst_period <= rule.fifth_percentile < rule.score
    assert rule.worst_period < rule.worst_network < rule.score


def test_the_interval_matches_the_spread_between_seeds():
    results = [scores({"even": even}, seed=seed).results[0] for seed in range(30)]
    spread = np.std([result.over_rule for result in results], ddof=1)
    assert np.mean([result.over_rule_interval for result in results]) == pytest.approx(1.96 * spread, rel=0.35)


@pytest.mark.parametrize("factor", [2, np.nan])
def test_an_infeasible_decision_fails_and_spoils_no_other(factor):
    def cheat(reports):
        decisions = PROBLEM.rule(reports)
        decisions[::2] *= factor
        return decisions

    result = scores({"cheat": cheat}).results[0]
    assert (result.infeasible, result.worst_network) == (0.5, 0)
    assert result.score == pytest.approx(2.96 / 2, abs=0.02)
    assert result.satisfaction["urllc"] == pytest.approx(0.5, abs=0.01)


def test_a_policy_gets_no_help_from_the_rule_where_its_model_fails():
    def actor(states):
        if (states[:, 0, 0] > median).any():
            raise RuntimeError("out of memory")
        return torch.ones(len(states), 4, 3)

    world = evaluation_world("backhaul", Scenario(day_periods=10), 50)
    world.reset()
    median = np.median(PROBLEM.codecs["fleet"].encode(world.reports())[:, 0, 0])
    result = scores({"failing": unaided(TorchPolicy(actor, "backhaul", "fleet"), world.scenario)}).results[0]
    assert 0.3 < result.infeasible < 0.7
    assert result.worst_period == 0
    assert result.score < scores({"even": even}).results[0].score


def test_a_policy_decides_for_itself_outside_its_ranges():
    policy, scenario = find("rapo-td3"), Scenario(day_periods=10, bandwidth_hz=2e7)
    assert policy.out_of_range_reason(scenario, policy.size)
    safe, bare, rule, _ = evaluate("backhaul", scenario, {"a": unaided(policy, scenario), "b": policy.decide}).results
    assert (safe.infeasible, safe.score) == (0, bare.score)
    assert safe.score != rule.score


@pytest.mark.parametrize(
    ("degrees_of_freedom", "tabulated"), [(1, 12.7062), (2, 4.3027), (9, 2.2622), (29, 2.0452), (9999, 1.9602)]
)
def test_the_critical_values_are_those_of_students_table(degrees_of_freedom, tabulated):
    assert t_critical(degrees_of_freedom) == pytest.approx(tabulated, abs=1e-4)


def test_the_verdict_says_plainly_who_is_better():
    worse, same = scores({"even": even, "copy": PROBLEM.rule}).results[:2]
    assert verdict(worse).startswith("The rule is better")
    assert "the same" in verdict(same)
    assert verdict(replace(worse, over_rule=1.0)).startswith("This policy is better")


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    evaluation = scores({"=1+1": even})
    write_results(evaluation, tmp_path / "scores.csv")
    rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [row["method"] for row in rows] == ["'=1+1", "rule", "optimum"]
    assert float(rows[0]["over_rule"]) == evaluation.results[0].over_rule < 0
