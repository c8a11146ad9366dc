"""Each limit that the docs state, tried at it and just past it, on an xApp under a cap on memory.

python -m benchmarks.limits [WORD]    only the limits with WORD in their names
"""

import inspect
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.harness import print_table, resident_mb
from benchmarks.probes import a1, bodies, connections, files, rollouts, streams
from benchmarks.probes.bench import CAP_BYTES, Bench
from tests.support.processes import RedisServer
from xapp import wire
from xapp.cli import serve
from xapp.oran.messages import MAX_UES
from xapp.policy import limits
from xapp.problems.cell.scenario import MAX_PRBS, MAX_SLICES
from xapp.service import policies
from xapp.service.a1 import notifier, policy_type, routes
from xapp.service.a1 import policies as a1_policies
from xapp.service.store import policy_state
from xapp.transports.http import batcher, deciding, protocol
from xapp.transports.redis import commands

AGE_S = inspect.signature(serve).parameters["max_report_age"].default

Sides = Callable[[Any], tuple[Any, Any]]
"""From a limit to the amounts that are tried at it and past it."""


def near(below: float, above: float) -> Sides:
    return lambda value: (value - below, value + above)


def times(below: float, above: float) -> Sides:
    return lambda value: (value * below, value * above)


def by(keyword: str, probe: Callable[..., str]) -> Callable[[Bench, Any], str]:
    return lambda bench, amount: probe(bench, **{keyword: amount})


class Limit(NamedTuple):
    name: str
    value: float
    probe: Callable[[Bench, Any], str]
    at: str
    """The answer. After a colon come words that its detail must have."""
    past: str
    sides: Sides = near(0, 1)
    cap_s: float = 5


CLOCKED = near(1, protocol.CHECK_S + 1)
"""A connection's clock is read only now and then."""
ROUGHLY = times(0.5, 2)
KEPT, SHED, DROPPED = ("all kept", "trimmed"), ("200", "200, 1 of 503"), ("0 dropped", "1 dropped")
TOLD, EXITS = ("delivered", "failed"), ("200, in time", "200, in time")

WAITS = [
    Limit("Sending a request, s", protocol.REQUEST_S, connections.slow_sender, "200", "closed", CLOCKED, 45),
    Limit("Taking a reply, s", protocol.REQUEST_S, connections.slow_reader, "200", "closed", CLOCKED, 45),
    Limit("Idle after a reply, s", protocol.IDLE_S, connections.idler, "200", "closed", CLOCKED, 90),
    Limit("Idle from the start, s", protocol.IDLE_S, connections.silent, "200", "closed", CLOCKED, 90),
    Limit("Redis: idle reply stream, s", commands.REPLY_LIFE_S, streams.reply_life, "kept", "gone", near(1, 1), 70),
]
"""These run beside the rest."""

