"""A gNB that a CCC control froze, or would freeze, is steered by RC."""

import pytest

from tests.support.e2_node import CALM, CONTENDED, KPM, RC
from tests.support.e2_node import CCC as SRSRAN_CCC
from tests.xapp.service.cells.modelled.model import CCC, cell_text


def test_a_frozen_du_gets_no_ccc_control_after_its_restart_until_the_file_asks_for_it(site):
    site.file.write_text(cell_text(control=None))

    @site.run
    async def freezing():
        site.a.connect()
        site.a.report()
        await site.wait(5)
        site.a.has_delivered = False  # Its buffer fills, or its host is switched off.
        await site.wait(2)
        assert site.faults() == ["frozen"]
        site.a.restart()
        site.a.controls.clear()
        assert site.view().is_static

    @site.run
    async def next_life():
        await site.steer()
        assert ({each.function_id for each in site.a.controls}, site.faults()) == ({RC.id}, ["ccc_withheld"])
        await site.write(cell_text(control="ccc"))
        await site.wait(2, CONTENDED)
        await site.write(cell_text(control=None))
        assert (site.view().control, "ccc_withheld" in site.faults()) == ("ccc", False)


@pytest.mark.parametrize(
    ("cores", "asked", "control"), [(4, None, "rc"), (5, None, "ccc"), (None, None, "ccc"), (4, "ccc", "ccc")]
)
def test_srsran_on_a_host_of_four_cores_is_steered_by_rc_unless_the_file_asks_for_ccc(site, cores, asked, control):
    site.file.write_text(cell_text(control=asked))
    site.a.functions, site.a.host_cores = (KPM, RC, SRSRAN_CCC), cores

    @site.run
    async def life():
        await site.steer()
        assert {each.function_id for each in site.a.controls} == {RC.id if control == "rc" else CCC.id}
        assert ("ccc_withheld" in site.faults()) == (control == "rc")


def test_a_gnb_that_falls_silent_after_it_has_answered_is_not_called_frozen(site):
    @site.run
    async def life():
        await site.steer()
        await site.wait(8)
        assert site.faults() == ["silent", "control_unanswered"]


@pytest.mark.parametrize(("dies_s", "noticed_s"), [(0, 0), (0, 30), (3, 30)])
def test_a_link_that_dies_before_the_first_answer_is_no_freeze_and_its_ratios_are_restored(site, dies_s, noticed_s):
    site.file.write_text(cell_text(control=None))

    @site.run
    async def life():
        site.a.connect()
        site.a.report()
        site.a.obey()
        await site.wait(dies_s)  # Until the xApp sends again, all that it has sent may have arrived.
        site.a.has_delivered = False
        await site.wait(noticed_s)
        site.a.close("it timed out")
        await site.cells.set_mode("lab", False)
        assert not site.a.is_static
        site.a.connect()
        await site.wait(1, CALM)
        assert (site.view().control, site.a.is_static) == ("ccc", True)
