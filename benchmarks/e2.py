"""From an E2 indication to its control, as the node sees it, and what many nodes cost."""

import os
import select
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness import cpu_s, pinned_xapp, resident_mb
from benchmarks.scale import scaled
from benchmarks.support.e2_nodes import Node, cells_options
from benchmarks.support.processes import Xapp
from benchmarks.tables import record
from benchmarks.wrk import LOAD_CORE

NO_CONTROL_S = 0.0015
"""A decision that changes nothing sends no control. After this long, the node asks whether one is coming."""


@contextmanager
def steered(nodes: int, ues: int, *options: str) -> Iterator[tuple[Xapp, list[Node]]]:
    """Run an xApp with its default options, history included, and connect its nodes from the load's core."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        xapp = stack.enter_context(pinned_xapp(*cells_options(Path(name), nodes, ues), *options))
        stack.callback(os.sched_setaffinity, 0, os.sched_getaffinity(0))
        os.sched_setaffinity(0, {int(LOAD_CORE[-1])})
        connected = [Node(Path(name), number, ues) for number in range(nodes)]
        for node in connected:
            stack.callback(node.socket.close)
        yield xapp, connected


def latencies_us(node: Node, count: int, period_s: float) -> np.ndarray:
    """Send `count` indications, one in every period, and return the time to each control that they bring."""
    times, due_s = [], time.perf_counter()
    for _ in range(count):
        pdu = next(node.indications)
        time.sleep(max((due_s := due_s + period_s) - time.perf_counter(), 0))
        started_s = time.perf_counter()
        node.socket.send(pdu)
        if control := node.control(NO_CONTROL_S):
            times.append(time.perf_counter() - started_s)
            node.acknowledge(control)
        due_s = max(due_s, time.perf_counter() - period_s / 2)
    return np.array(times) * 1e6


def carry(xapp: Xapp, nodes: list[Node], seconds: float) -> list[float]:
    """Have each node report once a second. Return the share of a core, the reports decided, and the controls."""
    poll, by_descriptor = select.epoll(), {node.socket.fileno(): node for node in nodes}
    for descriptor in by_descriptor:
        poll.register(descriptor, select.EPOLLIN)
    before = xapp.metric("xapp_decision_seconds_count", transport="e2")
    started_s, used_s, controls = time.perf_counter(), cpu_s(xapp.process.pid), 0
    with poll:
        for sent in range(count := max(int(seconds * len(nodes)), 1)):
            time.sleep(max(started_s + sent / len(nodes) - time.perf_counter(), 0))
            node = nodes[sent % len(nodes)]
            node.socket.send(next(node.indications))
            time.sleep(min(0.5 / len(nodes), 0.01))
            for descriptor, _ in poll.poll(0):
                by_descriptor[descriptor].acknowledge(os.read(descriptor, 1 << 16))
                controls += 1
    share = (cpu_s(xapp.process.pid) - used_s) / (time.perf_counter() - started_s)
    return [share, (xapp.metric("xapp_decision_seconds_count", transport="e2") - before) / count, controls / count]


def main() -> None:
    rows = []
    for ues in scaled((12, 48), (12,)):
        with steered(1, ues) as (_, [node]):
            latencies_us(node, scaled(50, 0), 0.002)
            for per_s in scaled((500, 100), (500,)):
                times = latencies_us(node, scaled(10 * per_s if ues == 12 else 3 * per_s, 2), 1 / per_s)
                rows.append([ues, per_s, *np.percentile(times, [50, 99])])
    record("e2", ["UEs", "Indications/s", "p50, µs", "p99, µs"], rows)

    rows = []
    for count in scaled((1000,), (3,)):
        with steered(count, 12) as (xapp, nodes):
            carry(xapp, nodes, scaled(2, 0))
            rows.append([count, *carry(xapp, nodes, scaled(20, 0)), resident_mb(xapp.process.pid)])
    shares = [("Share of a core", ".0%"), ("Reports decided", ".1%"), ("Reports that brought a control", ".0%")]
    record("e2_nodes", ["Nodes", *shares, "Memory, MB"], rows)


if __name__ == "__main__":
    main()
