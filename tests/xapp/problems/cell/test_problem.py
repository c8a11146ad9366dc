import copy
import json
import math
from functools import cache

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.policy_files import linear_policy
from xapp.errors import BadInput
from xapp.parsing import Reader, convert
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.cell import PROBLEM, rrc
from xapp.problems.cell.messages import CellReport
from xapp.problems.cell.scenario import Scenario

REPORT = {
    "ues": [24, 23, 23],
    "dl_symbols": 14,
    "sul_threshold_dbm": -110,
    "sul_load": 0.8,
    "dl": {
        "prbs": [63, 124, 63],
        "load": [0.6, 0.6, 0.6],
        "satisfaction": [1, 1, 1],
        "throughput_bps": [2.5e7, 4.8e7, 2.4e7],
        "weight": [0.13, 0.35, 0.13],
    },
    "ul": {
        "prbs": [63, 63, 124],
        "load": [0.9, 0.8, 1],
        "satisfaction": [1, 1, 0.93],
        "throughput_bps": [2.5e7, 2.4e7, 4.4e7],
        "weight": [0.13, 0.13, 0.13],
    },
}
DUPLEXES = [{}, {"deployable_patterns": True}, {"duplex": "tdd", "dl_symbols": 55}, {"duplex": "fdd"}]


def changed(changes):
    """REPORT with each dotted path set, or left out for None."""
    report = copy.deepcopy(REPORT)
    for path, value in changes.items():
        *parents, key = path.split(".")
        holder = report[parents[0]] if parents else report
        holder[key] = value
        if value is None:
            del holder[key]
    return report


def read(report):
    return Reader(CellReport, "report")(json.dumps(report).encode())


@cache
def shipped(name):
    return Policy(shipped_files()[name].read_bytes())


