"""What the shipped `aoi` and `d3qn` promise, in the world."""

from functools import cache

import numpy as np
import pytest

from simulator.aoi import WORLD, baseline
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.batch import ErrorBudget, Reports
from xapp.problems.aoi.scenario import Node, Scenario

FAIR_W = {(400, 1000): 0.98, (800, 1400): 3.39, (1400, 2000): 11.1}


@cache
def shipped(name):
    return Policy(shipped_files()[name].read_bytes())


def cell(distances_m, prbs=6, **keys):
    nodes = (
        Node(**{"reliability": (0.99, 0.95)[index % 2], "distance_m": each} | keys)
        for index, each in enumerate(distances_m)
    )
    return Scenario(prbs=prbs, nodes=tuple(nodes))


def play(name, scenario, count=200, steps=1000):
    """Mean power, the bound, and by how much the worst slice misses its reliability."""
    world = WORLD(scenario, count, np.random.default_rng(77))
    world.reset()
    outcomes = [world.step(shipped(name).decide(world.reports())) for _ in range(steps)]
    params = world.reports().params
    missed = params.reliability - np.mean([outcome.fresh for outcome in outcomes], axis=(0, 1))
    power_w = np.mean([outcome.details["power_w"] for outcome in outcomes])
    return power_w, outcomes[0].details["bound_w"].mean(), max(missed[nodes].mean() for nodes in params.slices.values())


@pytest.mark.parametrize("distances_m", FAIR_W)
def test_d3qn_spends_under_half_of_proportional_fair(distances_m):
    power_w, _, missed = play("d3qn", cell(distances_m), count=50)
    assert power_w < FAIR_W[distances_m] / 2
    assert missed < 0.003


@pytest.mark.parametrize(
    ("scenario", "count"),
    [
        *((cell(distances_m), 200) for distances_m in FAIR_W),
        (cell(np.linspace(200, 1900, 16), prbs=32), 30),
        (cell([900], prbs=100, rate_bps=2e7, max_age=6, arrival=0.9), 100),
        (cell([500, 700], prbs=12, rate_bps=3e5, max_age=20, arrival=0.3, reliability=0.9), 300),
    ],
)
def test_aoi_is_near_the_bound_at_the_reliability_asked(scenario, count):
    power_w, bound_w, missed = play("aoi", scenario, count)
    assert 0.97 < power_w / bound_w < 1.1
    assert missed < 0.003


def test_reordering_the_nodes_reorders_the_decision():
    world = WORLD(cell([800] * 12, prbs=16, reliability=0.97), 100, np.random.default_rng(0))
    world.reset()
    reports, order = world.reports(), np.random.default_rng(1).permutation(12)
    columns = (reports.source_age, reports.node_age, reports.rate_bps, reports.mean_gain, reports.gain)
    before = shipped("aoi").decide(reports)
    budget = ErrorBudget(*(each[:, order] for each in reports.budget))
    reordered = Reports(reports.scenario, reports.params, *(each[:, order] for each in columns), budget=budget)
    after = shipped("aoi").decide(reordered)
    np.testing.assert_allclose(after.power_w, before.power_w)
    assert (order[after.owner] == before.owner)[before.power_w > 0].all()


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("d3qn", {"max_age": 5}, "max_age[0] is 5"),
        ("d3qn", {"rate_bps": 4e6}, "rate_mbps[0] is 4"),
        ("aoi", {"max_age": 500}, "max_age is 500"),
        ("aoi", {"arrival": 0.01}, "arrival is 0.01"),
        ("aoi", {"reliability": 0.2}, "reliability is 0.2"),
    ],
)
def test_what_a_policy_was_not_trained_for_is_named(name, changes, reason):
    policy, scenario = shipped(name), cell([800, 900], **changes)
    states = policy.codec.encode(PROBLEM.stack([PROBLEM.example(scenario)]))
    assert reason in (policy.out_of_range_reason(scenario, (2, 6)) or policy.bounds((2, 6)).violations(states)[0][1])


def test_a_simulated_node_with_nothing_to_send_is_within_what_aoi_takes():
    world = WORLD(Scenario(nodes=(Node(), Node(rate_bps=0))), 3, np.random.default_rng(0))
    world.reset()
    assert not shipped("aoi").bounds((2, 6)).violations(shipped("aoi").codec.encode(world.reports()))


def test_the_baseline_gives_each_node_its_own_prbs():
    report = {"source_age": [0, 0], "node_age": [1, 1], "rate_bps": [2e6, 1e6], "gain": [[1e-14] * 6] * 2}
    assert baseline.proportional_fair(report)["prb_owner"] == [0, 0, 0, 0, 1, 1]
