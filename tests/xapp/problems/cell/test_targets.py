import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulator.cell import WORLD
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import SYMBOLS, prbs_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.scenario import Scenario
from xapp.problems.cell.targets import apply_targets, outcomes
from xapp.problems.targets import Rates, SliceTarget, Targets

DL, UL = 0, 1
CROWDED = Scenario(ues=120, weights="even")


def targets_of(*targets):
    return Targets({(1, f"00000{index}"): target for index, target in enumerate(targets, start=1) if target})


def settle(scenario, targets, periods=8):
    """The rule in a closed loop: the last decisions, and the reports on them."""
    world = WORLD(scenario, 16, np.random.default_rng(0))
    world.reset()
    for _ in range(periods):
        reports = world.reports()
        decisions = apply_targets(PROBLEM.rule(reports), reports, targets)
        world.step(decisions)
    return decisions, world.reports()


def test_a_slice_is_found_by_any_spelling_of_its_id():
    targets = Targets({(1, "00000A"): SliceTarget("a"), (2, None): SliceTarget("b")})
    assert [targets.get(1, "00000a").policy_id, targets.get(2, "FFFFFF").policy_id] == ["a", "b"]
    assert [targets.get(1, None), targets.get(2, "00000a")] == [None, None]


@pytest.mark.parametrize("sul_prbs", [0, 25])
def test_a_guarantee_is_carried_wherever_the_outcome_says_so(sul_prbs):
    scenario, guaranteed_bps = Scenario(ues=120, weights="even", sul_prbs=sul_prbs), 6e7
    targets = targets_of(None, None, SliceTarget("p", ul=Rates(guaranteed_bps)))
    _, without = settle(scenario, Targets())
    decisions, reports = settle(scenario, targets)
    rows = [(decisions[[row]], Reports(reports.params, reports.table[[row]])) for row in range(len(decisions))]
    met = np.array([outcomes(apply_targets(*row, targets), row[1], targets)[0][1] == "met" for row in rows])
    due_bps = 0.97 * np.minimum(guaranteed_bps, 2e6 * reports.ues[:, 2])
    assert (reports.throughput_bps[:, UL, 2] >= due_bps)[met].all()
    assert (without.throughput_bps[:, UL, 2] < due_bps)[met].sum() >= 3


@pytest.mark.parametrize("rates", [Rates(max_bps=4e7), Rates(max_ue_bps=1e6)])
def test_a_maximum_holds_the_slice_just_below_it(rates):
    _, reports = settle(CROWDED, targets_of(None, SliceTarget("p", rates)))
    limit_bps = np.array([rates.limit_bps(ues) for ues in reports.ues[:, 1]])
    assert (reports.throughput_bps[:, DL, 1] / limit_bps).tolist() == pytest.approx([0.98] * 16, abs=0.03)


def test_a_target_that_is_met_or_of_another_slice_changes_nothing():
    decisions, reports = settle(CROWDED, Targets())
    for targets in (targets_of(SliceTarget("p", Rates(1e3, 1e12))), Targets({(9, None): SliceTarget("p", Rates(1e9))})):
        assert (apply_targets(decisions, reports, targets) == decisions).all()


def test_the_split_moves_only_for_a_guarantee_that_it_saves():
    reports = PROBLEM.stack([PROBLEM.example(Scenario())])
    even = reports.params.even(1)
    carried_bps = reports.throughput_bps[0, DL, 0] / reports.load[0, DL, 0] / prbs_of(even)[0, DL, 0] * 200
    for share, moves, outcome in ((0.9, False, "met"), (1.2, True, "met"), (9, False, "unmet")):
        targets = targets_of(target := SliceTarget("p", Rates(share * carried_bps)))
        honoured = apply_targets(even, reports, targets)
        assert (honoured[0, SYMBOLS] > even[0, SYMBOLS]) == moves
        assert outcomes(honoured, reports, targets) == [(target, outcome)]


@pytest.mark.parametrize(
    ("rates", "outcome"),
    [
        (Rates(1e7), "met"),
        (Rates(1e10), "unmet"),
        (Rates(max_bps=1e3), "unmet"),
        (Rates(max_ue_bps=5e5), "unsupported"),
        (Rates(max_ue_bps=5e6), "met"),
    ],
)
def test_the_outcome_is_truthful(rates, outcome):
    targets = targets_of(target := SliceTarget("p", rates))
    _, reports = settle(Scenario(ues=60), targets)
    decisions = apply_targets(PROBLEM.rule(reports), reports, targets)
    assert outcomes(decisions, reports, targets) == [(target, outcome)]


bps = st.sampled_from([0, 1, 1e15]) | st.floats(1e5, 1e9)
rates = st.builds(Rates, bps, bps | st.just(math.inf), bps | st.just(math.inf))
target = st.none() | st.builds(SliceTarget, st.just("p"), rates, rates)


@given(
    st.sampled_from(
        [
            CROWDED,
            Scenario(ues=0),
            Scenario(prbs=3),
            Scenario(duplex="fdd", prbs=25),
            Scenario(deployable_patterns=True),
        ]
    ),
    st.tuples(target, target, target),
)
def test_every_honoured_decision_is_feasible_and_stays_as_it_is(scenario, asked):
    targets = targets_of(*asked)
    decisions, reports = settle(scenario, targets, periods=2)
    assert PROBLEM.feasible(decisions, reports).all()
    given_out = PROBLEM.rule(reports)
    given_out[0] = np.nan
    honoured = apply_targets(given_out, reports, targets)[1:]
    assert reports.params.allows(honoured).all()
    again = apply_targets(np.concatenate((honoured[:1], honoured)), reports, targets)[1:]
    assert (again == honoured).all()