@st.composite
def reports(draw, default_scenario=False):
    """Any valid report, as plain data."""
    count = 3 if default_scenario else draw(st.integers(1, 12))

    def each(values):
        return draw(st.lists(values, min_size=count, max_size=count))

    scenario = {}
    if not default_scenario:
        rates = st.sampled_from([0, 1e-9, 1e6, 3e6, 1e10])
        scenario = draw(st.sampled_from(DUPLEXES)) | {
            "prbs": draw(st.integers(count, 300)),
            "sul_prbs": draw(st.sampled_from([0, 1, 25])),
            "radius_m": draw(st.floats(70, 4500)),
            "prb_hz": draw(st.sampled_from([1e4, 360e3, 2e7])),
            "min_share": draw(st.floats(0, 1)),
            "slices": each(st.fixed_dictionaries({"dl_bps": rates, "ul_bps": rates})),
        }
    report = {"ues": each(st.integers(0, 60) | st.just(100_000)), "scenario": scenario}
    for direction in ("dl", "ul"):
        report[direction] = {
            "prbs": each(st.integers(0, scenario.get("prbs", 250) // count)),
            "load": each(st.floats(0, 1)),
            "satisfaction": each(st.floats(0, 1)),
            "throughput_bps": each(st.floats(0, 1e13)),
            "weight": each(st.floats(0, 1e6)) if draw(st.booleans()) else None,
        }
    if "duplex" not in scenario:
        report["dl_symbols"] = draw(st.integers(0, 56))
    if scenario.get("sul_prbs", 25):
        report |= {"sul_load": draw(st.floats(0, 1)), "sul_threshold_dbm": draw(st.integers(-156, -30))}
    return report


def assert_feasible(decision, scenario):
    """The promises of the docs, checked on the wire's form and apart from `feasible`."""
    count = len(scenario.slices)
    floor = max(1, min(math.ceil(scenario.min_share * scenario.prbs - 1e-6), scenario.prbs // count))
    for prbs in decision["prbs"].values():
        assert [type(each) for each in prbs] == [int] * count
        assert sum(prbs) == scenario.prbs
        assert min(prbs) >= floor
    if scenario.duplex == "dynamic":
        assert decision["dl_symbols"] in (rrc.DEPLOYABLE_DL_SYMBOLS if scenario.deployable_patterns else range(12, 45))
    assert ("dl_symbols" in decision) == (scenario.duplex == "dynamic")
    assert ("sul_threshold_dbm" in decision) == bool(scenario.sul_prbs)
    if scenario.sul_prbs:
        assert 0 <= decision["rrc"]["rsrp-ThresholdSSB-SUL"] == decision["sul_threshold_dbm"] + 156 <= 126


def assert_valid(decisions, batch):
    assert PROBLEM.feasible(decisions, batch).all()
    written = PROBLEM.write_decisions(decisions, batch)
    assert_feasible(msgspec.to_builtins(written[0]), batch.params.scenario)
    assert (PROBLEM.read_decisions(written, batch) == decisions).all()


@settings(max_examples=150)
@given(reports(), st.integers(0, 2**32))
def test_the_rule_and_any_action_are_feasible_for_any_report(report, seed):
    report = read(report)
    batch, rng = PROBLEM.stack([report]), np.random.default_rng(seed)
    assert_valid(PROBLEM.rule(batch), batch)
    for codec in PROBLEM.codecs.values():
        assert np.isfinite(codec.encode(batch)).all()
        actions = rng.uniform(-0.3, 1.3, (1, *codec.action_shape(PROBLEM.size(report)))).clip(0, 1)
        assert_valid(codec.decode(actions.astype(np.float32), batch), batch)


@settings(max_examples=40)
@given(reports(default_scenario=True))
def test_the_papers_actor_is_feasible_for_any_report_trained_or_not(report):
    batch = PROBLEM.stack([read(report)])
    for policy in (shipped("qgjra"), Policy(linear_policy("cell"))):
        assert_valid(policy.decide(batch), batch)


@settings(max_examples=60)
@given(reports() | reports(default_scenario=True))
def test_the_service_answers_any_report_feasibly(xapp, report):
    for policy in ("cell", "qgjra"):
        answer = xapp.http.post("/decide", json={"policy": policy, "report": report}).json()
        assert_feasible(answer["decision"], read(report).scenario)


@pytest.mark.parametrize("policy", ["cell", "qgjra"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"dl.weight": None, "ul.weight": None},
        {"ues": [0, 23, 23], "dl.load": [0, 0.6, 0.6], "ul.load": [0, 0.8, 1]},
        {"ues": [0] * 3, "sul_load": 0, "ul.satisfaction": [1] * 3}
        | {f"{direction}.{key}": [0] * 3 for direction in ("dl", "ul") for key in ("load", "throughput_bps")},
    ],
    ids=["as documented", "no weights", "an empty slice", "an empty cell"],
)
def test_the_policy_itself_decides_ordinary_reports(xapp, policy, changes):
    answer = xapp.http.post("/decide", json={"policy": policy, "report": changed(changes)}).json()
    assert answer["source"] == "policy"
    assert_feasible(answer["decision"], Scenario())


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"dl.load": [0.5, 0.5]}, "dl.load has 2 items, but ues has 3"),
        ({"ul.weight": []}, "ul.weight has 0 items"),
        ({"ul.prbs": [100, 100, 100]}, "ul.prbs adds up to 300, but scenario.prbs is 250"),
        ({"dl.prbs": [63.5, 1, 1]}, "dl.prbs[0]"),
        ({"dl.load": [0.5, 1.2, 0.5]}, "dl.load[1]"),
        ({"ul.satisfaction": [-0.1, 1, 1]}, "ul.satisfaction[0]"),
        ({"ul.throughput_bps": [math.nan, 1, 1]}, "ul.throughput_bps[0]"),
        ({"sul_load": 2}, "sul_load"),
        ({"sul_load": None}, "sul_load and sul_threshold_dbm go together"),
        ({"ues": [-1, 2, 3]}, "ues[0]"),
        ({"dl_symbols": 57}, "dl_symbols"),
        ({"scenario": {"sul_prbs": 0}}, "scenario.sul_prbs is 0"),
        ({"scenario": {"duplex": "fdd"}}, 'scenario.duplex is "fdd"'),
        ({"scenario": {"prbs": 2}}, "each slice needs at least one PRB"),
        ({"scenario": {"slices": [{"dl_bsp": 1}]}}, 'Did you mean "dl_bps"?'),
        ({"scenario": {"slices": [{"name": "a"}, {"name": "a"}, {}]}}, "the same name"),
        ({"scenario": {"dl_symbols": 20}}, 'duplex is "dynamic"'),
        ({"scenario": {"duplex": "tdd", "dl_symbols": 27, "deployable_patterns": True}}, "allows only 23, 24"),
        ({"scenario": {"weights": [1, 2]}}, "weights needs 6 numbers"),
    ],
)
def test_a_bad_report_gets_an_error_that_names_the_field(changes, said):
    with pytest.raises(BadInput) as refusal:
        read(changed(changes))
    assert said in str(refusal.value)


