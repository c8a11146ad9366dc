import json

import msgspec
import numpy as np
import pytest

from xapp.client import Request
from xapp.errors import BadInput
from xapp.parsing import Reader
from xapp.problems.aoi import PROBLEM, radio
from xapp.problems.aoi.messages import AoiDecision, AoiReport
from xapp.problems.aoi.rule import proportional_fair
from xapp.problems.aoi.scenario import MAX_NODES, MAX_PRBS, Node, Scenario

REPORT = {
    "source_age": [0, 2],
    "node_age": [8, 4],
    "rate_bps": [2e6, 2e6],
    "mean_gain": [1.2e-14, 1.7e-15],
    "gain": [[2.1e-14, 4e-15, 3.3e-14, 9e-15, 1e-15, 1.6e-14], [1e-15, 3e-15, 2e-16, 4e-15, 1.2e-15, 8e-16]],
}
PAPER, BIDS, PACED = PROBLEM.codecs.values()
BUDGET = {"stale_budget": [100, 500], "slots_left": [10_000, 10_000]}


def read(**changes):
    return Reader(AoiReport, "report")(json.dumps(REPORT | changes).encode())


def decide(method=PROBLEM.rule, **changes):
    reports = PROBLEM.stack([read(**changes)])
    decisions = method(reports)
    assert PROBLEM.feasible(decisions, reports).all()
    return PROBLEM.write_decisions(decisions, reports)[0]


def wild_reports(rng, nodes, prbs, count=12):
    """Valid reports, with every field now and then at an extreme."""

    def draw(usual, *extremes):
        return np.where(rng.random(usual.shape) < rng.choice([0, 0.3]), rng.choice(extremes, usual.shape), usual)

    scenario = Scenario(max_power_dbm=rng.choice([46.0, 46, 20, -50, 100]).item(), prb_hz=10 ** rng.uniform(3, 9))
    max_age = draw(rng.integers(2, 20, nodes), 1, 10**6).tolist()
    means = draw(10 ** rng.uniform(-17, -11, (count, nodes)), 0, 1e6)
    return PROBLEM.stack([
        AoiReport(
            draw(rng.integers(3, size=nodes), 0, 10**12).tolist(),
            draw(rng.integers(25, size=nodes), 0, 10**12).tolist(),
            draw(rng.uniform(0, 4 * scenario.prb_hz, nodes), 0, 1e-300, 1e13).tolist(),
            draw(rng.exponential(1, (nodes, prbs)) * mean[:, None], 0, 5e-324, 1e-14, 1e6).clip(max=1e6).tolist(),
            mean.tolist() if rng.random() < 0.8 else None,
            max_age,
            scenario=scenario,
            stale_budget=draw(rng.uniform(-5, 50, nodes), 0, -1e12, 1e12).tolist() if budgeted else None,
            slots_left=draw(rng.integers(1, 1000, nodes), 1, 10**12).tolist() if budgeted else None,
        )
        for mean, budgeted in zip(means, rng.random(count) < rng.choice([0, 0.7]), strict=True)
    ])  # fmt: skip


def carried_share(decisions, reports):
    """Of each node's rate."""
    held = decisions.owner[:, None] == np.arange(reports.gain.shape[1])[:, None]
    nats = radio.carried_nats(held * decisions.power_w[:, None], radio.floor_w(reports.gain, reports.params.noise_w))
    return nats.sum(axis=2) / np.maximum(reports.rate_bps * reports.params.nats_per_bps, 1e-30)


def test_the_rule_sends_to_the_node_that_is_due_by_water_filling():
    decision = decide()
    assert decision.prb_owner == [0, None, 0, None, None, 0]
    assert decision.power_w == pytest.approx([0.094, 0, 0.163, 0, 0, 0.035], abs=5e-4)


def test_the_rule_takes_every_chance_for_a_node_that_is_hard_to_reach():
    assert set(decide(node_age=[3, 3]).prb_owner) == {None}
    assert set(decide(node_age=[3, 3], scenario={"max_power_dbm": 37}).prb_owner) == {None, 1}


def test_a_node_with_nothing_newer_is_not_sent_to():
    assert set(decide(source_age=[8, 9], node_age=[8, 8]).prb_owner) == {None}
    assert set(decide(proportional_fair, source_age=[8, 2]).prb_owner) == {None, 1}


