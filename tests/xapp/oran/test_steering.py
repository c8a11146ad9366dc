import json
import math

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.kpm import assert_valid, indication
from xapp.oran.messages import KpmRequest
from xapp.oran.steering import Steering
from xapp.policy.resolve import resolve_policy
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.messages import CellReport
from xapp.problems.targets import NO_TARGETS, Rates, SliceTarget, Targets

POLICY = resolve_policy("quota")
QUEUE, NO_QUEUE = 5000, 27.6


def part(sst, ues, least=None, most=None, **more):
    return {"sst": sst, "ues": ues, "dl_bps": 1e7, "min_prb_ratio": least, "max_prb_ratio": most, **more}


def steer(ues, slices, targets=NO_TARGETS, **more):
    """The answer, and the steering behind it."""
    request = msgspec.convert({"prbs": 52, "indication": None, "slices": slices, **more}, KpmRequest)
    request.indication = json.dumps(more.get("indication") or indication(ues)).encode()
    steering = Steering(request)
    reports = PROBLEM.stack([msgspec.json.decode(msgspec.json.encode(steering.report), type=CellReport)])
    decision = None if steering.blind else PROBLEM.write_decisions(POLICY.decide(reports), reports)[0]
    quotas = steering.quotas(decision, targets)
    answer = {"quotas": quotas.dl, "ul_quotas": quotas.ul, "ue_quotas": quotas.ues or []}
    answer = msgspec.to_builtins(answer) | {"outcomes": [outcome for _, outcome in quotas.outcomes]}
    assert_valid(answer)
    return answer, steering


def ratios(answer, kind="min", key="quotas"):
    return [quota[f"{kind}_prb_ratio"] for quota in answer[key]]


def target(sst, **rates):
    return Targets({(sst, None): SliceTarget("a", Rates(**rates))})


def test_delay_tells_an_idle_ue_from_a_starved_one_at_the_same_throughput():
    slices, other = [part(1, [0], 20, 100), part(2, [1], 80, 100)], (9000, 42, QUEUE)
    light, _ = steer({0: (4000, 10, NO_QUEUE), 1: other}, slices)
    starved, steering = steer({0: (4000, 10, QUEUE), 1: other}, slices)
    assert ratios(light)[0] + 3 < ratios(starved)[0]
    assert steering.achieved().satisfaction == {"1": 0.4, "2": 0.9}


def test_with_no_delay_a_ue_is_starved_only_at_a_limit_and_where_none_gets_more():
    def satisfaction(ues, most):
        return steer(ues, [part(1, [0, 1], 10, most), part(2, [], 10, 100)])[1].achieved().satisfaction["1"]

    ues = {0: (5000, 11), 1: (1000, 2)}
    assert satisfaction(ues, 100) == 1
    assert satisfaction(ues, 25) == 0.75
    assert satisfaction(ues, 26) == 0.75  # 13 PRBs may be a rounded 13.5.


def test_a_queue_with_nothing_sent_gets_more():
    answer, _ = steer({0: (0, 0, QUEUE), 1: (7000, 11, NO_QUEUE)}, [part(1, [0], 10, 10), part(2, [1], 90, 100)])
    assert ratios(answer)[0] >= 30
    assert ratios(answer, "max")[0] == 40


def test_the_step_is_taken_from_the_request_and_without_ratios_there_is_none():
    ues = {0: (1000, 5, QUEUE), 1: (0, 0, 0)}
    assert ratios(steer(ues, [part(1, [0], 10, 10), part(2, [1], 90, 100)])[0]) == [40, 60]
    assert ratios(steer(ues, [part(1, [0], 10, 10), part(2, [1], 90, 100)], max_step=5)[0]) == [15, 85]
    assert ratios(steer(ues, [part(1, [0]), part(2, [1])])[0]) == [90, 10]
    assert ratios(steer(ues, [part(1, [0]), part(2, [1])], floor_prb_ratio=25)[0]) == [75, 25]