def test_another_number_of_slices_is_told_to_send_them(xapp):
    two = {direction: {key: items[:2] for key, items in REPORT[direction].items()} for direction in ("dl", "ul")}
    report = REPORT | two | {"ues": [24, 23]}
    reply = xapp.http.post("/decide", json={"policy": "cell", "report": report})
    assert reply.status_code == 422
    assert "Send scenario.slices" in reply.json()["detail"]
    report["scenario"] = {"slices": [{}, {"dl_bps": 2e6}]}
    assert xapp.client.decide(policy="cell", report=report).source == "policy"


def test_a_report_that_leaves_out_sul_and_symbols_is_of_a_plain_cell(xapp):
    report = changed({"sul_load": None, "sul_threshold_dbm": None, "dl_symbols": None})
    answer = xapp.client.decide(policy="cell", report=report)
    assert (answer.source, list(answer.decision)) == ("policy", ["prbs"])
    assert xapp.client.decide(policy="qgjra", report=report).source == "fallback"


def test_a_rate_outside_the_ranges_falls_back_and_says_which(xapp):
    report = REPORT | {"scenario": {"slices": [{}, {"dl_bps": 1e9}, {}]}}
    answer = xapp.client.decide(policy="cell", report=report)
    assert answer.source == "fallback"
    assert "slices[1].dl_bps is 1e+09" in answer.reason


@pytest.mark.parametrize("codec", PROBLEM.codecs.values())
def test_a_nan_anywhere_in_an_action_is_refused(codec):
    shape = codec.action_shape((3,))
    count = math.prod(shape)
    batch = PROBLEM.stack([read(REPORT)] * count)
    decisions = codec.decode(np.where(np.eye(count), np.nan, 0.5).astype(np.float32).reshape(-1, *shape), batch)
    assert not PROBLEM.feasible(decisions, batch).any()
    assert len(PROBLEM.write_decisions(decisions, batch)) == count


@pytest.mark.parametrize(
    "decision",
    [
        [27, -110, 64, 122, 64, 58, 54, 138],
        [14, -110, 64, 122, 64, 58, 54, 138],
        [28, -99, 64, 122, 64, 58, 54, 138],
        [28, -110, 64, 122, 63, 58, 54, 138],
        [28, -110, 64, 122, 64, 24, 88, 138],
        [28, -110, 64.5, 121.5, 64, 58, 54, 138],
    ],
)
def test_each_broken_limit_is_infeasible(decision):
    batch = PROBLEM.stack([read(REPORT | {"scenario": {"deployable_patterns": True}})] * 2)
    both = np.array([[28, -110, 64, 122, 64, 58, 54, 138], decision], float)
    assert PROBLEM.feasible(both, batch).tolist() == [True, False]


def test_the_papers_state_is_satisfaction_load_and_weight_and_reads_back():
    codec = PROBLEM.codecs["qgjra"]
    state = codec.encode(PROBLEM.stack([read(REPORT)]))
    expected = [1, 1, 1, 1, 1, 0.93, 0.6, 0.6, 0.6, 0.9, 0.8, 1, 0.8, 0.13, 0.35, 0.13, 0.13, 0.13, 0.13]
    assert state[0].tolist() == pytest.approx(expected)
    batch = codec.read(state, Scenario(), (3,))
    assert codec.encode(batch)[0].tolist() == pytest.approx(expected)
    assert_valid(PROBLEM.rule(batch), batch)


def test_only_the_ratios_of_the_weights_count():
    scaled = changed({"dl.weight": [13, 35, 13], "ul.weight": [13, 13, 13]})
    first, second = PROBLEM.stack([read(REPORT), read(scaled)]).table
    assert first == pytest.approx(second)


@pytest.mark.parametrize("keys", [*DUPLEXES, {"sul_prbs": 0}, {"slices": [{}]}])
def test_the_example_survives_the_wire(keys):
    batch = PROBLEM.stack([PROBLEM.example(convert(keys, Scenario))])
    again = PROBLEM.stack([read(msgspec.to_builtins(report)) for report in PROBLEM.unstack(batch)])
    assert again.params is batch.params
    assert (again.table == batch.table).all()


def test_slices_show_their_demand_and_share_of_the_band():
    decision = convert({"dl_symbols": 14, "prbs": {"dl": [50, 150, 50], "ul": [50, 50, 150]}}, PROBLEM.decision_type)
    views = PROBLEM.slice_summary(decision, read(REPORT))
    assert views["download"][:2] == pytest.approx((23 * 3e6 * 1.05, 0.3))
    assert sum(view.share for view in views.values()) == pytest.approx(1)
