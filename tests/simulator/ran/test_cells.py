from dataclasses import replace

import numpy as np
import pytest

from simulator.ran.cells import Cells, Conditions, Layout
from simulator.ran.kpm import Meter
from simulator.ran.radio import FITTED
from simulator.ran.records import FRAMES, FULL_BUFFER, PROPORTIONAL_FAIR, SEGMENTS, SENSOR, SRSRAN, STEADY, TCP

BOTH = pytest.mark.parametrize("scheduler", [SRSRAN, PROPORTIONAL_FAIR])
BEST = FITTED.bits_per_prb(np.array(15.0))


def cell(slice_of, traffic=FULL_BUFFER, **layout):
    return Cells(
        Layout(np.array([52]), np.array(slice_of), max(slice_of) + 1, traffic, **layout), np.random.default_rng(0)
    )


def run(cells, offered_mbps=40, seconds=1.0, attached=True):
    offered_bps = np.ones((round(20 * seconds), 1, 1, 1)) * offered_mbps * 1e6
    return cells.run(Conditions(offered_bps, BEST, np.array(attached)))


def mbps(served):
    return served.sent_bits[0, 0] / served.period_s / 1e6


@pytest.mark.parametrize(
    ("min_ratios", "max_ratios", "real_mbps", "real_delay_ms"),
    [([0, 0, 0], 100, 29.7, 2.2), ([69, 30, 0], [69, 40, 16], 5.5, 3.0), ([21, 24, 13], 100, 4.1, 5.1)],
)
def test_a_full_buffer_beside_two_robots_is_served_as_on_a_real_gnb(min_ratios, max_ratios, real_mbps, real_delay_ms):
    """Measured on srsRAN 25.10: the full buffer's throughput, and the mean delay of the robot that sends more."""
    cells = cell([0, 1, 1, 2], np.array([STEADY, FRAMES, FRAMES, STEADY]), interval_ms=16)
    cells.control([min_ratios], max_ratios)
    offered_bps = np.ones((40, 1, 1, 1)) * [0, 3e6, 5e5, 4e7]
    for _ in range(2):
        served = cells.run(Conditions(offered_bps, FITTED.bits_per_prb(np.array([13.0, 13, 9, 15])), np.True_))
    assert mbps(served) == pytest.approx([0, 3, 0.5, real_mbps], rel=0.08)
    assert 1 / 1.5 < Meter(1).read(served).delay_ms[0, 0, 1] / real_delay_ms < 1.5


def test_with_no_quotas_srsran_alternates_among_slices_and_proportional_fair_among_ues():
    assert mbps(run(cell([0, 1, 1, 1]))) == pytest.approx([17.3, 5.8, 5.8, 5.8], rel=0.06)
    assert mbps(run(cell([0, 1, 1, 1], scheduler=PROPORTIONAL_FAIR))) == pytest.approx([8.6] * 4, rel=0.03)


@pytest.mark.parametrize(("minimum", "real_mbps"), [(0, 34.8), (50, 17.7), (30, 10.3)])
def test_a_minimum_caps_a_slice_with_one_busy_ue_on_srsran_only(minimum, real_mbps):
    for scheduler, ues, expected in [(SRSRAN, 1, real_mbps), (SRSRAN, 2, 34.8), (PROPORTIONAL_FAIR, 1, 34.8)]:
        cells = cell([0] * ues + [1], scheduler=scheduler)
        cells.control([[minimum, 0]], 100)
        assert mbps(run(cells, np.array([40] * ues + [0]))).sum() == pytest.approx(expected, rel=0.04)


@BOTH
def test_a_minimum_of_100_starves_the_others(scheduler):
    cells = cell([0, 1], scheduler=scheduler)
    cells.control([[100, 0]], 100)
    assert mbps(run(cells))[1] == 0


def test_a_slice_that_makes_four_small_grants_leaves_the_slot_to_no_other_as_on_a_real_gnb():
    """Measured on srsRAN 25.10, with 12 UEs capped at four PRBs and four UEs at three."""
    cells = cell([0] * 12 + [1] * 4)
    cells.control(0, 100, [[8] * 12 + [6] * 4])
    assert mbps(run(cells)) == pytest.approx([0.905] * 12 + [1.016] * 4, rel=0.05)


def test_a_cap_of_one_prb_cuts_a_ue_off_and_two_work():
    cells = cell([0, 0])
    cells.control(0, 100, [[2, 4]])
    assert mbps(run(cells)) == pytest.approx([0, 1.3], abs=0.05)


