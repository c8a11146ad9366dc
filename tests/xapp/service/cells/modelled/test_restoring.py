"""No ratio is left in force, goes to the wrong cell, or is taken for in force, whatever befalls link or file."""

import random
from functools import partial

import pytest
from msgspec.structs import astuple

from tests.support.e2_node import CALM, CONTENDED, KPM, RC, STATIC
from tests.xapp.service.cells.modelled.model import CCC, CELL_IDS, cell_text
from xapp.e2 import ccc, rc
from xapp.errors import Conflict, StorageFailed
from xapp.service.cells import cells
from xapp.service.cells.controls import GONE_REFUSALS
from xapp.service.cells.restore_file import Note, RestoreFiles

LOADS = (CONTENDED, CALM, {0: CONTENDED[0], 1: CALM[1], 2: (26000, 38, 690)}, {0: CONTENDED[0], 1: CONTENDED[1]})
WEIGHTS = {
    "report": 30,
    "obey": 25,
    "answer": 22,
    "wait": 6,
    "refuse": 4,
    "lose a control": 3,
    "lose an answer": 3,
    "edit": 3,
    "command": 2,
    "lose the link": 1,
    "reset": 1,
    "restart": 0.5,
}


def steered_cell(site):
    [cell] = site.cells.controllers.values()
    return cell


def check_control(site, gnb, control, wrong):
    """All but the static ratios go only to the cell that the file names, and only while it is applying."""
    cell = steered_cell(site)
    allowed = cell.applying and cell.config.e2_node == gnb.name
    if control.function_id == RC.id:
        is_static = rc.read_cap_control(control.header, control.message).max_ratio == 100
    else:
        asked = ccc.read_ratio_control(control.message)
        is_static = all((each.min_ratio, each.max_ratio) == STATIC[each.sst] for each in asked.slices)
        allowed &= asked.nr_cell_id == cell.config.cell_identity
    if not (is_static or allowed):
        wrong.append(control)


def check_belief(site):
    """What the xApp takes for in force is so."""
    cell = steered_cell(site)
    view, gnb = site.view(cell.config.name), getattr(site, cell.config.e2_node)
    reported = {int(ue) for ue in cell.connection.controls.ue_ids} if cell.connection else set(gnb.caps)
    if view.is_static:
        assert all(each == STATIC for each in gnb.ratios.values())
        assert {gnb.caps.get(ue, 100) for ue in reported} <= {100}
    if cell.connection and cell.connection.controls.settled and not cell.connection.controls.is_moving:
        believed = {sst: astuple(each.in_force) for sst, each in enumerate(view.slices, 1)}
        assert believed == gnb.ratios[cell.config.cell_identity]


@pytest.mark.parametrize("seed", range(8))
def test_whatever_happens_the_static_ratios_return_and_no_other_goes_astray(site, seed):
    draw, wrong = random.Random(seed), []
    site.on_control = partial(check_control, site, wrong=wrong)
    site.a.has_delivered = site.b.has_delivered = False  # They never freeze, so any silence is the link's.

    async def step():
        gnb, name = draw.choice(site.gnbs), steered_cell(site).config.name
        match draw.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]:
            case "report":
                gnb.connect()
                gnb.report(draw.choice(LOADS))
            case "obey" if gnb.inbox:
                gnb.obey()
            case "refuse" if gnb.inbox and gnb.refusals < GONE_REFUSALS - 1:
                gnb.refuse()
            case "lose a control" if gnb.inbox:
                gnb.inbox.popleft()
            case "answer" if gnb.answers:
                gnb.answer(draw.randrange(len(gnb.answers)))
            case "lose an answer" if gnb.answers:
                gnb.answers.pop()
            case "wait":
                await site.wait(draw.choice((0.5, 1, 3)))
            case "lose the link":
                gnb.close("it is lost")
            case "restart":
                gnb.restart()
            case "reset" if gnb.session:
                gnb.session.reset(gnb.functions)
            case "command":
                await site.cells.set_mode(name, draw.random() < 0.7)
            case "edit":
                keys = draw.choice("xy"), draw.choice("aab"), draw.choice(CELL_IDS), draw.choice(("ccc", "ccc", "rc"))
                await site.write(cell_text(*keys, apply=draw.random() < 0.8))

    async def troubled():
        for _ in range(150):
            await step()
            check_belief(site)

    for _ in range(3):
        site.run(troubled)

    @site.run
    async def calm():
        for gnb in site.gnbs:
            await site.write(cell_text(node=gnb.name, apply=False))
            gnb.connect()
            await site.wait(7, CALM)
            assert (gnb.is_static, site.view().is_static) == (True, True)
        assert site.faults() == []

    assert wrong == []
    assert len(site.a.controls + site.b.controls) > 10
    assert not RestoreFiles(site.data_dir).has(None)