def test_nodes_that_want_the_same_prbs_are_all_served():
    reports = PROBLEM.stack([read(node_age=[9, 9], gain=[REPORT["gain"][0]] * 2)])
    np.testing.assert_allclose(carried_share(PROBLEM.rule(reports), reports), 1, rtol=1e-6)


def test_under_a_tight_cap_the_node_nearest_its_limit_goes_first():
    twins = {"gain": [REPORT["gain"][0]] * 2, "scenario": {"max_power_dbm": 26}}
    assert set(decide(node_age=[6, 9], **twins).prb_owner) == {None, 1}
    assert set(decide(node_age=[9, 6], **twins).prb_owner) == {None, 0}


@pytest.mark.parametrize("hopeless", [{"gain": [[0] * 6, REPORT["gain"][1]]}, {"rate_bps": [1e13, 2e6]}])
def test_a_node_that_no_power_can_reach_leaves_the_rest_served(hopeless):
    assert set(decide(node_age=[9, 9], **hopeless).prb_owner) == {None, 1}


def test_an_empty_cell_gets_idle_prbs():
    assert decide(**{field: [] for field in REPORT}) == AoiDecision([None] * 6, [0.0] * 6)


@pytest.mark.parametrize("size", [(1, 1), (2, 6), (3, 2), (5, 6), (16, 32), (32, 3), (MAX_NODES, MAX_PRBS)])
def test_every_decision_is_feasible_and_wastes_no_power(size):
    rng = np.random.default_rng(size)
    for _ in range(2 if size[0] == MAX_NODES else 25):
        reports = wild_reports(rng, *size)
        bids = rng.uniform(-8, 1, (len(reports.gain), size[0], 1)).astype(np.float32)
        assert np.isfinite([BIDS.encode(reports), PACED.encode(reports)]).all()
        assert 0 <= PACED.encode(reports)[..., -1].min() <= PACED.encode(reports)[..., -1].max() <= 1
        every = [PROBLEM.rule(reports), proportional_fair(reports), BIDS.decode(bids, reports)]
        if size[0] ** size[1] < 20_000:
            index = rng.integers(PAPER.choices(size), size=(len(bids), 1)).astype(np.float32)
            every.append(PAPER.decode(index, reports))
        for decisions in every:
            assert PROBLEM.feasible(decisions, reports).all()
            share = carried_share(decisions, reports)[reports.rate_bps > 1]
            assert (np.isclose(share, 1, rtol=1e-5) | (share == 0)).all()
            again = PROBLEM.read_decisions(PROBLEM.write_decisions(decisions, reports), reports)
            assert not PROBLEM.difference(again, decisions, reports).any()


def test_a_batch_decides_as_its_reports_do_alone():
    reports = wild_reports(np.random.default_rng(3), 6, 8, count=60)
    alone = [PROBLEM.rule(PROBLEM.stack([report])).power_w[0] for report in PROBLEM.unstack(reports)]
    np.testing.assert_allclose(PROBLEM.rule(reports).power_w, alone)


@pytest.mark.parametrize(("codec", "action"), [(PAPER, [np.nan]), (PAPER, [64]), (BIDS, [[np.nan], [0]])])
def test_an_action_that_means_nothing_is_refused(codec, action):
    reports = PROBLEM.stack([read()])
    assert not PROBLEM.feasible(codec.decode(np.array([action], np.float32), reports), reports).any()


def test_the_papers_state_is_ages_rates_and_gains():
    states = PAPER.encode(PROBLEM.stack([read()]))
    np.testing.assert_allclose(states[0], [0, 2, 8, 4, 2, 2, *np.ravel(REPORT["gain"])], rtol=1e-6)
    assert PAPER.size_of(18, Scenario()) == (2, 6)
    np.testing.assert_array_equal(PAPER.encode(PAPER.read(states, Scenario(), (2, 6))), states)


def test_the_papers_actions_are_refused_where_they_are_too_many():
    with pytest.raises(BadInput, match='"bids"'):
        PAPER.choices((16, 32))


def test_a_node_cannot_wait_for_ever_nor_gamble_without_its_mean_gain():
    def waiting(reports):
        return BIDS.decode(np.full((1, 2, 1), -60, np.float32), reports)

    assert set(decide(waiting, node_age=[13, 22], **BUDGET).prb_owner) == {None, 1}
    assert set(decide(waiting, node_age=[9, 8], mean_gain=None, **BUDGET).prb_owner) == {None, 0}


