"""A1 targets steer a simulated gNB, and count as met only where its measurements bear them out."""

import numpy as np
import pytest

from simulator.ran.world import RanWorld
from tests.support.ran import NO_QUEUE, QUEUE, answer, by_policy, by_rule, ratios, report, slice_mbps, ue
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.scenario import Scenario, Slice
from xapp.problems.targets import Rates, SliceTarget, Targets

BOTH = pytest.mark.parametrize("decide", [by_rule, by_policy])
FIRST, SECOND = {"ues": [0], "dl_bps": 2e6}, {"ues": [1], "dl_bps": 2e6}
FULL = {0: ue(16000, 24, QUEUE), 1: ue(16000, 24, QUEUE)}


def on_first(**fields):
    return Targets({(1, None): SliceTarget("gold", **fields)})


def outcome(one, targets):
    cells = PROBLEM.stack([one])
    [(_, found)] = PROBLEM.outcomes(by_rule(cells, targets), cells, targets)
    return found


def settle(decide, targets, ues, **keys):
    """Two slices of full buffers in a cell of 34 Mbit/s. Returns what they get after a while, and the outcomes."""
    slices = tuple(Slice(sst=sst, ues=count, dl_bps=1e6, ue_busy_share=1) for sst, count in enumerate(ues, start=1))
    world = RanWorld(Scenario(52, slices, cqi=15, cqi_drift=0, cqi_fading=0, **keys), 1, np.random.default_rng(0))
    world.reset()
    found = []
    for _ in range(8):
        cells = world.reports()
        decisions = decide(cells, targets)
        found += [each for _, each in PROBLEM.outcomes(decisions, cells, targets)]
        last = world.step(decisions)
    return slice_mbps(world, last)[0, 0], found


@BOTH
@pytest.mark.parametrize("scheduler", ["srsran", "proportional_fair"])
@pytest.mark.parametrize("steer", ["slice", "ue"])
@pytest.mark.parametrize("ues", [(1, 1), (2, 3)])
def test_a_guarantee_and_a_maximum_are_held_once_they_act_and_waste_nothing(decide, scheduler, steer, ues):
    for rates, low, high in ((Rates(guaranteed_bps=24e6), 23, 32), (Rates(max_bps=6e6), 4.5, 6.3)):
        mbps, found = settle(decide, on_first(dl=rates), ues, scheduler=scheduler, steer=steer)
        assert low <= mbps[0] <= high
        assert mbps.sum() > 33
        assert (found[0], found[-4:]) == ("unmet", ["met"] * 4)


def test_a_guarantee_that_the_cell_cannot_carry_is_unmet_and_starves_nobody():
    mbps, found = settle(by_rule, on_first(dl=Rates(guaranteed_bps=5e7)), (2, 2))
    assert set(found) == {"unmet"}
    assert mbps[0] > 30 > mbps[1] > 0.5


def test_a_maximum_for_each_ue_takes_steering_by_ue():
    targets = on_first(dl=Rates(max_ue_bps=3e6))
    mbps, found = settle(by_rule, targets, (3, 1), steer="ue")
    assert (7.5 < mbps[0] <= 9, found[-1]) == (True, "met")
    assert set(settle(by_rule, targets, (3, 1))[1]) == {"unsupported"}


def test_a_guarantee_does_not_cap_a_lone_ue_while_nobody_competes():
    one = report({0: ue(32000, 48, QUEUE), 1: ue(0, 0, None)}, FIRST, SECOND)
    assert ratios(answer(one, targets=on_first(dl=Rates(guaranteed_bps=5e6)))) == [(0, 100)] * 2


