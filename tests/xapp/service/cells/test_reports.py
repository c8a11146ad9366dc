"""A report carries what a decision needs to know of the controls in force."""

import msgspec
import numpy as np
import pytest

from simulator.ran.world import RanWorld
from tests.support.ran import QUEUE, answer, ue
from xapp.policy.resolve import resolve_policy
from xapp.problems.ran.indication import Indication
from xapp.problems.ran.scenario import Scenario
from xapp.service.cells.config import CellConfig, SliceConfig
from xapp.service.cells.reports import Reports


def two_slices():
    slices = SliceConfig(sst=1, ues=(0,), dl_bps=24e6), SliceConfig(sst=2, ues=(1,), dl_bps=2e6)
    return Reports(CellConfig(name="lab", prbs=52, slices=slices), {})


def indication_of(*blocks):
    return msgspec.convert({"ueMeasData": dict(zip("01", blocks, strict=True))}, Indication)


@pytest.mark.parametrize(
    ("maximum", "kbps", "prbs", "straddles"),
    [(25, 16000, 12, True), (25, 8000, 24, True), (25, 8000, 12, False), (100, 8000, 24, False), (25, 0, 0, False)],
)
def test_only_the_first_report_in_which_a_channel_jumps_with_its_maximum_is_waited_out(maximum, kbps, prbs, straddles):
    reports, full = two_slices(), ue(16000, 24, QUEUE)
    assert not reports.straddles(reports.report(indication_of(full, full), 52, {}, False, None))
    after = reports.report(indication_of(full, ue(kbps, prbs, QUEUE)), 52, {(2, None): (0, maximum)}, False, None)
    assert [reports.straddles(after), reports.straddles(after)] == [straddles, False]


def test_a_simulated_cell_whose_windows_are_in_phase_has_under_one_report_in_a_hundred_waited_out():
    world, policy = RanWorld(Scenario(), 40, np.random.default_rng(0)), resolve_policy("ran")
    world.reset()
    cells, waited = [two_slices() for _ in range(world.count)], []
    for _ in range(15):
        waited += [own.straddles(cell.report) for own, cell in zip(cells, world.reports(), strict=True)]
        world.step(policy.decide(world.reports()))
    assert np.mean(waited) < 0.01


def test_by_ue_a_slices_maximum_is_in_force_while_its_caps_are():
    reports, indication = two_slices(), indication_of(ue(16000, 24, QUEUE), ue(16000, 24, QUEUE))
    decision = answer(reports.report(indication, 52, {}, True, None))
    reports.decided(decision)

    def maximums(in_force):
        return [slice_.max_prb_ratio for slice_ in reports.report(indication, 52, in_force, True, None).slices]

    assert maximums({"1": (0, decision.ue_quotas[1].max_prb_ratio)}) == [100, decision.quotas[1].max_prb_ratio]
    assert decision.quotas[1].max_prb_ratio < 100
    assert maximums({}) == [100, 100]