def test_an_acknowledgement_that_is_overtaken_does_not_count_as_the_last_word(site):
    @site.run
    async def life():
        site.a.connect()
        for load in (CALM, CONTENDED):
            site.a.report(load)
            site.a.obey()
        site.a.answer(1)
        site.a.answer(0)
        assert site.view().slices[2].in_force.max_prb_ratio == site.a.ratios[CELL_IDS[0]][3][1] < 50


@pytest.mark.parametrize("damaged", [False, True])
def test_after_a_kill_neither_a_refusal_nor_a_damaged_note_ends_the_restoring(site, damaged):
    site.run(site.steer)
    site.file.write_text(cell_text(apply=False))
    for path in (site.data_dir / "restore").iterdir() if damaged else ():
        path.write_bytes(b"")

    @site.run
    async def life():
        assert (site.faults(), site.view().is_static) == (["not_connected", "ratios_left"], False)
        site.cells._has_replicas = True
        assert site.view().faults[1].what.endswith("unless another replica steers it")
        site.a.connect()
        site.a.refuse()
        site.a.answer()
        await site.wait(3, CALM)
        assert (site.a.is_static, site.faults()) == (True, [])


def test_a_note_outlasts_a_link_on_which_ccc_is_not_yet_offered(site):
    site.run(site.steer)
    site.file.write_text(cell_text(apply=False))

    @site.run
    async def life():
        site.a.functions = (KPM,)
        site.a.connect()
        await site.wait(3, CALM)
        site.a.session.reset((KPM, CCC))
        site.a.catch_up()
        assert site.a.is_static


def test_after_a_kill_a_capped_ue_is_freed_although_the_first_report_lacks_it(site):
    site.file.write_text(cell_text(control="rc"))
    site.run(site.steer)
    site.file.write_text(cell_text(control="rc", apply=False))

    @site.run
    async def life():
        site.a.connect()
        await site.wait(1, LOADS[3])
        await site.wait(2, CALM)
        assert site.a.is_static


def test_a_wrong_cell_id_leaves_nothing_to_restore_and_its_correction_works(site):
    @site.run
    async def life():
        await site.write(cell_text(cell_id="00000000F"))
        site.a.connect()
        await site.wait(2, CONTENDED)
        assert (site.faults(), site.view().is_static) == (["control_refused"], True)
        site.a.report()
        site.a.inbox.clear()
        await site.write(cell_text(cell_id=CELL_IDS[1]))
        await site.wait(6, CONTENDED)
        assert site.a.ratios[CELL_IDS[0]] == STATIC != site.a.ratios[CELL_IDS[1]]


def test_a_node_that_loses_its_cell_is_restored_although_a_control_is_lost(site):
    @site.run
    async def life():
        await site.steer()
        await site.write(cell_text(node="b"))
        site.a.inbox.clear()
        await site.wait(5, CALM)
        sent = len(site.a.controls)
        assert site.a.is_static
        await site.wait(5, CONTENDED)
        assert len(site.a.controls) == sent


def test_a_node_that_lost_its_cell_while_the_xapp_was_dead_is_named_and_gets_no_control(site):
    site.run(site.steer)
    site.file.write_text(cell_text(node="b"))

    @site.run
    async def life():
        site.a.controls.clear()
        site.a.connect()
        await site.wait(1)
        assert (list(site.cells.faults), site.a.controls) == (["ratios_left"], [])