@pytest.mark.parametrize(
    ("stale_budget", "deadline_age"), [(None, 9), (0, 9), (1.9, 9), (2, 11), (3, 12), (-2, 7), (-50, 5)]
)
def test_a_node_is_let_go_stale_only_while_its_budget_has_a_slot_to_keep(stale_budget, deadline_age):
    budget = {} if stale_budget is None else {"stale_budget": [stale_budget] * 2, "slots_left": [20] * 2}
    reports = PROBLEM.stack([read(node_age=[age, 1], source_age=[0, 1], **budget) for age in range(1, 20)])
    sent = BIDS.decode(np.full((19, 2, 1), -60, np.float32), reports).power_w.any(axis=1)
    assert sent.tolist() == [age >= deadline_age for age in range(1, 20)]


def test_on_one_prb_the_node_with_no_budget_goes_before_a_cheaper_one_with_some():
    report = read(node_age=[9, 9], gain=[[1e-13], [1e-14]], stale_budget=[9, 0], slots_left=[100, 100])
    assert BIDS.decode(np.zeros((1, 2, 1), np.float32), PROBLEM.stack([report])).owner.tolist() == [[1]]


def test_the_planned_stale_share_spends_the_budget_evenly():
    budgets = [{}, *({"stale_budget": [0, each], "slots_left": [1000] * 2} for each in (-3, 20.5, 900))]
    states = PACED.encode(PROBLEM.stack([read(**each) for each in budgets]))
    assert states[:, 1, -1] == pytest.approx([0, 0, 0.02, 0.1], rel=1e-4)


def test_a_mean_gain_that_the_gains_rule_out_gives_way_to_theirs():
    believed, ruled_out, absent = (read(mean_gain=mean) for mean in ([5e-14, 5e-15], [1e-12, 1e-13], None))
    snr = PACED.encode(PROBLEM.stack([believed, ruled_out, absent]))[..., 3]
    np.testing.assert_allclose(snr[0], [500, 50], rtol=1e-5)
    np.testing.assert_array_equal(snr[1], snr[2])


def test_the_state_of_bids_is_as_stored_policies_know_it():
    rows = [[0, 8, 2, 1e4, 10, 0.99, 0.6, 6, 0.01], [2, 4, 2, 1e3, 10, 0.95, 0.6, 6, 0.05]]
    states = BIDS.encode(PROBLEM.stack([read(mean_gain=[1e-12, 1e-13], stale_budget=[0, 3], slots_left=[500] * 2)]))
    np.testing.assert_allclose(states[0], rows, rtol=1e-5)


def test_a_crowded_band_plans_for_fewer_stale_slots():
    def allowance(nodes, prbs):
        report = PROBLEM.example(Scenario(prbs=prbs, nodes=(Node(),) * nodes))
        return BIDS.encode(PROBLEM.stack([report]))[0, 0, -1]

    assert [allowance(1, 1), allowance(16, 32)] == pytest.approx([0.01, 0.01])
    assert allowance(4, 1) == pytest.approx(0.01 / (1 + 3 * (1 - np.exp(-0.36))))


def test_a_reports_own_targets_become_conditions():
    assert read(max_age=[10, 10], reliability=[0.99, 0.95]).scenario == Scenario()
    operating_point = PROBLEM.operating_point(read(max_age=[10, 4], arrival=[0.2, 0.6]).scenario)
    assert (operating_point["max_age[1]"], operating_point["arrival[0]"], operating_point["reliability[1]"]) == (
        4,
        0.2,
        0.95,
    )


def test_reports_survive_a_batch_and_the_wire():
    reports = [read(), read(mean_gain=None), read(node_age=[8.5, 4]), read(**BUDGET)]
    assert PROBLEM.unstack(PROBLEM.stack(reports)) == reports
    example = PROBLEM.example(Scenario(prbs=9, nodes=(Node(max_age=1),) * 3))
    assert Reader(AoiReport)(msgspec.json.encode(example)) == example


