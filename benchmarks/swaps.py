"""200 swaps back to back, each of a file that the xApp has never seen, under full load.

Nothing is pinned, so a file is checked and loaded wherever there is room, as it is in use. A failed request
ends the run.
"""

import multiprocessing
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial

import msgspec
import numpy as np

from benchmarks.harness import resident_mb, running_xapp, time_calls
from benchmarks.scale import scaled
from benchmarks.support.processes import Xapp
from benchmarks.support.variants import blended
from benchmarks.tables import record
from benchmarks.wrk import Load, median, run_wrk
from xapp.client import Client, Request
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

SWAPS = scaled(200, 1)
WINDOW_S = 5


def by_wrk(connections: int, url: str, body: bytes) -> Load:
    """Return one window of load from wrk."""
    return run_wrk(f"{url}/decide", body, connections, WINDOW_S)


def by_client(url: str, body: bytes) -> Load:
    """Return one window of load from the Python client."""
    with Client(url) as client:
        return time_calls(lambda: client.call("POST", "/decide", body), WINDOW_S)


LOADS = [("`Client`, 1", by_client), ("wrk, 1", partial(by_wrk, 1)), ("wrk, 32", partial(by_wrk, 32))]


def swap_under_load(xapp: Xapp, load: Callable[[str, bytes], Load]) -> tuple[object, ...]:
    """Push every file while `load` runs, and return the table's row."""
    live = shipped_files()["rapo-td3"].read_bytes()
    files = [blended(live, swap / 400, swap) for swap in range(SWAPS)]
    request = Request("rapo-td3", "n", 1, xapp.client.policy("rapo-td3")["example_state"])
    policies = (Policy(file) for file in (live, *files))
    embb_share = {policy.version: policy.act(np.float32([request.state]))[0, 0] for policy in policies}
    body, done = msgspec.json.encode(request), threading.Event()

    def check() -> tuple[int, int]:
        with Client(xapp.url) as client:
            answers = [client.send(request) for _ in iter(partial(done.wait, 0.01), True)]
        # The decoder scales the shares to sum to 1, which these files' do already.
        errors = [abs(answer.decision["slice_share"]["embb"] - embb_share[answer.version]) for answer in answers]
        return len(answers), sum(error > 1e-5 for error in errors)

    with ThreadPoolExecutor() as pool, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        apart.submit(load, xapp.url, body).result()
        before_mb = resident_mb(xapp.process.pid)
        loading = pool.submit(lambda: [apart.submit(load, xapp.url, body).result() for _ in iter(done.is_set, True)])
        checked = pool.submit(check)
        try:
            for file in files:
                xapp.client.push("rapo-td3", file)
        finally:
            done.set()
        loads = loading.result()
    time.sleep(scaled(0.5, 0))
    usual, worst_us = median(loads), max(window.p99_us for window in loads)
    return usual.per_s, usual.p99_us, worst_us, *checked.result(), before_mb, resident_mb(xapp.process.pid)


def main() -> None:
    rows = []
    for name, load in scaled(LOADS, LOADS[1:2]):
        with running_xapp() as xapp:
            rows.append((name, *swap_under_load(xapp, load)))
    head = ("Load, connections", "Requests/s", "p99, µs", "Worst p99", "Answers checked", "Wrong", "MB before", "After")
    record("swaps", head, rows)


if __name__ == "__main__":
    main()