@pytest.mark.parametrize("reading", [None, (None, None, None), (-5, 9000, "x")])
def test_a_slice_that_was_not_measured_keeps_its_minimum(reading):
    ues = {0: (1000, 26, QUEUE)} | ({1: reading} if reading else {})
    answer, steering = steer(ues, [part(1, [0], 50, 100), part(2, [1], 50, 100)])
    assert ratios(answer)[1] >= 50
    assert steering.omissions.by_kind["ues_not_reported"].names == ["1"]
    assert list(steering.achieved().satisfaction) == ["1"]
    assert ratios(steer(ues | {1: (0, 0, 0)}, [part(1, [0], 50, 100), part(2, [1], 50, 100)])[0]) == [80, 20]


def test_with_nothing_measured_the_ratios_stay():
    answer, steering = steer({9: (1, 1)}, [part(1, [0], 20, 60), part(2, [1], 35, 100)])
    assert (ratios(answer), ratios(answer, "max")) == ([20, 35], [60, 100])
    assert steering.omissions.by_kind["ues_in_no_slice"].names == ["9"]
    assert ratios(steer({}, [part(1, [0]), part(2, [])])[0]) == [50, 50]
    given = [{"ue": 0, "max_prb_ratio": 7}]
    assert steer({}, [part(1, [0], 20, 60), part(2, [])], steer="ue", ue_quotas=given)[0]["ue_quotas"] == given


def test_a_cells_measurements_serve_only_where_one_slice_has_ues():
    cell = {"measData": {"DRB.UEThpDl": [8000], "RRU.PrbAvailDl": [0]}}
    answer, steering = steer({}, [part(1, [0, 1]), part(2, [])], indication=cell)
    assert (ratios(answer), steering.achieved().satisfaction["1"]) == ([90, 10], 0.4)
    answer, steering = steer({}, [part(1, [0], 30), part(2, [1], 70)], indication=cell)
    assert ratios(answer) == [30, 70]
    assert "report style 3, 4 or 5" in steering.notes[0]


def test_a_slices_maximum_is_shared_among_its_ues():
    ues = dict.fromkeys(range(3), (3250, 13, QUEUE)) | {3: (9000, 13, QUEUE)}
    answer, _ = steer(ues, [part(1, [0, 1, 2]), part(2, [3])], target(1, max_bps=4.55e6), steer="ue")
    assert ratios(answer, "max")[0] == 35
    assert ratios(answer, "max", "ue_quotas")[:3] == [12, 12, 11]


def test_the_uplink_gets_quotas_of_its_own_and_is_not_throttled_by_the_downlinks():
    data = indication({0: (0, 0, 0), 1: (5000, 52, QUEUE)})
    data["ueMeasData"]["0"]["measData"] |= {"DRB.UEThpUl": [500], "RRU.PrbUsedUl": [52], "DRB.RlcDelayUl": [QUEUE]}
    data["ueMeasData"]["1"]["measData"] |= {"DRB.UEThpUl": [0], "RRU.PrbUsedUl": [0]}
    slices = [part(1, [0], ul_bps=1e6), part(2, [1], ul_bps=1e6)]
    answer, _ = steer({}, slices, target(1, max_bps=1e5), indication=data, steer="ue")
    assert (ratios(answer), ratios(answer, key="ul_quotas")) == ([10, 90], [90, 10])
    assert ratios(answer, "max", "ue_quotas") == [100, 100]


def test_colliding_rules_yield_in_order():
    ues, slices = {0: (5200, 26, QUEUE), 1: (5200, 26, QUEUE)}, [part(1, [0], 50, 100), part(2, [1], 50, 100)]

    def first(**rates):
        answer, _ = steer(ues, slices, target(1, **rates))
        return ratios(answer)[0], ratios(answer, "max")[0], *answer["outcomes"]

    assert first(max_bps=1e3) == (10, 10, "unmet")  # The floor, over a maximum.
    assert first(max_bps=1.56e6) == (15, 15, "met")  # A maximum, over the step.
    assert first(guaranteed_bps=9.36e6) == (80, 100, "met")  # The step, over a guarantee.
    assert first(guaranteed_bps=7.28e6) == (70, 100, "met")
    assert first(guaranteed_bps=1e9) == (80, 100, "unmet")
    assert first(guaranteed_bps=9e6, max_bps=3.12e6) == (30, 30, "unmet")