def test_nodes_with_one_promise_are_one_slice():
    report = PROBLEM.example(Scenario(nodes=(Node(), Node(max_age=20), Node())))
    slices = PROBLEM.slice_summary(AoiDecision([0, 2, 1, None, None, 2], [1.0] * 6), report)
    assert slices == {"slice1": (4e6, 0.5, 0.99, None), "slice2": (2e6, 1 / 6, 0.99, None)}


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"node_age": [8]}, "node_age has 1 items"),
        ({"arrival": [0.5] * 3}, "arrival has 3 items"),
        ({"stale_budget": [1, 1]}, "stale_budget and slots_left go together"),
        (BUDGET | {"stale_budget": [1]}, "stale_budget has 1 items"),
        (BUDGET | {"slots_left": [5, 0]}, r"slots_left\[1\]"),
        ({"source_age": [0, -1]}, r"source_age\[1\]"),
        ({"reliability": [0.9, 1.1]}, r"reliability\[1\]"),
        ({"max_age": [0, 10]}, r"max_age\[0\]"),
        ({"gain": [[1e-14] * 6, [1e-14] * 5]}, r"gain\[1\] has 5 items"),
        ({"gain": [[1e-14] * 6, [1e-14] * 5 + [-1]]}, r"gain\[1\]\[5\]"),
        ({"gain": [[], []]}, r"gain\[0\]"),
        ({"gain": [[0] * (MAX_PRBS + 1)] * 2}, r"gain\[0\].*275"),
        ({"source_age": [0] * (MAX_NODES + 1)}, "source_age.*64"),
        ({"rate_bps": [2e6, float("nan")]}, r"rate_bps\[1\]"),
        ({"scenario": {"prbs": 4}}, r"gain\[0\] has 6 items, but the scenario has 4"),
        ({"scenario": {"nodes": [{}]}}, "the scenario has 1 nodes"),
        ({"scenario": {"nodes": [{}, {"max_ages": 3}]}}, 'Did you mean "max_age"'),
    ],
)
def test_a_bad_report_is_refused_by_name(changes, named):
    with pytest.raises(BadInput, match=named):
        read(**changes)


def test_decisions_from_elsewhere_are_checked():
    reports = PROBLEM.stack([read()])
    for owner, power_w in (([0] * 6, [7.0] * 6), ([None] * 6, [1.0] * 6), ([0] * 6, [-1.0] * 6)):
        assert not PROBLEM.feasible(PROBLEM.read_decisions([AoiDecision(owner, power_w)], reports), reports).any()
    for owner in ([2] * 6, [0] * 5):
        with pytest.raises(BadInput, match="prb_owner"):
            PROBLEM.read_decisions([AoiDecision(owner, [0.0] * 6)], reports)


@pytest.mark.parametrize(
    "body",
    [
        {"policy": "aoi", "report": REPORT},
        {"policy": "d3qn", "report": REPORT},
        {"policy": "d3qn", "state": [0, 2, 8, 4, 2, 2, *REPORT["gain"][0], *REPORT["gain"][1]]},
    ],
)
def test_the_shipped_policies_answer_the_documented_report(xapp, body):
    answer = xapp.http.post("/decide", json=body).json()
    assert (answer["source"], answer["decision"]["prb_owner"]) == ("policy", [0, None, 0, None, None, 0])


def test_a_node_with_nothing_to_send_gets_nothing_and_the_policy_decides_for_the_rest(xapp):
    rates_bps = ([2e6, 2e6], [2e6, 0], [0, 0])
    reports = [REPORT | {"node_age": [8, 30], "rate_bps": each} for each in rates_bps]
    answers = xapp.client.decide_batch([Request("aoi", report=each) for each in reports])
    assert [answer.source for answer in answers] == ["policy"] * 3
    both, one, none = (answer.decision for answer in answers)
    assert 1 in both["prb_owner"]
    assert one == xapp.client.decide(policy="aoi", report=REPORT).decision
    assert none == {"prb_owner": [None] * 6, "power_w": [0] * 6}


@pytest.mark.parametrize("policy", ["aoi", "d3qn"])
def test_the_service_gives_any_valid_report_a_feasible_decision(xapp, policy):
    rng = np.random.default_rng(5)
    empty = PROBLEM.stack([read(**{field: [] for field in REPORT})])
    for reports in (empty, *(wild_reports(rng, *size) for size in [(1, 1), (2, 6), (9, 4), (33, 12)] * 6)):
        answers = xapp.client.decide_batch([Request(policy, report=each) for each in PROBLEM.unstack(reports)])
        decisions = [msgspec.convert(answer.decision, AoiDecision) for answer in answers]
        assert PROBLEM.feasible(PROBLEM.read_decisions(decisions, reports), reports).all()
        assert not any("model" in (answer.reason or "") for answer in answers)
