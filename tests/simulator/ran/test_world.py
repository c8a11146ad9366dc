"""The simulated cells in a closed loop, and what the shipped policy and the rule promise there."""

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from benchmarks.support.traces import row, write_metrics
from simulator.ran.baselines import best_static, even_minimums, no_quotas
from simulator.ran.world import RanWorld, held
from simulator.traces import read_slices, read_traces
from tests.support.ran import by_policy, by_rule, play, read_report, slice_mbps
from xapp.errors import BadInput
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario, Slice

BOTH = pytest.mark.parametrize("decide", [by_rule, by_policy])
STEADY = {"cqi": 15, "cqi_drift": 0, "cqi_fading": 0}
GNBS = pytest.mark.parametrize(
    "gnb",
    [{"steer": steer, "scheduler": name} for steer in ("slice", "ue") for name in ("srsran", "proportional_fair")],
    ids=lambda gnb: "-".join(gnb.values()),
)


def world_of(scenario, cells=1, trace=None):
    return RanWorld(scenario, cells, np.random.default_rng(11), trace)


def always_on(slice_, **keys):
    return replace(slice_, ue_busy_share=1, **keys)


def misses(outcomes):
    return 1 - np.mean([outcome.score for outcome in outcomes])


def carried(outcomes):
    return np.mean([outcome.details["carried_bps"] for outcome in outcomes])


def test_a_slice_misses_by_rate_or_by_delay_and_the_score_weighs_them():
    slices = always_on(VIDEO, ues=2, dl_load=0.6), always_on(ROBOTS, ues=1, dl_load=0.1, interval_ms=30)
    world = world_of(Scenario(52, slices, **STEADY))
    world.reset()
    for ratios, expected in (
        ([[0, 100], [80, 100]], [0, 0]),
        ([[0, 50], [50, 100]], [1, 0]),
        ([[0, 100], [0, 12]], [0, 1]),
    ):
        outcome = world.outcome(held(np.array([ratios], float)))
        assert outcome.misses[0].tolist() == expected
        assert outcome.score == pytest.approx(1 - (2 * expected[0] + 4 * expected[1]) / 6)


def test_what_happens_to_the_cells_depends_on_neither_the_decisions_nor_the_period():
    def offered(decide, period_s):
        world = world_of(Scenario(slices=(VIDEO, ROBOTS), period_s=period_s, switch_s=2), 6)
        play(world, decide, round(4 / period_s) - 2)
        return world.traffic.next_period(20)

    for first, second in zip(offered(no_quotas, 1), offered(by_rule, 0.25), strict=True):
        np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    "keys", [{}, {"steer": "ue", "idle_ues": "leave", "measurements": "all", "queue_bytes": 10**7, "repeats": 2}]
)
def test_a_report_decides_the_same_after_a_trip_through_json(keys):
    world = world_of(Scenario(slices=(replace(VIDEO, ul_load=0.5), ROBOTS, BULK), **keys), 12)
    play(world, by_policy, 4)
    cells = PROBLEM.stack([read_report(msgspec.json.encode(report)) for report in world.wire_reports()])
    for sent, direct in zip(by_policy(cells), by_policy(world.reports()), strict=True):
        np.testing.assert_array_equal(sent, direct)


def test_the_policy_and_the_rule_miss_far_less_than_no_quotas_and_even_minimums_more():
    none, even, rule, policy = (
        play(world_of(Scenario(), 80), decide, 15) for decide in (no_quotas, even_minimums, by_rule, by_policy)
    )
    assert misses(policy) < misses(rule) < 0.4 * misses(none) < 0.4 * misses(even)
    assert min(carried(policy), carried(rule)) > 0.95 * carried(none)


@BOTH
def test_an_operators_floor_does_not_cap_a_slice_with_one_busy_ue(decide):
    slices = always_on(VIDEO, ues=1, dl_load=0.7, floor_prb_ratio=10), always_on(BULK, traffic="steady", dl_load=0.05)
    world = world_of(Scenario(52, slices, **STEADY))
    assert slice_mbps(world, play(world, decide, 4)[-1])[0, 0, 0] > 28


def test_the_best_static_ratios_beat_no_quotas_in_every_cell():
    scenario = Scenario(episode_periods=3)
    best = best_static(scenario, 10, 11, trials=10)
    none, static = (
        np.mean([outcome.score for outcome in play(world_of(scenario, 10), decide, 3)], axis=0)
        for decide in (no_quotas, lambda _: best)
    )
    assert (static >= none).all()
    assert static.mean() > none.mean()


