import time
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.support.variants import altered, blended
from simulator.backhaul import WORLD
from simulator.nodes import Nodes
from simulator.world import get_world
from tests.support.policy_files import constant_policy
from tests.support.processes import eventually
from xapp.client import Kpi, Request
from xapp.errors import Conflict
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul.scenario import Scenario
from xapp.service.engine import Engine
from xapp.service.rollout.guard import SILENCE_S, Guard
from xapp.service.store import policy_state as states
from xapp.service.store.policy_state import Candidate, PolicyState

LIVE = shipped_files()["rapo-td3"].read_bytes()
EQUAL, WORSE = blended(LIVE, 0), blended(LIVE, 0.6)
AOI = shipped_files()["aoi"].read_bytes()
LAZY = altered(AOI, 1, -2)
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
    policy = run_until(surge, xapp, lambda policy: policy["live"] != new or policy["guard"]["verdict"] != "undecided")
    assert (policy["live"], policy["guard"]["verdict"]) == (new, "not worse")


def aoi_nodes(xapp, name, count):
    world = get_world("aoi")
    return Nodes(world(world.problem.scenario_type(), count, np.random.default_rng(0)), xapp.client, name, "bs")


def test_a_version_that_keeps_aoi_nodes_fresh_stays_over_one_that_lets_them_age(xapp):
    xapp.client.push("fresher", LAZY)
    good = xapp.client.push("fresher", AOI)["version"]
    policy = run_until(aoi_nodes(xapp, "fresher", 20), xapp, lambda policy: policy["guard"] is None)
    assert (policy["live"], policy["last_change"]["action"]) == (good, "keep")
    assert "clearly better" in policy["last_change"]["reason"]


def test_a_canary_that_lets_a_few_aoi_nodes_age_is_rolled_back(xapp):
    xapp.client.push("lazier", AOI)
    xapp.client.push("lazier", LAZY, "canary", 50)
    loop = aoi_nodes(xapp, "lazier", 5)
    policy = run_until(loop, xapp, lambda policy: not policy["guard"] or policy["guard"]["verdict"] == "not worse")
    assert policy["candidate"] is None
    assert "clearly worse" in policy["last_change"]["reason"]


def send_scores(xapp, name, scores, seqs, nodes=10):
    """Each node gets the score and the rule's score of the version that answers it, in one call for each period."""
    state = xapp.client.policy(name)["example_state"]
    for seq in seqs:
        answers = xapp.client.decide_batch([Request(name, f"n{node}", seq, state) for node in range(nodes)])
        about = [{"policy": name, "version": answer.version, "node": answer.node, "seq": seq} for answer in answers]
        xapp.client.send_kpis([Kpi(**fields, **scores[fields["version"]]) for fields in about])


def until_settled(xapp, name, scores, stride=1):
    seqs = iter(range(0, 10**9, stride))

    def step():
        send_scores(xapp, name, scores, [next(seqs)])
        return (policy := xapp.client.policy(name))["guard"] is None and policy

    return eventually(step)


def test_a_rule_score_that_falls_with_the_version_does_not_save_it(xapp):
    good, bad = (xapp.client.push("harmful", file)["version"] for file in (LIVE, EQUAL))
    scores = {good: {"score": 1.0, "rule_score": 0.9}, bad: {"score": 0.8, "rule_score": 0.1}}
    assert until_settled(xapp, "harmful", scores, 5)["live"] == good


def test_with_nothing_to_compare_the_guard_says_so_and_then_finds_out(start_xapp):
    xapp = start_xapp()
    good, bad = (xapp.client.push("restarted", file)["version"] for file in (LIVE, EQUAL))
    xapp.restart()
    guard = xapp.client.policy("restarted")["guard"]
    assert (guard["verdict"], guard["split"]) == ("undecided", "none")
    assert "too few KPIs to know" in guard["reason"]
    assert until_settled(xapp, "restarted", {good: {"score": 1.0}, bad: {"score": 0.76}}, 5)["live"] == good


