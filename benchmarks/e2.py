"""From an E2 indication to its control, as the node sees it, and what many nodes cost."""

import re
import select
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.floors import e2_floor
from benchmarks.harness import children, cpu_s, on_load_core, percentiles_us, pinned_xapp, resident_mb, time_calls
from benchmarks.scale import scaled
from benchmarks.support.e2_nodes import Node, cells_options
from benchmarks.support.processes import Xapp, eventually
from benchmarks.tables import record

NO_CONTROL_S = 0.0015
"""A decision that changes nothing sends no control. After this long, the node asks whether one is coming."""
PAUSES_S = (0, 0.01)


@contextmanager
def steered(nodes: int, ues: int, *options: str) -> Iterator[tuple[Xapp, list[Node]]]:
    """Run an xApp with its default options, history included, and connect its nodes from the load's core."""
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        xapp = stack.enter_context(pinned_xapp(*cells_options(Path(name), nodes, ues), *options))
        stack.enter_context(on_load_core())
        connected = [Node(Path(name), number, ues) for number in range(nodes)]
        for node in connected:
            stack.callback(node.socket.close)
        yield xapp, connected


def time_controls(node: Node, seconds: float, pause_s: float) -> list[float]:
    """Send indications with a pause between them, and time those that bring a control."""
    times, started_s = [], time.perf_counter()
    with on_load_core():
        while time.perf_counter() < started_s + scaled(seconds, 0) or not times:
            pdu, sent_s = next(node.indications), time.perf_counter()
            node.socket.send(pdu)
            if control := node.control(NO_CONTROL_S):
                times.append(time.perf_counter() - sent_s)
                assert node.acknowledge(control), "the xApp subscribed again"
            if pause_s:
                time.sleep(pause_s)
            else:
                node.catch_up()
    return times


@contextmanager
def echoed(pdu: bytes) -> Iterator[Callable[[], Any]]:
    """Yield a call that sends a PDU to the floor, and takes it back."""
    with e2_floor() as link:
        yield lambda: (link.send(pdu), link.recv(1 << 16))


class Carried(NamedTuple):
    """Shares of a core and of the reports, and the waits for controls: p50, p99 and the longest."""

    core: float
    decided: float
    writer_core: float
    waits_ms: list[float]


def carry(xapp: Xapp, nodes: list[Node], seconds: float, meanwhile: Callable[[], Any] = tuple) -> Carried:
    """Have each node report once a second, evenly spread. `meanwhile` is called once, in a thread."""
    by_descriptor, sent_s, waits_s = {node.socket.fileno(): node for node in nodes}, {}, []
    pid, decided, count = xapp.process.pid, _decided(xapp), max(int(seconds * len(nodes)), 1)
    with select.epoll() as poll, ThreadPoolExecutor(1) as pool:
        for descriptor in by_descriptor:
            poll.register(descriptor, select.EPOLLIN)

        def take_controls(until_s: float) -> None:
            # epoll's own time limit is in whole milliseconds.
            while (left_s := until_s - time.perf_counter()) > 0 and select.select([poll.fileno()], [], [], left_s)[0]:
                for descriptor, _ in poll.poll(0):
                    node = by_descriptor[descriptor]
                    came_s = time.perf_counter()
                    if node.acknowledge(node.socket.recv(1 << 16)) and node in sent_s:
                        waits_s.append(came_s - sent_s.pop(node))

        started_s, used_s, written_s = time.perf_counter(), cpu_s(pid), _children_s(pid)
        other = pool.submit(meanwhile)
        for sent in range(count):
            take_controls(started_s + sent / len(nodes))
            node = nodes[sent % len(nodes)]
            sent_s[node] = time.perf_counter()
            node.socket.send(next(node.indications))
        took_s, used_s, written_s = time.perf_counter() - started_s, cpu_s(pid) - used_s, _children_s(pid) - written_s
        take_controls(time.perf_counter() + 0.05)
        other.result()
    waits_ms = list(np.percentile(waits_s or [0], [50, 99, 100]) * 1e3)
    return Carried(used_s / took_s, (_decided(xapp) - decided) / count, written_s / took_s, waits_ms)


def _decided(xapp: Xapp) -> float:
    """Parsing all of a large scrape would keep the nodes silent for seconds."""
    counts = re.findall(rb'xapp_decision_seconds_count\{.*"e2"\} (\S+)', xapp.client.call("GET", "/metrics"))
    return sum(map(float, counts))


def _children_s(pid: int) -> float:
    return sum(map(cpu_s, children(pid)))


def _edit_cells(xapp: Xapp, file: Path) -> None:
    """Change every cell, and wait until the xApp has read the file."""
    file.write_text(file.read_text().replace("apply = true", "apply = true\nmax_step = 99"))
    eventually(lambda: "is read again" in xapp.log())


def main() -> None:
    rows = []
    for ues in scaled((12, 36), (12,)):
        with steered(1, ues) as (_, [node]):
            time_controls(node, 1.5, 0)  # The history's writer starts meanwhile.
            rows.append(
                [f"{ues} UEs", *(percentiles_us(time_controls(node, 3 + 500 * pause, pause)) for pause in PAUSES_S)]
            )
    with echoed(next(node.indications)) as echo:
        rows.append(["floor", *(time_calls(echo, 1 + 500 * pause, pause)[:2] for pause in PAUSES_S)])
    record("e2", ["Indication", "Back to back", "At 100/s"], rows)

    rows = []
    with steered(scaled(1000, 3), 12) as (xapp, nodes):
        get = partial(xapp.client.call, "GET")
        carry(xapp, nodes, scaled(3, 0))
        for what, seconds, meanwhile in (
            ("Nothing", 15, tuple),
            ("A scrape", 5, partial(get, "/metrics")),
            ("`GET /cells`", 5, partial(get, "/cells")),
            ("Every cell is edited", 5, partial(_edit_cells, xapp, nodes[0].folder / "cells.toml")),
        )[: scaled(None, 2)]:
            core, decided, writer_core, waits_ms = carry(xapp, nodes, scaled(seconds, 0), meanwhile)
            rows.append([what, core, writer_core, decided, waits_ms, resident_mb(xapp.process.pid)])
    shares = [("xApp's core", ".0%"), ("Writer's core", ".0%"), ("Decided", ".1%")]
    record("e2_nodes", ["Meanwhile", *shares, ("p50 / p99 / longest, ms", ".0f"), "MB"], rows)


if __name__ == "__main__":
    main()
