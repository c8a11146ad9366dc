"""200 swaps back to back, each of a file that the xApp has never seen, under full load.

Nothing is pinned, so a file is checked and loaded wherever there is room, as it is in use.
"""

import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.harness import print_table, resident_mb, time_calls
from benchmarks.wrk import Load, median, run_wrk
from tests.support.processes import Xapp
from tests.support.variants import blended
from xapp.client import Client, Request
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

SWAPS = 200
WINDOW_S = 5


def by_wrk(connections: int, url: str, body: bytes) -> Load:
    return run_wrk(f"{url}/decide", body, connections, WINDOW_S)


def by_client(url: str, body: bytes) -> Load:
    with Client(url) as client:
        return time_calls(lambda: client.call("POST", "/decide", body), WINDOW_S)


def swap_under_load(xapp: Xapp, load: Callable[[str, bytes], Load]) -> tuple[object, ...]:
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
    time.sleep(0.5)
    usual, worst_us = median(loads), max(window.p99_us for window in loads)
    return usual.per_s, usual.p99_us, worst_us, *checked.result(), before_mb, resident_mb(xapp.process.pid)


def main() -> None:
    rows = []
    for name, load in (("`Client`, 1", by_client), ("wrk, 1", partial(by_wrk, 1)), ("wrk, 32", partial(by_wrk, 32))):
        with tempfile.TemporaryDirectory() as folder:
            xapp = Xapp(Path(folder))
            try:
                rows.append((name, *swap_under_load(xapp, load)))
            finally:
                xapp.stop()
    head = ("Load, connections", "Requests/s", "p99, µs", "Worst p99", "Answers checked", "Wrong", "MB before", "After")
    print_table(f"{SWAPS} swaps, in windows of {WINDOW_S} s. A failed request would end the run", head, rows)


if __name__ == "__main__":
    main()