LIMITS = [
    Limit("Request, bytes", wire.MAX_REQUEST_BYTES, bodies.request_bytes, "200", "413"),
    Limit("State, numbers", wire.MAX_STATE_LENGTH, bodies.state, "422: takes 14 N", "422: length <="),
    Limit("Name, characters", wire.MAX_NAME_LENGTH, bodies.name, "200", "422"),
    Limit("Batch, bytes", wire.MAX_BATCH_BYTES, bodies.batch_bytes, "200", "413"),
    Limit("Batch, requests", wire.MAX_BATCH_ITEMS, bodies.batch, "200", "413"),
    Limit("KPIs, bytes", wire.MAX_KPI_BYTES, bodies.kpi_bytes, "204", "413"),
    Limit("KPIs", wire.MAX_BATCH_ITEMS, bodies.kpis, "204", "422"),
    Limit("Waiting requests", batcher.MAX_WAITING, connections.crowd, *SHED),
    Limit("Waiting batches, bytes", deciding.MAX_WAITING_BYTES, connections.heavy_crowd, *SHED),
    Limit("Unsent at a half-close, bytes", 0, connections.half_closer, "200", "closed"),
    Limit("SIGTERM to exit, s", connections.EXIT_S, connections.terminated, *EXITS, lambda _: ("busy", "stuck"), 20),
    Limit("/kpm: bytes", wire.MAX_REQUEST_BYTES, by("size", bodies.kpm), "200", "413"),
    Limit("/kpm: PRBs", MAX_PRBS, by("prbs", bodies.kpm), "200", "422"),
    Limit("/kpm: slices", MAX_SLICES, by("slices", bodies.kpm), "200", "422"),
    Limit("/kpm: UEs", MAX_UES, by("ues", bodies.kpm), "200", "422"),
    Limit("Redis: report, bytes", wire.MAX_REQUEST_BYTES, streams.report_bytes, "policy", "too large"),
    Limit("Redis: KPIs, bytes", wire.MAX_KPI_BYTES, streams.kpi_bytes, "taken", "dead"),
    Limit("Redis: waiting reports", wire.MAX_STREAM_LENGTH, streams.backlog, *DROPPED, cap_s=15),
    Limit("Redis: waiting KPIs", wire.MAX_STREAM_LENGTH, streams.kpi_backlog, *DROPPED, cap_s=15),
    Limit("Redis: replies to a node", commands.MAX_REPLIES, streams.replies, *KEPT, near(0, 100)),
    Limit("Redis: dead entries", commands.MAX_DEAD, streams.dead_entries, *KEPT),
    Limit("Redis: dead entry, bytes", commands.MAX_DEAD_BYTES, streams.dead_bytes, *KEPT),
    Limit("Redis: report's age, s", AGE_S, streams.late_report, "policy", "expired", near(0.5, 0.01)),
    Limit("Redis: held entry, ms", commands.CLAIM_AFTER_MS, streams.held_report, "left", "claimed", times(0.8, 2)),
    Limit("A1: policies", a1_policies.MAX_POLICIES, a1.policies, "201", "413", cap_s=15),
    Limit("A1: policy, bytes", routes.MAX_POLICY_BYTES, a1.policy_bytes, "201", "413"),
    Limit("A1: id, characters", wire.MAX_NAME_LENGTH, a1.policy_id, "201", "400"),
    Limit("A1: objective", policy_type.MAX_KBPS, a1.objective, "201", "400"),
    Limit("A1: URL, characters", notifier.MAX_DESTINATION_LENGTH, by("length", a1.notification), "delivered", "400"),
    Limit("A1: notification, s", notifier.TIME_LIMIT_S, by("seconds", a1.notification), *TOLD, near(0.5, 0.5), 7),
    Limit("Policies", policies.MAX_POLICIES, rollouts.policies, "200", "413"),
    Limit("Policy's name, characters", policies.MAX_POLICY_NAME_LENGTH, rollouts.name, "200", "422"),
    Limit("Earlier versions", policy_state.MAX_PREVIOUS, rollouts.earlier_versions, *KEPT, cap_s=15),
    Limit("Changes in a history", policy_state.MAX_HISTORY, rollouts.changes, *KEPT),
    Limit("File: bytes", limits.MAX_FILE_BYTES, files.of_bytes, "200", "413"),
    Limit("File: nodes", limits.MAX_NODES, files.of_nodes, "200", "413: nodes"),
    Limit("File: metadata, bytes", limits.MAX_METADATA_BYTES, files.of_metadata, "200", "413: metadata"),
    Limit("File: metadata, depth", limits.MAX_METADATA_DEPTH, files.of_depth, "200", "422: nested"),
    Limit("File: a size", limits.MAX_COUNT, files.of_size, "200", "422: sizes"),
    Limit("File: loading, s", limits.LOAD_CPU_S, files.slow_load, "200", "413: time to load", ROUGHLY, 15),
    Limit("File: decision, s", limits.DECISION_CPU_S, files.slow_decision, "200", "413: time for one", ROUGHLY),
    Limit("File: batch, s", limits.BATCH_CPU_S, files.slow_batch, "200", "413: time for a batch", ROUGHLY, 10),
    Limit("File: trial, s", limits.SANDBOX_CPU_S, files.without_end, "-", "413: stopped", lambda s: (None, s), 30),
    Limit("File: loading, bytes", limits.LOAD_BYTES, files.greedy_load, "200", "413: memory", ROUGHLY),
    Limit("File: run, bytes", limits.RUN_BYTES, files.greedy_batch, "200", "413: memory", times(0.9, 1.1)),
]


class Memory(threading.Thread):
    """The most that any of the xApps holds, every 5 ms. The process that tries a file has limits of its own."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(daemon=True)
        self._bench = bench
        self.samples_mb: list[float] = []

    def run(self) -> None:
        while True:
            self.sample()
            time.sleep(0.005)

    def sample(self) -> None:
        for xapp in self._bench.xapps:
            with suppress(OSError):
                self.samples_mb.append(resident_mb(xapp.process.pid))


def attempt(bench: Bench, memory: Memory, limit: Limit, side: int) -> tuple[str, float, float]:
    """The answer at (0) or past (1) the limit, its seconds and its peak memory. A wrong or late one says so."""
    if (amount := limit.sides(limit.value)[side]) is None:
        return "-", 0, 0
    first, started = len(memory.samples_mb), time.monotonic()
    try:
        answer = limit.probe(bench, amount)
    except Exception as error:
        answer = repr(error)
    seconds = time.monotonic() - started
    memory.sample()
    expected, _, words = (limit.at, limit.past)[side].partition(": ")
    right = answer.partition(": ")[0] == expected and words in answer
    shown = f"WRONG: {answer[:200]}" if not right else f"LATE: {expected}" if seconds > limit.cap_s else expected
    return shown, seconds, max(memory.samples_mb[first:], default=0)


def main(word: str = "") -> None:
    waits, others = ([limit for limit in table if word in limit.name] for table in (WAITS, LIMITS))
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder), RedisServer()) as bench:
        (memory := Memory(bench)).start()
        with ThreadPoolExecutor(2 * len(WAITS)) as pool:
            waiting = [[pool.submit(attempt, bench, memory, limit, side) for side in (0, 1)] for limit in waits]
            time.sleep(2 * bool(waits))  # They begin undisturbed, since some of the others stop the xApp for a moment.
            results = [[attempt(bench, memory, limit, side) for side in (0, 1)] for limit in others]
        results += [[side.result() for side in sides] for sides in waiting]
        died = bench.xapp.process.poll() is not None
    rows = [
        (f"{limit.name}", f"{limit.value:,}", at[0], past[0], max(at[1], past[1]), max(at[2], past[2]))
        for limit, (at, past) in zip([*others, *waits], results, strict=True)
    ]
    head = ("Limit", "Value", "At it", "Past it", "Seconds", "Peak resident MB")
    print_table(f"Limits, under a cap of {CAP_BYTES >> 20:,} MiB. Seconds are the longer answer's.", head, rows)
    if died or any(answer.startswith(("WRONG", "LATE")) for row in rows for answer in row[2:4]):
        sys.exit("the xApp died" if died else "an answer was wrong or late")


if __name__ == "__main__":
    main(*sys.argv[1:])
