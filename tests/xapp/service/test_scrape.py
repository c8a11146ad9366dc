import asyncio
import math

import pytest
from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest

from xapp.service import scrape as scraping
from xapp.service.scrape import CHUNK_LINES, scrape


@pytest.mark.parametrize("deadline_s", [math.inf, 0])
def test_a_scrape_is_the_librarys_own_text_and_lets_others_in_while_it_has_time(monkeypatch, deadline_s):
    monkeypatch.setattr(scraping, "DEADLINE_S", deadline_s)
    disable_created_metrics()
    registry = CollectorRegistry()
    Counter("unused", "No samples.", ["name"], registry=registry)
    seconds = Histogram("seconds", "Two\nlines.", ["name"], registry=registry)
    for count in range(CHUNK_LINES):
        seconds.labels(f'a "name"\n{count}').observe(count)

    async def run():
        task, turns = asyncio.create_task(scrape(registry)), 0
        while not task.done():
            turns += 1
            await asyncio.sleep(0)
        return task.result(), turns

    text, turns = asyncio.run(run())
    assert text == generate_latest(registry)
    assert turns > text.count(b"\n") / CHUNK_LINES if deadline_s else turns == 1