def test_with_a_full_disk_the_file_is_still_followed_and_a_lost_link_still_restored(site, monkeypatch):
    def refuse(_):
        raise StorageFailed("the disk is full")

    @site.run
    async def life():
        await site.cells.set_mode("lab", True)
        monkeypatch.setattr(site.store.folder, "draft", refuse)
        (blocked := site.data_dir / "restore").touch()
        await site.steer()
        assert site.faults() == ["cannot_write"]
        site.a.close("it is lost")
        for apply in (False, True, False):
            await site.write(cell_text(apply=apply))
            assert site.view().mode == ("applying" if apply else "watching")
        blocked.unlink()
        await site.wait(1)
        assert len(list(blocked.iterdir())) == 1
        site.a.connect()
        await site.wait(1, CALM)
        assert (site.a.is_static, site.faults()) == (True, [])


def test_a_replica_restores_what_another_with_the_same_folder_left_in_force(site):
    site.file.write_text(cell_text(apply=False))

    @site.run
    async def life():
        RestoreFiles(site.data_dir).keep("a", Note([(3, None, *STATIC[3])], False))
        site.a.ratios[CELL_IDS[0]][3] = (0, 10)
        site.a.connect()
        await site.wait(1, CALM)
        assert site.a.is_static


def test_a_cell_that_either_of_two_nodes_could_serve_is_only_watched(site):
    @site.run
    async def life():
        await site.write(cell_text(node=None))
        for leaves in (True, False):
            await site.steer()
            site.b.connect()
            await site.wait(1, CONTENDED)
            assert (site.a.is_static, site.b.controls, site.faults()) == (True, [], ["several_nodes"])
            with pytest.raises(Conflict, match="e2_node"):
                await site.cells.set_mode("lab", True)
            if leaves:
                site.b.close("it left")
                assert site.faults() == []
        site.a.close("it left")
        assert site.view().faults[-1].fix == "Set e2_node to one that is connected: b."
        await site.write(cell_text(node="b"))
        await site.wait(1, CONTENDED)
        assert (site.b.is_static, site.faults()) == (False, [])


def test_the_cap_of_a_ue_that_is_missed_in_a_report_is_sent_again_and_of_one_that_left_is_forgotten(site):
    @site.run
    async def life():
        await site.write(cell_text(control="rc"))
        await site.steer()
        await site.wait(0.5, LOADS[3])
        site.a.caps.clear()
        await site.wait(0.5, CONTENDED)
        assert site.a.caps[2] < 100
        await site.cells.set_mode("lab", False)
        site.a.inbox.clear()
        await site.wait(8, LOADS[3])
        assert (site.faults(), list((site.data_dir / "restore").iterdir())) == ([], [])


def test_the_fault_of_a_refused_twin_ends_by_itself(site):
    @site.run
    async def life():
        await site.steer()
        with pytest.raises(Conflict):
            site.cells.admit("A")
        await site.wait(1, CALM)
        assert list(site.cells.faults) == ["duplicate_node"]
        site.now_s += cells.DUPLICATE_S
        await site.wait(1)
        assert site.cells.faults == {}


def test_a_slice_with_no_sla_does_not_count_as_meeting_one(site):
    site.file.write_text(cell_text().replace("dl_bps = 3e6", ""))

    @site.run
    async def life():
        await site.steer()
        assert [each.status for each in site.view().slices] == ["missed", "missed", "best effort"]


def test_of_many_nodes_only_those_with_a_note_have_it_read(tmp_path, monkeypatch):
    replica, files, nodes = RestoreFiles(tmp_path), RestoreFiles(tmp_path), [f"gnb_{n}" for n in range(1000)]
    assert files.to_restore(nodes) == []
    replica.keep("GNB_7", Note([], True))
    replica.keep("gnb_8", Note([], False, froze=True))
    load, loaded = files._load, []
    monkeypatch.setattr(files, "_load", lambda name: loaded.append(name) or load(name))
    assert (files.to_restore(nodes), len(loaded)) == (["gnb_7"], 2)
