"""A report carries what a decision needs to know of the controls in force."""

import msgspec

from tests.support.ran import QUEUE, answer, ue
from xapp.problems.ran.indication import Indication
from xapp.service.cells.config import CellConfig, SliceConfig
from xapp.service.cells.reports import Reports


def test_by_ue_a_slices_maximum_is_in_force_while_its_caps_are():
    slices = SliceConfig(sst=1, ues=(0,), dl_bps=24e6), SliceConfig(sst=2, ues=(1,), dl_bps=2e6)
    reports = Reports(CellConfig(name="lab", prbs=52, slices=slices), {})
    indication = msgspec.convert({"ueMeasData": dict.fromkeys("01", ue(16000, 24, QUEUE))}, Indication)
    decision = answer(reports.report(indication, 52, {}, True, None))
    reports.decided(decision)

    def maximums(in_force):
        return [slice_.max_prb_ratio for slice_ in reports.report(indication, 52, in_force, True, None).slices]

    assert maximums({"1": (0, decision.ue_quotas[1].max_prb_ratio)}) == [100, decision.quotas[1].max_prb_ratio]
    assert decision.quotas[1].max_prb_ratio < 100
    assert maximums({}) == [100, 100]