@BOTH
@pytest.mark.parametrize("duplex", ["fdd", "tdd"])
def test_no_bit_or_prb_is_made_or_lost_under_any_traffic_and_ratios(scheduler, duplex):
    rng, count, slice_of = np.random.default_rng(1), 40, np.repeat([0, 1, 2], [1, 3, 9])
    shape, prbs = (count, 2, len(slice_of)), rng.integers(10, 274, count)
    layout = Layout(
        prbs, slice_of, 3, rng.integers(6, size=shape), rng.uniform(5, 500, shape), rng.integers(50, 1500, shape)
    )
    cells = Cells(replace(layout, directions=2, duplex=duplex, scheduler=scheduler, deadline_ms=10), rng)
    queued_bits = np.zeros(shape)
    for period in range(12):
        least = np.floor(100 * rng.dirichlet([0.5] * 4, count)[:, :3])
        most, caps = rng.integers(least, 101), rng.integers(101, size=(count, len(slice_of)))
        cells.control(least, most, caps)
        offered_bps = rng.uniform(0, 5e6, (2, *shape)) * (rng.random((2, *shape)) < 0.7)
        served = cells.run(Conditions(offered_bps, FITTED.bits_per_prb(rng.uniform(1, 15, (2, *shape))), np.True_))
        queued_bits += served.admitted_bits - served.sent_bits
        assert (queued_bits > -1).all(), period
        assert (queued_bits <= 8 * (120_000 / 52 * prbs[:, None, None] + 1500)).all()
        assert (served.overdue_bits <= queued_bits + 8 * 1500).all()
        assert (served.prbs.sum(axis=2) <= prbs[:, None] + 1e-9).all()
        assert (served.prbs @ np.eye(3)[slice_of] <= (most * prbs[:, None] / 100)[:, None] + 1e-9).all()
        assert (served.prbs <= (caps * prbs[:, None] / 100)[:, None] + 1e-9).all()
        assert (served.busy_s <= served.period_s + 1e-9).all()


@pytest.mark.parametrize(
    ("traffic", "interval_ms"), [(FRAMES, 16), (SEGMENTS, 2000), (SENSOR, 0), (STEADY, 0), (TCP, 0)]
)
def test_an_empty_cell_carries_each_kind_of_offer(traffic, interval_ms):
    served = run(cell([0], traffic, interval_ms=interval_ms), 3, seconds=60)
    assert mbps(served) == pytest.approx([3], rel=0.04)
    assert not served.dropped_bits.any()


def test_tcp_backs_off_where_a_steady_sender_floods():
    cells = cell([0, 1], np.array([TCP, STEADY]))
    cells.control(0, 25)
    run(cells, seconds=2)
    served = run(cells, seconds=10)
    assert mbps(served) == pytest.approx([8.6, 8.6], rel=0.03)
    tcp, steady = (served.dropped_bits / served.admitted_bits)[0, 0]
    assert 0 < tcp < 0.02
    assert steady > 3


def test_tdd_splits_the_slots_and_the_uplink_waits_longer():
    full = run(cell([0], duplex="tdd", directions=2)).sent_bits[0, :, 0]
    assert full / (52 * BEST * 2000) == pytest.approx([0.65, 0.3])
    down, up = Meter(1).read(run(cell([0], STEADY, duplex="tdd", directions=2), 1)).delay_ms[0, :, 0]
    assert down < 2 < 4 < up


@pytest.mark.parametrize(("delay_ms", "share"), [(0, 0), (500, 0.5), (5000, 1)])
def test_a_control_acts_late_but_within_a_period(delay_ms, share):
    cells = cell([0], control_delay_ms=delay_ms)
    run(cells)
    cells.control(0, 0)
    assert mbps(run(cells)) == pytest.approx([34.4 * share], abs=0.1)
    assert mbps(run(cells)) == 0


def test_a_copy_runs_the_same_and_leaves_the_original_alone():
    cells = cell([0, 0, 1], np.array([SENSOR, TCP, FRAMES]), interval_ms=20)
    run(cells, 20)
    first, second = run(cells.copy(), 20), run(cells, 20)
    assert all(map(np.array_equal, first, second, strict=False))


def test_kpm_rounds_prbs_down_and_has_nothing_for_a_ue_that_left():
    kpm = Meter(1).read(run(cell([0] * 12), attached=[True] * 11 + [False]))
    assert kpm.prbs[0, 0, :11].sum() == 44
    assert all(np.isnan(values[0, 0, 11]) for values in kpm)


def test_kpm_delay_overflows_under_a_long_queue():
    cells = cell([0], queue_bytes=4_000_000)
    run(cells, seconds=3)
    assert Meter(1).read(run(cells)).delay_ms < 0


def test_kpm_repeats_its_values_until_the_gnb_has_measured_again():
    cells, meter = cell([0], STEADY), Meter(3)
    seen = [meter.read(run(cells, offer)).throughput_kbps.item() / 1e3 for offer in (1, 2, 3, 4, 9)]
    assert seen == pytest.approx([1, 1, 1, 3, 3], abs=0.02)
