import asyncio

from prometheus_client import CollectorRegistry, Counter, Histogram, disable_created_metrics, generate_latest

from xapp.service.scrape import BITE_LINES, scrape


def test_a_scrape_in_bites_is_the_librarys_own_text_and_lets_others_in():
    disable_created_metrics()
    registry = CollectorRegistry()
    Counter("unused", "No samples.", ["name"], registry=registry)
    seconds = Histogram("seconds", "Two\nlines.", ["name"], registry=registry)
    for count in range(BITE_LINES):
        seconds.labels(f'a "name"\n{count}').observe(count)

    async def run():
        scraping, turns = asyncio.create_task(scrape(registry)), 0
        while not scraping.done():
            turns += 1
            await asyncio.sleep(0)
        return scraping.result(), turns

    text, turns = asyncio.run(run())
    assert text == generate_latest(registry)
    assert turns > text.count(b"\n") / BITE_LINES
