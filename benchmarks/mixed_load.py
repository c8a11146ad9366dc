"""A policy through each transport, while simulators, a scrape and a shadow run. Arguments choose other policies."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import msgspec
import onnx

from benchmarks.floors import redis_floor, rest_floor
from benchmarks.harness import time_calls, xapp_on_redis
from benchmarks.kpm import indication
from benchmarks.page import watchers
from benchmarks.policies import cases
from benchmarks.scale import scaled
from benchmarks.support.processes import Xapp, environment, eventually
from benchmarks.tables import record
from benchmarks.wrk import LOAD_CORE
from xapp.client import Client, Request

BATCH = 8
SIMULATORS = scaled({"backhaul": 20, "cell": 1, "aoi": 1}, {"backhaul": 1})
"""Nodes of each, in real time: 310 reports a second, and as many KPIs."""


@contextmanager
def simulator(xapp: Xapp, problem: str, nodes: int) -> Iterator[None]:
    """Run emulated nodes on the load's core, at idle priority so that the timed client never waits for it."""
    command = [*LOAD_CORE, *scaled(("chrt", "--idle", "0"), ()), sys.executable, "-m", "simulator", "run", problem]
    command += ["--realtime", "--url", xapp.url, "--nodes", str(nodes), "--deadline", "5"]
    with subprocess.Popen(command, env=environment(OPENBLAS_NUM_THREADS="1"), stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: xapp.metric("xapp_kpi_score_count", policy=problem))
            yield
            assert process.poll() is None
        finally:
            process.kill()


@contextmanager
def shadow(xapp: Xapp, name: str) -> Iterator[None]:
    """Give a policy a shadow version inside the block."""
    model = onnx.load_from_string(xapp.client.download(name))
    model.doc_string = "The same actor as another version."
    xapp.client.push(name, model.SerializeToString(), "shadow")
    yield
    eventually(lambda: xapp.metric("xapp_shadow_difference_count", policy=name))
    xapp.client.rollback(name)


def paces(call: Callable[[], Any]) -> list[list[float]]:
    """Return p50 and p99 in µs, back to back and at 100 calls a second."""
    loads = time_calls(call, 1.5), time_calls(call, 6, 0.01)
    return [[load.p50_us, load.p99_us] for load in loads]


def main(*chosen: str) -> None:
    reports: dict[str, list[Request]] = {r[0].policy: r for label, r in cases() if label.endswith("report")}
    rows = []
    with xapp_on_redis() as (xapp, _, streams), ExitStack() as stack:
        post = partial(xapp.client.call, "POST")
        for problem, nodes in SIMULATORS.items():
            stack.enter_context(simulator(xapp, problem, nodes))
        stack.enter_context(watchers(xapp, pages=0))
        for name in chosen or ["ran"]:
            one, batch = reports[name][0], msgspec.json.encode({"requests": reports[name][:BATCH]})
            calls = {
                "REST": partial(xapp.client.send, one),
                f"batch of {BATCH}": partial(post, "/decide/batch", batch),
                "Redis": partial(streams.send, one),
            }
            if name == "ran":
                for slices, ues_each in ((3, 4), (8, 8)):
                    calls[f"`/kpm`, {slices * ues_each} UEs"] = partial(
                        post, "/kpm", indication(xapp, slices, ues_each)
                    )
            with shadow(xapp, name):
                rows += [(f"`{name}`", transport, *paces(call)) for transport, call in calls.items()]
        with rest_floor() as url, Client(url) as bare, redis_floor() as bare_streams:
            rows.append(("floor", "REST", *paces(partial(bare.call, "POST", "/decide", msgspec.json.encode(one)))))
            rows.append(("floor", "Redis", *paces(partial(bare_streams.send, one))))
        assert not xapp.metric("xapp_rejections_total")
    record("mixed_load", ("Policy", "Transport", "Back to back", "At 100/s"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