def test_a_slice_that_wakes_is_held_by_the_channel_that_it_last_had():
    targets = on_first(dl=Rates(guaranteed_bps=2e6, max_bps=4e6))
    awake = answer(report({0: ue(4000, 20, QUEUE), 1: ue(19000, 28, QUEUE)}, FIRST, SECOND), targets=targets).quotas[0]
    asleep = {0: ue(0, 0, None), 1: ue(33000, 48, QUEUE)}
    told = answer(report(asleep, FIRST | {"dl_bps_per_prb": awake.dl_bps_per_prb}, SECOND), targets=targets).quotas[0]
    assert (told.max_prb_ratio, told.dl_bps_per_prb) == (awake.max_prb_ratio, awake.dl_bps_per_prb)
    assert 20 <= told.min_prb_ratio <= 24 < 40 <= told.max_prb_ratio <= 44
    # A client that sends back only the ratios gets the same.
    in_force = {"min_prb_ratio": told.min_prb_ratio, "max_prb_ratio": told.max_prb_ratio}
    assert ratios(answer(report(asleep, FIRST | in_force, SECOND), targets=targets))[0] == tuple(in_force.values())


@pytest.mark.parametrize(
    ("first", "fields", "expected"),
    [
        (ue(1000, 1, NO_QUEUE), {"dl": Rates(guaranteed_bps=2e7)}, "met"),
        (ue(0, 24, None), {"dl": Rates(guaranteed_bps=1e6)}, "unmet"),
        (ue(0, 24, None), {"dl": Rates(max_bps=1e6)}, "unmet"),
        (ue(1000, 1, NO_QUEUE), {"dl_delay_ms": 10}, "met"),
        (ue(1000, 1, 90), {"dl_delay_ms": 10}, "unmet"),
        (ue(1000, 1), {"dl_delay_ms": 10}, "unmet"),
        (ue(1000, 1, NO_QUEUE), {"ul": Rates(max_bps=1e6)}, "unsupported"),
        (ue(1000, 1, NO_QUEUE, uplink=(900, 2)), {"ul": Rates(max_bps=1e6)}, "met"),
        (ue(1000, 1, NO_QUEUE, uplink=(9000, 20)), {"ul": Rates(max_bps=1e6)}, "unmet"),
        (ue(1000, 1, NO_QUEUE, uplink=(900, 2)), {"ul_delay_ms": 10}, "unsupported"),
        (ue(1000, 1, NO_QUEUE), {"dl_priority": 1}, "met"),
    ],
)
def test_an_outcome_follows_the_measurements(first, fields, expected):
    assert outcome(report(FULL | {0: first}, FIRST, SECOND), on_first(**fields)) == expected


@BOTH
@pytest.mark.parametrize("field", ["dl_delay_ms", "ul_delay_ms"])
def test_a_delay_target_earns_a_minimum(decide, field):
    ues = {0: ue(2000, 3, 90, uplink=(2000, 3)), 1: ue(30000, 45, QUEUE, uplink=(20000, 45))}
    one = report(ues, FIRST, SECOND)
    assert ratios(answer(one, decide))[0] == (0, 100)
    assert ratios(answer(one, decide, on_first(**{field: 10})))[0][0] >= 20


@BOTH
@pytest.mark.parametrize("field", ["dl_priority", "ul_priority"])
@pytest.mark.parametrize("winner", [0, 1])
def test_the_lower_priority_number_wins_whatever_the_weights(decide, field, winner):
    one = report(FULL, FIRST | {"dl_bps": 22e6, "weight": 9}, SECOND | {"dl_bps": 22e6})
    targets = Targets({(1 + at, None): SliceTarget("id", **{field: 1 if at == winner else 5}) for at in (0, 1)})
    found = ratios(answer(one, decide, targets))
    assert found[1 - winner][1] <= 35 < 70 <= found[winner][1]


def test_a_floor_comes_before_a_maximum_and_the_step_before_a_guarantee():
    held = report(FULL, FIRST | {"floor_prb_ratio": 30}, SECOND)
    assert ratios(answer(held, targets=on_first(dl=Rates(max_bps=1e6))))[0] == (30, 30)
    slow = report(FULL, FIRST | {"min_prb_ratio": 5}, SECOND, max_step=10)
    assert ratios(answer(slow, targets=on_first(dl=Rates(guaranteed_bps=3e7))))[0] == (15, 100)
