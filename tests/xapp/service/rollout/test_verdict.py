"""The guard's statistics, on made-up KPIs whose true difference is known."""

import math
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from xapp.service.rollout.blocks import block_is_treated
from xapp.service.rollout.evidence import BetweenNodes, Moments, PairedBlocks, Sums
from xapp.service.rollout.verdict import MAX_PAIRS, judge
from xapp.service.store.policy_state import Trial


def trial_of(split, age=timedelta(days=1)):
    return Trial("id", "a" * 12, "b" * 12, split, 50, datetime.now(UTC) - age)


def verdicts(scores, seed, blocks, split="blocks", nodes=3, kpis=10):
    """The verdict after each block. `scores(rng, treated, node, block)` gives the sum of a block's KPIs."""
    rng, trial = np.random.default_rng(seed), trial_of(split)
    evidence = BetweenNodes() if split == "nodes" else PairedBlocks()
    for block in range(blocks):
        for node in range(nodes):
            treated = node < 4 if split == "nodes" else block_is_treated(str(seed), str(node), block, 50)
            total = scores(rng, treated, node, block)
            evidence.add(Sums(treated, str(node), block, kpis, total, abs(total), 0))
        yield judge(trial, evidence)


def outcome(*arguments, **options):
    """What the guard would do with a live version: "worse", "not worse", or None for nothing yet."""
    return next((v.finding for v in verdicts(*arguments, **options) if v.final or v.finding == "worse"), None)


def unlike_nodes(seed, loss):
    """Under a cycling load, with skewed noise."""
    levels = np.random.default_rng(seed).normal(2.7, 0.15, 16)
    return lambda rng, treated, node, block: (
        10 * (levels[node] + 0.05 * math.sin(block / 30) - loss * treated) - rng.poisson(3) / 4
    )


@pytest.mark.parametrize(("split", "nodes"), [("nodes", 16), ("blocks", 3)])
def test_looking_again_and_again_seldom_condemns_an_equal_version(split, nodes):
    assert sum(outcome(unlike_nodes(seed, 0), seed, 150, split, nodes) == "worse" for seed in range(40)) <= 1


def test_blocks_find_a_loss_that_the_nodes_own_differences_would_hide():
    assert {outcome(unlike_nodes(seed, 0.1), seed, 150) for seed in range(20)} == {"worse"}


def test_a_steep_trend_in_the_load_condemns_no_equal_version():
    falling = [outcome(lambda rng, treated, node, block: 100.0 - block, seed, 90) for seed in range(40)]
    assert falling.count("worse") <= 1


@pytest.mark.parametrize(("lazy", "expected"), [(True, "worse"), (False, "not worse")], ids=["lazy", "over lazy"])
def test_rare_large_losses_outweigh_a_small_gain_in_most_blocks(lazy, expected):
    def costs(rng, treated, node, block):
        """The lazy version spends 5% less, and in one block of five loses half as much again: 5% worse in all."""
        usual = rng.normal(150, 3)
        return -(usual * 0.95 + 75 * rng.poisson(0.2) if treated == lazy else usual)

    outcomes = [outcome(costs, seed, 200, nodes=20, kpis=150) for seed in range(40)]
    assert outcomes.count(expected) >= 38


def test_a_short_run_of_small_losses_does_not_condemn_a_version_that_avoids_rare_outages():
    def satisfied(rng, treated, node, block):
        return rng.normal(9.8, 0.01) if treated else 10.0 - rng.binomial(10, 0.04)

    assert sum(outcome(satisfied, seed, 100, nodes=1) == "worse" for seed in range(100)) <= 1


def test_a_trial_that_cannot_tell_says_so_and_is_never_settled():
    def noise(rng, treated, node, block):
        return -rng.exponential(10) * rng.exponential()

    *earlier, last = verdicts(noise, 0, MAX_PAIRS + 10)
    assert not any(verdict.final for verdict in (*earlier, last))
    assert last.finding == "undecided"
    assert "not yet known whether it is worse" in last.reason


@pytest.mark.parametrize(
    ("pairs", "minutes", "kept"), [(100, 59, False), (100, 61, True), (MAX_PAIRS - 1, 0, False), (MAX_PAIRS, 0, True)]
)
def test_a_version_that_is_as_good_is_kept_after_an_hour_or_enough_pairs(pairs, minutes, kept):
    evidence = PairedBlocks()
    for block in range(2 * pairs + 3):
        evidence.add(Sums(block % 2 == 0, "node", block, 10, 10.0, 10.0))
    verdict = judge(trial_of("blocks", timedelta(minutes=minutes)), evidence)
    assert (verdict.finding, verdict.final) == ("not worse", kept)


def test_a_pair_that_was_cut_short_hardly_counts():
    evidence = PairedBlocks()
    for block in range(45):
        count, total = (1, -20.0) if block == 10 else (150, -150.0)
        evidence.add(Sums(block % 2 == 0, "node", block, count, total, -total))
    score, _ = evidence.differences()
    assert (score.units, score.mean) == (21, pytest.approx(-19 * (150 / 151) / (150 / 151 + 20 * 75)))


def test_the_pair_in_which_the_split_began_condemns_no_equal_version():
    """Until the split reaches the nodes the new version has them all, so it comes first at each, as the load falls."""
    evidence = PairedBlocks()
    for block, total in enumerate([8.0, 10.0, 10.0]):
        for node in range(50):
            evidence.add(Sums(block == 0, str(node), block, 10, total, total))
    assert judge(trial_of("blocks"), evidence).finding == "undecided"


def test_a_canary_is_not_judged_on_the_state_that_the_live_version_left():
    evidence = BetweenNodes(washout_kpis=100)
    for period in range(150):
        for node in range(8):
            score = 0.0 if node < 4 and period < 100 else -1.0
            evidence.add(Sums(node < 4, str(node), 0, 1, score, abs(score)))
    assert (evidence.differences()[0].mean, evidence.treatment.count) == (0, 200)


def test_moments_agree_with_a_direct_calculation():
    values, weights = np.random.default_rng(0).uniform(1, 5, (2, 30))
    moments = Moments()
    moments.add(100.0, 3.0)
    for value, weight in zip(values, weights, strict=True):
        moments.add(value, weight)
    moments.add(100.0, 3.0, sign=-1)
    mean, size = np.average(values, weights=weights), weights.sum() ** 2 / (weights**2).sum()
    error = np.linalg.norm(weights * (values - mean)) / weights.sum() * math.sqrt(size / (size - 1))
    assert (moments.count, moments.mean, moments.error) == (30, pytest.approx(mean), pytest.approx(error))