def test_a_limit_for_each_ue_needs_steering_by_ue():
    ues, slices = {0: (5200, 26, QUEUE), 1: (10400, 26, QUEUE)}, [part(1, [0, 1]), part(2, [])]
    assert steer(ues, slices, target(1, max_ue_bps=2.08e6))[0]["outcomes"] == ["unsupported"]
    answer, _ = steer(ues, slices, target(1, max_ue_bps=2.08e6), steer="ue")
    assert answer["outcomes"] == ["met"]
    assert ratios(answer, "max", "ue_quotas")[1] == 10
    assert 15 <= ratios(answer, "max", "ue_quotas")[0] <= 20
    answer, _ = steer(ues, slices, target(1, max_ue_bps=3e5), steer="ue", floor_prb_ratio=0)
    assert (ratios(answer, "max", "ue_quotas")[1], answer["outcomes"]) == (2, ["unmet"])  # One PRB is the least.


def test_use_that_the_ratios_rule_out_shows_an_ignored_control():
    def ignored(ues, *slices):
        return [use.ignored for use in steer(ues, list(slices))[1].uses()]

    ues = {0: (5000, 26, QUEUE), 1: (5000, 26, QUEUE)}
    assert ignored(ues, part(1, [0], 50, 50), part(2, [1], 50, 100)) == [False, False]
    assert ignored(ues, part(1, [0], 20, 30), part(2, [1], 70, 100)) == [True, True]


RATIO = st.none() | st.integers(0, 100)
VALUE = st.sampled_from([None, 0, 1e-9, 1, 3, 6, 27.6, 273, 5000, 1e6, 1e8, -1])
RATE = st.sampled_from([0, 1e-3, 1e5, 1e7, 1e10])
SLICE = st.tuples(st.lists(st.tuples(VALUE, VALUE, VALUE), max_size=4), RATE, RATIO, RATIO, st.none() | RATE)
LIMIT = st.sampled_from([0, 1e6, 1e15, math.inf])


@settings(max_examples=300)
@given(
    st.lists(SLICE, min_size=1, max_size=12),
    st.sampled_from([12, 25, 273]),
    st.sampled_from(["slice", "ue"]),
    st.integers(0, 100),
    st.none() | st.tuples(st.sampled_from([0, 1e6, 1e15]), LIMIT, LIMIT),
)
def test_any_measurements_get_valid_quotas_above_the_floor_and_within_the_step(drawn, prbs, by, floor, rates):
    ues = {10 * sst + seat: reading for sst, (own, *_) in enumerate(drawn) for seat, reading in enumerate(own)}
    slices = [
        part(sst, [10 * sst + seat for seat in range(len(own))], least, most, dl_bps=dl_bps, ul_bps=ul_bps)
        for sst, (own, dl_bps, least, most, ul_bps) in enumerate(drawn)
    ]
    targets = Targets({(0, None): SliceTarget("a", Rates(*rates), Rates(*rates))} if rates else {})
    answer, steering = steer(ues, slices, targets, prbs=prbs, steer=by, floor_prb_ratio=floor)
    floor = min(floor, 100 // len(slices))
    assert_valid(answer, floor)
    assert steering.blind or 0 <= steering.achieved().score <= 1
    steering.uses()

    sound = [(least, most) for _, _, least, most, _ in drawn if None not in (least, most) and floor <= least <= most]
    if not rates and len(sound) == len(drawn) and sum(least for least, _ in sound) <= 100:
        for (least, most), new_least, new_most in zip(sound, ratios(answer), ratios(answer, "max"), strict=True):
            assert max(abs(new_least - least), abs(new_most - most)) <= 30