def test_the_policy_steers_as_well_behind_srsrans_default_queues_of_6_mb():
    slices = always_on(VIDEO, dl_load=(0.5, 0.6)), always_on(ROBOTS, dl_load=0.1), always_on(BULK, dl_load=0.1)
    scenario = Scenario(slices=slices, prbs=52, queue_bytes=6_172_672, measurements="all", **STEADY)
    none, steered = (misses(play(world_of(scenario, 8), way, 10)) for way in (no_quotas, by_policy))
    assert steered < none / 10


@BOTH
@GNBS
def test_with_no_contention_the_scheduler_is_left_alone(decide, gnb):
    slices = always_on(VIDEO, dl_load=0.4), always_on(BULK, traffic="steady", dl_load=0.03)
    world = world_of(Scenario(slices=slices, **gnb), 8)
    play(world, decide, 2)
    ratios, caps, *_ = world.current_allocation()
    assert (ratios == [0, 100]).all()
    assert (caps == 100).all()


@BOTH
@GNBS
def test_robots_that_state_no_delay_miss_no_more_than_with_no_quotas(decide, gnb):
    none, steered = (
        np.mean([outcome.misses[:, 1] for outcome in play(world_of(Scenario(stated="rates", **gnb), 30), way, 8)])
        for way in (no_quotas, decide)
    )
    assert steered <= none + 0.01


@BOTH
@GNBS
def test_a_flood_costs_the_others_their_needs_for_at_most_two_reports_and_never_all_their_prbs(decide, gnb):
    slices = always_on(VIDEO, ues=2, dl_load=0.55), always_on(ROBOTS, ues=3, dl_load=0.15), always_on(BULK, dl_load=0.1)
    world = world_of(Scenario(106, slices, **STEADY, **gnb), 3)
    play(world, decide, 3)
    world.trigger("flood")
    outcomes = [world.step(decide(world.reports())) for _ in range(8)]
    assert all((slice_mbps(world, outcome) > 1).all() for outcome in outcomes)
    assert not any(outcome.misses[:, [0, 2]].any() for outcome in outcomes[2:])
    for _ in range(20):  # The flood ends after 12 more, and its queues drain.
        last = world.step(decide(world.reports()))
    assert (world.current_allocation().ratios[:, 1, 1] == 100).all()
    assert gnb["steer"] == "ue" or not last.misses.any()


@BOTH
def test_steering_by_ue_caps_only_the_ues_that_must_yield_and_keeps_the_cell_full(decide):
    slices = always_on(VIDEO, ues=12, dl_load=0.7), always_on(BULK, ues=3, dl_load=0.1)
    world = world_of(Scenario(52, slices, steer="ue", **STEADY))
    last = play(world, decide, 5)[-1]
    [caps] = world.current_allocation().ue_caps
    assert (caps[:12] == 100).all()
    assert ((caps[12:] >= 4) & (caps[12:] < 20)).all()
    assert (last.score, slice_mbps(world, last).sum() > 33) == (1, True)


@BOTH
@pytest.mark.parametrize(("scheduler", "capped"), [("srsran", False), ("proportional_fair", True)])
def test_four_ues_are_capped_only_where_their_small_grants_leave_the_slot_to_others(decide, scheduler, capped):
    slices = always_on(VIDEO, ues=2, dl_load=0.6), always_on(BULK, ues=4, dl_load=0.1)
    world = world_of(Scenario(52, slices, steer="ue", scheduler=scheduler, **STEADY))
    outcomes = play(world, decide, 4)
    assert (world.current_allocation().ue_caps < 100).any() == capped
    assert min(slice_mbps(world, outcome).sum() for outcome in outcomes) > 33


def test_a_cell_of_1024_ues_in_eight_slices_is_the_policys():
    slices = tuple(replace(VIDEO, sst=sst, name=None, ues=128) for sst in range(8))
    world = world_of(Scenario(273, slices, period_s=0.1))
    world.reset()
    assert PROBLEM.feasible(by_policy(world.reports()), world.reports()).all()


def test_a_trace_is_played_with_the_scenarios_slas(tmp_path):
    for ue in (1, 2):
        write_metrics(tmp_path, [row(250 * period, 1000 * ue, ue) for period in range(12)], ue)
    [trace] = read_traces([tmp_path], read_slices(["a=1", "b=2"]))
    world = world_of(Scenario(slices=(Slice(sst=1, name="b"), Slice(sst=2, name="a"))), 1, trace)
    offered_mbps = (trace.demand_prbs * trace.bps_per_prb).mean(axis=0) / 1e6
    assert slice_mbps(world, play(world, by_rule, 2)[-1])[0, 0] == pytest.approx(offered_mbps[::-1], rel=0.1)
    with pytest.raises(BadInput, match="the trace has the slices a, b"):
        world_of(Scenario(), 1, trace).reset()
