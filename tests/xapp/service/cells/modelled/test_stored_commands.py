"""What becomes of an operator's `apply` and `watch` when the file changes or the disk fails."""

import pytest

from tests.xapp.service.cells.modelled.model import cell_text
from xapp.errors import StorageFailed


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
