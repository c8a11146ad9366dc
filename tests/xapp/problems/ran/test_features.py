"""Named features, action forms and heuristics."""

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.ran import NO_QUEUE, QUEUE, answer, report, ue
from tests.xapp.problems.ran.test_properties import SEEDS, draw_report
from xapp.errors import BadInput
from xapp.policy.training_ranges import Bounds
from xapp.problems import get_codec, get_problem
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.actions import FORMS, action_form, splits
from xapp.problems.ran.decisions import UNMEASURED
from xapp.problems.ran.features import FEATURES
from xapp.problems.ran.heuristic import Heuristic

VIDEO = {"ues": [0, 1, 2], "dl_bps": 1e7, "weight": 2, "max_prb_ratio": 80}
ROBOTS = {"ues": [3, 4], "dl_bps": 4e6, "dl_delay_ms": 10, "ul_bps": 1e6, "reliability": 0.9, "min_prb_ratio": 30}
UES = {
    0: ue(12_000, 20, QUEUE, 12_000, 50),
    1: ue(6000, 15, 1000, 6000, 0),
    2: ue(0, 0),
    3: ue(4000, 6, NO_QUEUE, uplink=(1000, 2)),
}
CELL = report(UES, VIDEO, ROBOTS, prbs=50)


def codec(features=None, action=None):
    return get_codec(PROBLEM, None, features, action)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("throughput", [18, 4]),
        ("prbs", [35, 6]),
        ("prb_share", [0.7, 0.12]),
        ("spectral_efficiency", [18 / 36, 4 / 6.5]),
        ("delay", [300, 1.5]),
        ("offered_load", [24, 4]),
        ("backlog", [12 * 0.3 + 6 * 0.1, 4 * 0.0015]),
        ("ues", [3, 1]),
        ("active_ues", [2, 1]),
        ("backlogged_ues", [2, 0]),
        ("misses", [0.5, 0]),
        ("sla_rate", [10, 4]),
        ("sla_delay", [0, 10]),
        ("sla_reliability", [0.99, 0.9]),
        ("weight", [2, 1]),
        ("min_ratio", [0, 0.3]),
        ("max_ratio", [0.8, 1]),
        ("cell_prbs", [50, 50]),
        ("ul_throughput", [0, 1]),
        ("ul_prb_share", [0, 0.04]),
        ("ul_sla_rate", [0, 1]),
    ],
)
def test_a_feature_is_what_the_report_says_in_its_unit(name, expected):
    assert codec([name]).encode(PROBLEM.stack([CELL]))[0] == pytest.approx(expected)


def test_a_state_goes_slice_by_slice_and_repeats_the_oldest_value_that_it_has():
    own = codec("prbs:4, weight")
    cells = PROBLEM.stack([report(UES, VIDEO | {"past": {"prbs": [30, 20], "other": [1]}}, ROBOTS)])
    assert own.encode(cells).tolist() == [[35, 30, 20, 20, 2, 6, 6, 6, 6, 1]]
    assert [feature.name for feature in own.state_layout((2,))][3:6] == ["prbs[0][t-3]", "weight[0]", "prbs[1]"]
    assert own.decode(np.zeros((1, 4)), cells).past == [[{"prbs": (35, 30, 20)}, {"prbs": (6, 6, 6)}]]


def test_only_a_policy_that_reads_earlier_reports_writes_a_past_and_asks_for_it():
    def decided(features, one):
        return answer(one, lambda cells, _: codec(features).decode(np.zeros((1, 4)), cells))

    with_past = report(UES, VIDEO | {"past": {"prbs": [30]}}, ROBOTS)
    assert b"past" not in msgspec.json.encode(decided("prbs", with_past))
    assert "send back each quota's past" in decided("prbs:2", CELL).notes[0]
    assert not any("past" in note for note in decided("prbs:2", with_past).notes)
    assert decided("prbs:2", report({}, VIDEO, ROBOTS)).notes[-1] == UNMEASURED


def test_a_decision_says_where_the_throughput_stood_in_for_the_offered_load():
    def notes(ues):
        return codec("offered_load").decode(np.zeros((1, 4)), PROBLEM.stack([report(ues, VIDEO, ROBOTS)])).notes

    assert "its throughput stands in" in notes(UES)[0][0]
    assert notes({0: UES[0], 2: UES[2]}) == ()


