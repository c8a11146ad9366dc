import csv
from dataclasses import replace

import numpy as np
import pytest

from trainer.evaluation import evaluate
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
