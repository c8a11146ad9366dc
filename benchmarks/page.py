"""What five open pages and a scrape every second cost /decide, and what pages cost beside many cells."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import msgspec
import numpy as np

from benchmarks.e2 import carry, steered
from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.support.processes import Xapp, eventually
from benchmarks.tables import record
from benchmarks.wrk import LOAD_CORE, Load, median, run_wrk
from xapp.client import Client
from xapp.wire import DEFAULT_POLICY

PAGES = 5
POLL_S = 0.5
SCRAPE_S = 1.0
CELL_PATHS = ("/page/cells", "/cells/cell-0/series?span=minute")
"""What a page with one open cell adds to each poll. It asks for the series only half as often."""
ROUNDS = scaled(7, 1)


class _Cursor(msgspec.Struct):
    latest: int


@contextmanager
def watchers(xapp: Xapp, pages: int = PAGES, paths: Sequence[str] = (), scrape: bool = True) -> Iterator[None]:
    """A scrape, and the requests of pages, spread evenly in time. Real browsers would take the cores from wrk."""
    stop = threading.Event()

    def watch(first_s: float, every_s: float, is_page: bool) -> None:
        os.sched_setaffinity(0, {int(LOAD_CORE[-1])})
        after, wait_s = -1, first_s
        with Client(xapp.url, timeout_s=60) as client:
            while not stop.wait(wait_s):
                reply, wait_s = client.call("GET", f"/page/live?after={after}" if is_page else "/metrics"), every_s
                if is_page:
                    after = msgspec.json.decode(reply, type=_Cursor).latest
                    for path in paths:
                        client.call("GET", path)

    plans = [(POLL_S * page / pages, POLL_S, True) for page in range(pages)] + [(0.05, SCRAPE_S, False)] * scrape
    with ThreadPoolExecutor(PAGES + 1) as pool:
        running = [pool.submit(watch, *plan) for plan in plans]
        try:
            yield
        finally:
            stop.set()
        for watcher in running:
            watcher.result()


def beside_cells() -> None:
    """Record the xApp's share of a core while each cell reports once a second, by the number of pages."""
    shares: dict[int, list[list[float]]] = {0: [], 1: [], PAGES: []}
    with steered(scaled(1000, 3), scaled(12, 3)) as (xapp, nodes):
        carry(xapp, nodes, scaled(2, 0))
        eventually(lambda: xapp.http.get(CELL_PATHS[-1]).is_success)
        for _ in range(scaled(3, 1)):
            for pages, own in shares.items():
                with watchers(xapp, pages, CELL_PATHS, scrape=False):
                    own.append(carry(xapp, nodes, scaled(4, 0))[:2])
    rows = [(len(nodes), pages, *np.median(own, axis=0)) for pages, own in shares.items()]
    record("page_cells", ("Cells", "Pages", ("Share of a core", ".1%"), ("Reports decided", ".1%")), rows)


def main() -> None:
    alone: list[Load] = []
    watched: list[Load] = []
    with pinned_xapp() as xapp:
        # A scrape grows with the policies that have decided.
        examples = {policy["name"]: xapp.client.policy(policy["name"])["example"] for policy in xapp.client.policies()}
        for example in examples.values():
            xapp.http.post("/decide", json=example).raise_for_status()
        url, body = f"{xapp.url}/decide", msgspec.json.encode(examples[DEFAULT_POLICY])
        for _ in range(ROUNDS):
            alone.append(run_wrk(url, body))
            with watchers(xapp):
                watched.append(run_wrk(url, body))
    rows = [
        (title, *load, load.p50_us / median(alone).p50_us - 1)
        for title, load in (("nobody", median(alone)), (f"{PAGES} pages and a scrape a second", median(watched)))
    ]
    head = ("Watching", "p50, µs", "p99, µs", "Requests/s", ("Change in p50", "+.1%"))
    record("page", head, rows)
    beside_cells()


if __name__ == "__main__":
    main()