@pytest.mark.parametrize(
    ("form", "action", "expected"),
    [
        ("minimums", [0.2, 0.5], [[0.2, 1], [0.5, 1]]),
        ("maximums", [0.2, 0.5], [[0, 0.2], [0, 0.5]]),
        ("both", [0.1, 0.2, 0.3, 0.4], [[0.1, 0.2], [0.3, 0.4]]),
        ("prbs", [10, 25], [[0.2, 0.2], [0.5, 0.5]]),
        ("prbs", [150, 50], [[0.75, 0.75], [0.25, 0.25]]),
        ("splits:25", [2], [[0.75, 0.75], [0.25, 0.25]]),
        ("splits:36/14, 10/40", [1], [[0.2, 0.2], [0.8, 0.8]]),
    ],
)
def test_an_action_form_asks_for_these_ratios(form, action, expected):
    asked = action_form(form).ratios(np.array([action], np.float32), PROBLEM.stack([CELL]))
    np.testing.assert_allclose(asked, [expected], rtol=1e-6)


def test_a_step_lists_every_split_once_in_ascending_order():
    listed = np.rint(100 * splits("10", 3)).tolist()
    assert listed == [[a, b, 100 - a - b] for a in range(10, 90, 10) for b in range(10, 100 - a, 10)]


@settings(max_examples=60)
@given(SEEDS, st.integers(1, 6), st.sampled_from(FORMS), st.sampled_from([np.nan, np.inf, -np.inf, -1, 1e30]))
def test_any_report_gives_a_state_in_range_and_any_action_is_feasible_or_refused(seed, slices, form, odd):
    rng, own = np.random.default_rng(seed), codec([f"{name}:2" for name in FEATURES], form)
    cells = PROBLEM.stack([draw_report(rng, slices, True) for _ in range(3)])
    states = own.encode(cells)
    assert states.shape == (3, *own.state_shape((slices,)))
    assert not Bounds(own.state_layout((slices,)), {}).violations(states)

    actions = rng.uniform(0, own.action_layout((slices,))[0].high, (3, *own.action_shape((slices,))))
    actions[2, 0] = odd
    decisions = own.decode(actions.astype(np.float32), cells)
    feasible = PROBLEM.feasible(decisions, cells)
    assert feasible[:2].all()
    assert not (np.isnan(odd) and feasible[2])
    sent = msgspec.json.encode(PROBLEM.write_decisions(decisions, cells))
    received = msgspec.json.decode(sent, type=list[PROBLEM.decision_type])
    assert PROBLEM.read_decisions(received, cells).past == decisions.past


def test_a_codecs_name_holds_its_defaults_and_gives_the_same_codec():
    assert codec(["prbs:1,delay:3", "ues"], "splits").name == "prbs,delay:3,ues -> splits:10"
    for own in (codec(action="prbs"), codec("delay:3"), codec("ues", "splits:1/2,2/1")):
        again = get_codec(PROBLEM, own.name)
        assert (again.state_layout((2,)), again.action_layout((2,))) == (
            own.state_layout((2,)),
            own.action_layout((2,)),
        )


@pytest.mark.parametrize(
    ("features", "action", "message"),
    [
        ("thruput", None, 'Did you mean "throughput"'),
        ("delay,delay:2", None, "listed twice"),
        ("delay:0", None, "1 to 32 reports"),
        ("delay:33", None, "1 to 32 reports"),
        ("delay:x", None, "1 to 32 reports"),
        ([], None, "at least one"),
        (None, "minimum", 'Did you mean "minimums"'),
        (None, [(50, 30, 20)], "Expected one of: both, maximums"),
        (None, "both:2", "takes no setting"),
        (None, "prbs:0", "from 1 to 1100"),
        (None, "splits:7", "divides 100"),
        (None, "splits:0/0/0", "whole parts"),
        (None, "splits:0.5/0.2/0.3", "whole parts"),
        (None, "splits:1/2/3,1/2", '"1/2" needs one part for each of the 3 slices'),
        (None, "splits:1", "4,851 splits"),
        (None, "splits:50", "0 splits"),
    ],
)
def test_a_mistake_is_named(features, action, message):
    with pytest.raises(BadInput, match=message):
        codec(features, action).action_layout((3,))


def test_features_go_neither_with_a_codec_nor_with_a_problem_that_has_none():
    with pytest.raises(BadInput, match="not both"):
        get_codec(PROBLEM, "ratios", ["delay"])
    with pytest.raises(BadInput, match="Choose a codec: qgjra"):
        get_codec(get_problem("cell"), None, ["delay"])


def test_a_heuristic_that_fails_on_one_cell_spoils_only_that_state_and_is_logged_once(caplog):
    def halved(prbs, cell_prbs):
        return prbs[:, 1] * (1 / int(cell_prbs[0] - 48))

    failing = report(UES, VIDEO, ROBOTS, prbs=48)
    states = Heuristic("halved", halved, ["prbs:2", "cell_prbs"], "prbs").encode(
        PROBLEM.stack([CELL, failing, failing])
    )
    np.testing.assert_array_equal(states, [[17.5, 3], [np.nan] * 2, [np.nan] * 2])
    assert caplog.text.count("ZeroDivisionError") == 1
