"""A policy through each transport, while simulators, a scrape and a shadow run. Arguments choose other policies."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
import onnx

from benchmarks.e2 import echoed, time_controls
from benchmarks.floors import redis_floor, rest_floor
from benchmarks.harness import time_calls, xapp_on_redis
from benchmarks.kpm import indication
from benchmarks.page import watchers
from benchmarks.policies import cases
from benchmarks.scale import scaled
from benchmarks.support.e2_nodes import Node, cells_options, recording
from benchmarks.support.processes import Xapp, environment, eventually
from benchmarks.tables import record
from benchmarks.wrk import LOAD_CORE
from xapp.client import Client, Request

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


def paces(call: Callable[[], Any] | Node) -> list[list[float]]:
    """Return p50 and p99 in µs, back to back and at 100 calls a second."""
    timed = partial(time_controls if isinstance(call, Node) else time_calls, call)
    loads = timed(1.5, 0), timed(10, 0.01)
    return [[load.p50_us, load.p99_us] for load in loads]


def main(*chosen: str) -> None:
    reports: dict[str, list[Request]] = {r[0].policy: r for label, r in cases() if label.endswith("report")}
    rows = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        xapp, _, streams = stack.enter_context(xapp_on_redis(*cells_options(folder, 1, 12)))
        post = partial(xapp.client.call, "POST")
        for problem, nodes in SIMULATORS.items():
            stack.enter_context(simulator(xapp, problem, nodes))
        stack.enter_context(watchers(xapp, pages=0))
        for name in chosen or ["ran"]:
            one = reports[name][0]
            calls = {"REST": partial(xapp.client.send, one), "Redis": partial(streams.send, one)}
            if name == "ran":
                calls["`/kpm`, 12 UEs"] = partial(post, "/kpm", indication(xapp, 3, 4))
            with shadow(xapp, name):
                rows += [(f"`{name}`", transport, *paces(call)) for transport, call in calls.items()]
                if name == "ran":
                    with (node := Node(folder, 0, 12)).socket:
                        time_controls(node, 3, 0)  # The history's workers start meanwhile, on the xApp's core.
                        rows.append(("`ran`", "E2, 12 UEs", *paces(node)))
        with rest_floor() as url, Client(url) as bare, redis_floor() as bare_streams:
            rows.append(("floor", "REST", *paces(partial(bare.call, "POST", "/decide", msgspec.json.encode(one)))))
            rows.append(("floor", "Redis", *paces(partial(bare_streams.send, one))))
        with echoed(recording(12).messages[0]) as echo:
            rows.append(("floor", "E2", *paces(echo)))
        assert not xapp.metric("xapp_rejections_total")
    record("mixed_load", ("Policy", "Transport", "Back to back", "At 100/s"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
