"""What becomes of an operator's commands when the file changes, the gNB restarts or the disk fails."""

import pytest

from tests.support.e2_node import CALM
from tests.xapp.service.cells.modelled.model import cell_text
from xapp.errors import Conflict, StorageFailed


def test_apply_does_not_follow_a_cell_to_another_node_or_out_of_the_file_but_watch_does(site):
    @site.run
    async def life():
        for apply in (True, False):
            await site.write(cell_text(apply=not apply))
            for texts in ([cell_text(node="b", apply=not apply)], [cell_text("other"), cell_text(apply=not apply)]):
                await site.cells.set_mode("lab", apply)
                for text in texts:
                    await site.write(text)
                assert site.view().mode == "watching"


def test_a_cell_whose_stored_command_is_damaged_is_only_watched(site):
    site.run(lambda: site.cells.set_mode("lab", False))
    [record] = (site.data_dir / "records").iterdir()
    record.write_bytes(b"")

    @site.run
    async def life():
        assert site.view().mode == "watching"
        await site.cells.set_mode("lab", True)
        assert site.view().mode == "applying"


def test_a_watch_that_could_not_be_stored_is_stored_once_it_can_be(site, monkeypatch):
    def refuse(_):
        raise StorageFailed("the disk is full")

    @site.run
    async def life():
        await site.steer()
        with monkeypatch.context() as full:
            full.setattr(site.store.folder, "draft", refuse)
            with pytest.raises(StorageFailed, match="is watching"):
                await site.cells.set_mode("lab", False)
        await site.wait(6)
        await site.cells.assign("lab", "0", "video")  # Changes are stored in order, so the watch is stored by now.

    @site.run
    async def next_life():
        assert site.view().mode == "watching"


def strays(site):
    site.a.connect()
    site.a.report(CALM | {7: CALM[0], 8: CALM[0]})
    return site.view().ues_in_no_slice


def test_an_assignment_outlasts_an_e2_reset_but_not_a_restart_of_the_gnb(site):
    @site.run
    async def life():
        site.a.connect()
        await site.cells.assign("lab", "7", "video")
        site.a.session.reset(site.a.functions)
        assert strays(site) == ["8"]
        site.a.restart()
        assert strays(site) == ["7", "8"]
        await site.cells.assign("lab", "8", "video")
        assert strays(site) == ["7"]

    @site.run
    async def next_life():
        assert strays(site) == ["7", "8"]


def test_an_assignment_that_has_ended_is_logged_and_does_not_return_with_the_clock(site, caplog):
    @site.run
    async def life():
        site.a.connect()
        await site.cells.assign("lab", "7", "video")
        first_ns = site.a.set_up_ns
        site.a.restart()
        assert strays(site) == ["7", "8"]
        assert sum("assignments have ended (1)" in getattr(record, "detail", "") for record in caplog.records) == 1
        site.a.set_up_ns = first_ns
        site.a.session.reset(site.a.functions)
        assert strays(site) == ["7", "8"]


def test_with_no_link_an_assignment_is_refused_unless_another_replica_may_hold_the_link(site):
    @site.run
    async def life():
        with pytest.raises(Conflict, match="not connected"):
            await site.cells.assign("lab", "7", "video")
        site.cells._has_replicas = True
        await site.cells.assign("lab", "7", "video")
        site.a.connect()
        assert strays(site) == ["7", "8"]
        cell = site.cells.cell("lab")
        link, cell.connection = cell.connection, None  # As at the other replica.
        await site.cells.assign("lab", "8", "video")
        cell.connection = link
        site.cells._configure("lab")
        assert strays(site) == ["7"]
