"""What the timing benchmarks share."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.wrk import LOAD_CORE, SERVER_CORE, Load
from tests.support.processes import Xapp


@contextmanager
def pinned_xapp(*options: str) -> Iterator[Xapp]:
    with tempfile.TemporaryDirectory() as folder:
        xapp = Xapp(Path(folder), *options, prefix=SERVER_CORE)
        try:
            yield xapp
        finally:
            xapp.stop()


def time_calls(call: Callable[[], Any], seconds: float = 2, pause_s: float = 0) -> Load:
    """Call back to back, or with a pause between calls, from the load's core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {int(LOAD_CORE[-1])})
    try:
        call()
        times, started = [], time.perf_counter()
        while (before := time.perf_counter()) < started + seconds:
            call()
            times.append(time.perf_counter() - before)
            if pause_s:
                time.sleep(pause_s)
    finally:
        os.sched_setaffinity(0, cores)
    p50, p99 = np.percentile(times, [50, 99]) * 1e6
    return Load(p50, p99, len(times) / (before - started))


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def cpu_s(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def print_table(title: str, head: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """As Markdown."""

    def cell(value: Any) -> str:
        return (
            value
            if isinstance(value, str)
            else f"{value:,.0f}"
            if abs(value) >= 10 or value % 1 == 0
            else f"{value:.2f}"
        )

    lines = [head, ["---"] * len(head), *([cell(value) for value in row] for row in rows)]
    print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)
