import math
from datetime import UTC, datetime

import numpy as np
import pytest

from simulator.backhaul import WORLD
from simulator.nodes import Nodes
from tests.support.policy_files import constant_policy
from tests.support.processes import eventually
from tests.support.variants import blended
from xapp.client import Request
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul.scenario import Scenario
from xapp.service.rollout.evidence import Evidence, Sums
from xapp.service.rollout.verdict import judge
from xapp.service.store.policy_state import Trial

LIVE = shipped_files()["rapo-td3"].read_bytes()
EQUAL, WORSE = blended(LIVE, 0), blended(LIVE, 0.6)
INFEASIBLE = constant_policy("backhaul", [1, -0.5, 0.5, *[0.25] * 12])


def nodes(xapp, name, count, **keys):
    return Nodes(WORLD(Scenario(**keys), count, np.random.default_rng(0)), xapp.client, name, "mso")


def run_until(loop, xapp, condition):
    def step():
        for _ in range(20):
            loop.period()
        return condition(policy := xapp.client.policy(loop.policy)) and policy

    return eventually(step)


def test_a_shadow_decides_nothing_and_shows_how_it_differs_and_fails(xapp):
    live = xapp.client.push("shadowed", constant_policy("backhaul", [0.5, 0.5, 0, *[0.25] * 12]))["version"]
    xapp.client.push("shadowed", constant_policy("backhaul", [0.8, 0.2, 0, *[0.25] * 12]), "shadow")
    loop = nodes(xapp, "shadowed", 3)
    tally = run_until(loop, xapp, lambda policy: policy["shadow"]["reports"])["shadow"]
    assert (tally["failures"], tally["mean_difference"]) == (0, pytest.approx(0.3))
    xapp.client.push("shadowed", INFEASIBLE, "shadow")
    tally = run_until(loop, xapp, lambda policy: policy["shadow"]["reports"])["shadow"]
    assert tally["failures"] == tally["reports"]
    assert {answer.version for answer in loop.period().answers} == {live}
    assert xapp.metric("xapp_shadow_failures_total", policy="shadowed") >= tally["failures"]


def test_a_canary_takes_a_steady_share_of_many_nodes(xapp):
    xapp.client.push("many-nodes", LIVE)
    canary = xapp.client.push("many-nodes", EQUAL, "canary", 25)["version"]
    state = xapp.client.policy("many-nodes")["example_state"]

    def chosen(seq):
        answers = xapp.client.decide_batch([Request("many-nodes", f"n{n}", seq, state) for n in range(1000)])
        return {answer.node for answer in answers if answer.version == canary}

    assert 200 < len(chosen(1)) < 300
    assert chosen(1) == chosen(5000)
    assert xapp.client.policy("many-nodes")["guard"]["verdict"] == "undecided"


def test_a_canary_alternates_in_blocks_at_a_lone_node_even_with_no_kpis(xapp):
    xapp.client.push("one-node", LIVE)
    canary = xapp.client.push("one-node", EQUAL, "canary", 25)["version"]
    state = xapp.client.policy("one-node")["example_state"]
    requests = [Request("one-node", "only", seq, state) for seq in range(1000)]
    eventually(
        lambda: xapp.client.decide_batch(requests) and xapp.client.policy("one-node")["guard"]["split"] == "blocks"
    )
    blocks = np.reshape([answer.version == canary for answer in xapp.client.decide_batch(requests)], (100, 10))
    assert (blocks == blocks[:, :1]).all()
    assert 22 <= blocks[:, 0].sum() <= 28


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("stage", ["canary", "live"])
@pytest.mark.parametrize(
    ("file", "why"), [(WORSE, "clearly worse"), (INFEASIBLE, "keeps falling back")], ids=["worse", "infeasible"]
)
def test_the_guard_rolls_back_a_bad_version_and_says_why(xapp, count, stage, file, why):
    name = f"guarded-{count}-{stage}-{len(file)}"
    live = xapp.client.push(name, LIVE)["version"]
    bad = xapp.client.push(name, file, stage)["version"]
    policy = run_until(nodes(xapp, name, count), xapp, lambda policy: policy["last_change"]["action"] == "rollback")
    assert (policy["live"], policy["candidate"]) == (live, None)
    assert (policy["last_change"]["by"], policy["last_change"]["version"]) == ("guard", bad)
    assert why in policy["last_change"]["reason"]


def test_a_rise_in_load_after_a_push_rolls_nothing_back(xapp):
    xapp.client.push("loaded", LIVE)
    calm = nodes(xapp, "loaded", 50)
    for _ in range(40):
        calm.period()
    new = xapp.client.push("loaded", EQUAL)["version"]
    surge = nodes(xapp, "loaded", 50, urllc_demand_bps=2e6, burst_per_hour=0)
    run_until(surge, xapp, lambda policy: policy["guard"] is None or policy["guard"]["split"] == "blocks")
    policy = run_until(surge, xapp, lambda policy: policy["guard"] is None)
    assert (policy["live"], policy["last_change"]["action"]) == (new, "keep")


def test_a_guard_that_cannot_store_its_rollback_says_so_once_and_acts_when_it_can(start_xapp):
    xapp = start_xapp()
    xapp.client.push("rapo-td3", INFEASIBLE, "canary", 50)
    records = (xapp.data_dir / "records").rename(xapp.data_dir / "away")
    loop = nodes(xapp, "rapo-td3", 30)
    for _ in range(2):
        run_until(loop, xapp, lambda _: "the guard cannot act" in xapp.log())
    records.rename(xapp.data_dir / "records")
    run_until(loop, xapp, lambda policy: policy["candidate"] is None)
    assert xapp.log().count("the guard cannot act") == 1


def test_with_the_guard_off_a_verdict_is_shown_and_nothing_is_done(start_xapp):
    xapp = start_xapp("--no-guard")
    xapp.client.push("rapo-td3", WORSE, "canary", 50)
    loop = nodes(xapp, "rapo-td3", 20)
    run_until(loop, xapp, lambda policy: policy["guard"]["verdict"] == "worse")
    for _ in range(300):
        loop.period()
    assert xapp.client.policy("rapo-td3")["candidate"]


def looks(split, seed, loss, blocks):
    """The verdict after each block, for unlike nodes under a cycling load with skewed noise and no rule scores."""
    rng, evidence = np.random.default_rng(seed), Evidence(split)
    trial = Trial("id", "a" * 12, "b" * 12, split, 25, datetime.now(UTC))
    levels = rng.normal(2.7, 0.15, 16 if split == "nodes" else 3)
    for block in range(blocks):
        for node, level in enumerate(levels):
            tried = node < 4 if split == "nodes" else rng.random() < 0.25
            total = 10 * (level + 0.05 * math.sin(block / 30) - loss * tried) - rng.poisson(3) / 4
            evidence.add(Sums(tried, str(node), block, 10, total, total, 0))
        yield judge(trial, evidence).finding


@pytest.mark.parametrize("split", ["nodes", "blocks"])
def test_looking_again_and_again_seldom_condemns_an_equal_version(split):
    assert sum("worse" in looks(split, seed, 0, 150) for seed in range(40)) <= 1


def test_blocks_find_a_loss_that_the_nodes_own_differences_would_hide():
    assert all("worse" in looks("blocks", seed, 0.1, 150) for seed in range(20))