def test_one_kpi_for_each_block_counts_through_redis_at_a_replica_that_did_not_take_the_push(start_xapp, redis_server):
    pushed_to, used = (start_xapp("--redis", redis_server.url) for _ in range(2))
    good, bad = (pushed_to.client.push("sparse", file)["version"] for file in (LIVE, EQUAL))
    eventually(lambda: used.http.get("/policies/sparse").json().get("live") == bad)
    assert "too few KPIs to know" in pushed_to.client.policy("sparse")["guard"]["reason"]
    assert until_settled(used, "sparse", {good: {"score": 1.0}, bad: {"score": 0.76}}, 10)["live"] == good
    pushed_to.client.push("sparse", EQUAL, "canary", 50)
    eventually(lambda: used.client.policy("sparse")["candidate"])
    policy = until_settled(used, "sparse", {good: {"score": 1.0}, bad: {"score": 1.0, "source": "fallback"}}, 10)
    assert "keeps falling back: 100% of its decisions against 0%" in policy["last_change"]["reason"]
    assert "Traceback" not in used.log() + pushed_to.log()


@pytest.mark.parametrize("meanwhile", ["canary dropped", "canary promoted", "another push"])
def test_no_later_change_lets_a_live_version_off_its_trial(xapp, meanwhile):
    name = meanwhile.replace(" ", "-")
    good, bad = (xapp.client.push(name, file)["version"] for file in (LIVE, EQUAL))
    as_bad = xapp.client.push(name, WORSE, "live" if meanwhile == "another push" else "canary")["version"]
    if meanwhile != "another push":
        (xapp.client.rollback if meanwhile == "canary dropped" else xapp.client.promote)(name)
    scores = {good: {"score": 1.0}, bad: {"score": 0.7}, as_bad: {"score": 0.8}}
    assert until_settled(xapp, name, scores, 5)["live"] == good


def test_a_canary_that_was_cleared_goes_live_with_no_second_trial(xapp):
    old = xapp.client.push("cleared", LIVE)["version"]
    new = xapp.client.push("cleared", EQUAL, "canary", 50)["version"]
    send_scores(xapp, "cleared", {old: {"score": 1.0}, new: {"score": 1.2}}, range(25), 40)
    eventually(lambda: xapp.client.policy("cleared")["guard"]["verdict"] == "not worse")
    assert xapp.client.promote("cleared")["guard"] is None


def test_a_live_version_takes_all_the_traffic_again_once_kpis_have_stopped(monkeypatch):
    state = states.make_live(PolicyState("backhaul", "a" * 12), "b" * 12, "push", "operator")
    sharing = states.share_traffic(state, state.trial, True)
    guard = Guard(None, Engine(None), None, acts=True)
    assert guard._outcome(sharing, sharing.trial) is None
    monkeypatch.setattr("xapp.service.rollout.guard.monotonic", lambda: time.monotonic() + SILENCE_S)
    alone = guard._outcome(sharing, sharing.trial).trial
    assert (alone.split, alone.percent, alone.id) == ("none", 100, state.trial.id)


@given(st.lists(st.tuples(st.sampled_from(["live", "shadow", "canary", "promote", "rollback"]), st.integers(0, 4))))
def test_a_version_that_never_passed_is_always_on_trial_or_queued_for_one(changes):
    first = "f" * 12
    state = PolicyState("backhaul", first)
    for change, number in changes:
        version = str(number) * 12
        with suppress(Conflict):
            if change == "live":
                state = states.make_live(state, version, "push", "operator") or state
            elif change == "promote":
                state = states.promote(state, None, None) or state
            elif change == "rollback":
                state = states.roll_back(state, None) or state
            else:
                candidate = Candidate(version, change, 20 if change == "canary" else None)
                state = states.stage_candidate(state, candidate) or state
        assert state.live == first or (first in state.controls and state.trial)
        assert set(state.controls) <= set(state.previous)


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
