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
from benchmarks.harness import percentiles_us, round_trips_s, xapp_on_redis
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
ROUNDS = scaled(20, 1)

type Timer = Callable[[float, float], list[float]]
"""Takes the seconds for which to call and the pause between calls, and returns the round trips."""


@contextmanager
def simulator(xapp: Xapp, problem: str, nodes: int) -> Iterator[None]:
    """Run emulated nodes on the load's core, at idle priority, so that the timed client seldom waits for them."""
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


def paces(ours: Timer, floor: Timer) -> list[list[float]]:
    """Return p50 and p99 in µs: back to back, at 100 calls a second, and the floor's at that rate. The host's speed
    changes within a minute, so the last two take turns of a second."""
    back_to_back, sparse, sparse_floor = ours(1.5, 0), [], []
    for _ in range(ROUNDS):
        sparse += ours(1, 0.01)
        sparse_floor += floor(1, 0.01)
    return list(map(percentiles_us, (back_to_back, sparse, sparse_floor)))


def timer(call: Callable[..., Any], *arguments: Any) -> Timer:
    return partial(round_trips_s, partial(call, *arguments))


def main(*chosen: str) -> None:
    reports: dict[str, list[Request]] = {r[0].policy: r for label, r in cases() if label.endswith("report")}
    rows = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        xapp, _, streams = stack.enter_context(xapp_on_redis(*cells_options(folder, 1, 12)))
        for problem, nodes in SIMULATORS.items():
            stack.enter_context(simulator(xapp, problem, nodes))
        stack.enter_context(watchers(xapp, pages=0))
        bare = stack.enter_context(Client(stack.enter_context(rest_floor())))
        bare_streams = stack.enter_context(redis_floor())
        for name in chosen or ["ran"]:
            one = reports[name][0]
            bodies = {"REST": ("/decide", msgspec.json.encode(one))}
            if name == "ran":
                bodies["`/kpm`, 12 UEs"] = "/kpm", indication(xapp, 3, 4)
            with shadow(xapp, name):
                for label, (path, body) in bodies.items():
                    timers = (timer(client.call, "POST", path, body) for client in (xapp.client, bare))
                    rows.append((f"`{name}`", label, *paces(*timers)))
                rows.append((f"`{name}`", "Redis", *paces(timer(streams.send, one), timer(bare_streams.send, one))))
                if name == "ran":
                    with (node := Node(folder, 0, 12)).socket, echoed(recording(12).messages[0]) as echo:
                        time_controls(node, 3, 0)  # The history's workers start meanwhile, on the xApp's core.
                        rows.append(("`ran`", "E2, 12 UEs", *paces(partial(time_controls, node), timer(echo))))
        assert not xapp.metric("xapp_rejections_total")
    record("mixed_load", ("Policy", "Transport", "Back to back", "At 100/s", "Floor at 100/s"), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
