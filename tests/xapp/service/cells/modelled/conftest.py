"""Cells beside modelled gNBs, on a clock that the test moves."""

import asyncio
import logging

import pytest

from tests.support.processes import options_for
from tests.xapp.service.cells.modelled.model import Site
from xapp.service.cells import cells, controller, describe, restorer
from xapp.service.service import Service


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    async def make():
        made = Service(options_for(tmp_path_factory.mktemp("engine")))
        made.policies.add_shipped()
        made.store.folder.close()
        made.engine._on_decided = lambda _: None
        return made

    return asyncio.run(make())


@pytest.fixture
def site(tmp_path, service, monkeypatch, caplog):
    async def at_once(function, *arguments):
        return function(*arguments)

    made = Site(tmp_path, service)
    for module in (cells, controller, describe, restorer):
        monkeypatch.setattr(module, "perf_counter", lambda: made.now_s)
    monkeypatch.setattr(asyncio, "to_thread", at_once)
    yield made
    assert [each.message for each in caplog.get_records("call") if each.exc_info and each.levelno > logging.INFO] == []
