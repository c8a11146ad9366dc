"""What the timing benchmarks share."""

import os
import resource
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.scale import scaled
from benchmarks.support.processes import RedisServer, Xapp
from benchmarks.tables import markdown
from benchmarks.wrk import LOAD_CORE, SERVER_CORE, Load
from xapp.client import RedisClient


@contextmanager
def running_xapp(*options: str, **keywords: Any) -> Iterator[Xapp]:
    """Run an xApp with a temporary data folder."""
    with tempfile.TemporaryDirectory() as folder:
        xapp = Xapp(Path(folder), *options, **keywords)
        try:
            yield xapp
        finally:
            xapp.stop()


pinned_xapp = partial(running_xapp, prefix=SERVER_CORE)


@contextmanager
def pinned_redis() -> Iterator[RedisServer]:
    """A Redis on the load's core."""
    redis = RedisServer(prefix=LOAD_CORE)
    try:
        yield redis
    finally:
        redis.stop()


@contextmanager
def xapp_on_redis(*options: str) -> Iterator[tuple[Xapp, RedisServer, RedisClient]]:
    """Run a pinned xApp on a pinned Redis, and yield both with a client of the streams."""
    with pinned_redis() as redis, pinned_xapp("--redis", redis.url, *options) as xapp, RedisClient(redis.url) as client:
        yield xapp, redis, client


def cpu_time_s(call: Callable[[], Any]) -> float:
    """Return the CPU time of one call, with the garbage collector on."""
    return timeit.timeit(call, "gc.enable()", time.process_time, number=1)


@contextmanager
def on_load_core() -> Iterator[None]:
    """Keep this thread on the load's core for the length of the block."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {int(LOAD_CORE[-1])})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def round_trips_s(call: Callable[[], Any], seconds: float = 2, pause_s: float = 0) -> list[float]:
    """Call back to back, or with a pause between calls, from the load's core. Return how long each took."""
    with on_load_core():
        call()
        times, until = [], time.perf_counter() + scaled(seconds, 0)
        while (before := time.perf_counter()) < until or not times:
            call()
            times.append(time.perf_counter() - before)
            if pause_s:
                time.sleep(pause_s)
    return times


def percentiles_us(times_s: Sequence[float]) -> list[float]:
    """Return p50 and p99."""
    return (np.percentile(times_s, [50, 99]) * 1e6).tolist()


def time_calls(call: Callable[[], Any], seconds: float = 2, pause_s: float = 0) -> Load:
    """Return the figures of `round_trips_s`."""
    started_s = time.perf_counter()
    times_s = round_trips_s(call, seconds, pause_s)
    return Load(*percentiles_us(times_s), len(times_s) / (time.perf_counter() - started_s))


def resident_mb(pid: int) -> float:
    """Return a process's resident memory."""
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_s(pid: int) -> float:
    """Return the CPU time of a process's threads so far."""
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def children(pid: int) -> list[int]:
    """Return the running processes that a process has started, such as the history's writer."""
    return [int(child) for path in Path(f"/proc/{pid}/task").glob("*/children") for child in path.read_text().split()]


def children_cpu_s() -> float:
    """Return the CPU time of the child processes that have ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_table(title: str, head: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print a table that is not kept as JSON."""
    print(f"\n{title}\n\n{markdown(head, rows)}", end="", flush=True)
