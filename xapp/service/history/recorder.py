"""Takes each cell's events on the event loop, and hands them to the writer once a second."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from msgspec import convert
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from xapp.errors import XappError
from xapp.service.batches import BatchResult
from xapp.service.cells.events import Event
from xapp.service.history.child import Child
from xapp.service.history.database import FILE
from xapp.service.history.describing import entry_of, indication_of
from xapp.service.history.entries import Entry, encode
from xapp.service.history.limits import Limits
from xapp.service.history.writer import Committed, Row
from xapp.wire import Answer

UNNAMED = "unnamed"
"""The cell of the `/kpm` callers that give no node."""
NAMESAKE = " (kpm)"
"""It follows the name of a `/kpm` caller that an E2 cell has too, so that their histories stay apart."""
COMMIT_S = 1.0
IDLE_COMMIT_S = 20.0
"""How often the writer gets to fold and expire while nothing comes."""
STEP_BYTES = 128 << 10
"""About how much the loop sends in one step."""
COMMIT_BYTES = 16 << 20
MAX_BACKLOG_BYTES = 64 << 20
"""Past this, entries are lost until the writer catches up."""
SHUTDOWN_S = 5.0
NICENESS = 5
"""A quarter of a contested core, which is more than the writer needs beside the decisions that feed it."""

log = logging.getLogger(__name__)


class Recorder(Collector):
    """It never raises or waits. What cannot be stored is lost, and `problem` says why."""

    def __init__(self, folder: Path, limits: Limits, is_e2_cell: Callable[[str], bool]) -> None:
        self.stored = Committed()
        self._is_on, self._is_e2_cell = limits.size_gb > 0, is_e2_cell
        self.problem = None if self._is_on else "the history is off, since --history-gb is 0"
        self._child = Child(folder, NICENESS, limits)
        self.has_file = asyncio.Event()
        """Set once there is a history to read."""
        if (folder / FILE).exists():
            self.has_file.set()
        self._rows: deque[Row] = deque()
        self._backlog_bytes = self._lost = 0
        self._is_behind = False
        self._stopping = asyncio.Event()

    def record(self, event: Event) -> None:
        """Record an event of an E2 cell."""
        if self._is_on:
            self._add(event.cell.name, "e2", entry_of(event))

    def record_kpm(self, result: BatchResult) -> None:
        """Record a batch from callers of `/kpm` with the KPI token."""
        if not self._is_on:
            return
        time_s, runner = time.time(), result.runner
        for row, request in enumerate(result.inputs):
            name = request.node or UNNAMED
            while self._is_e2_cell(name):
                name += NAMESAKE
            answer = Answer(
                policy=runner.name,
                version=runner.policy.version,
                node=request.node,
                seq=request.seq,
                source="fallback" if row in result.reasons else "policy",
                reason=result.reasons.get(row),
                decision=result.messages[row],
            )
            cell = result.reports[row]
            self._add(name, "kpm", indication_of(time_s, request, answer, cell, request.follows_a_decision))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Write for the length of the block, and at its end write what is left."""
        task = asyncio.create_task(self._run())
        try:
            yield
        finally:
            self._stopping.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(task, SHUTDOWN_S)
            await self._child.close()

    def collect(self) -> Iterator[Metric]:
        stopped = self._is_on and self.problem is not None
        yield GaugeMetricFamily("xapp_history_stopped", "1 while the history cannot be written.", stopped)
        yield GaugeMetricFamily("xapp_history_bytes", "The size of the history's file.", self.stored.bytes)
        yield CounterMetricFamily("xapp_history_lost_entries", "Entries that could not be stored.", self._lost)

    def _add(self, cell: str, source: str, entry: Entry) -> None:
        if self._backlog_bytes > MAX_BACKLOG_BYTES:
            self._lost += 1
            if not self._is_behind:
                self._is_behind = True
                self._note("entries come faster than they are written")
            return
        try:
            encoded = encode(entry)
        except OverflowError, RecursionError, UnicodeError:  # Such as a measurement of more than 64 bits.
            self._lost += 1
        else:
            self._rows.append((cell, source, entry.time_s, encoded))
            self._backlog_bytes += len(encoded)

    async def _run(self) -> None:
        committed_s = -IDLE_COMMIT_S
        while self._is_on and (self._rows or not self._stopping.is_set()):
            if self._backlog_bytes < COMMIT_BYTES:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._stopping.wait(), COMMIT_S)
            is_due = self.has_file.is_set() and time.monotonic() > committed_s + IDLE_COMMIT_S
            if self._rows or ((is_due or self.problem) and not self._stopping.is_set()):
                self.has_file.set()
                committed_s = time.monotonic()
                await self._commit()

    async def _commit(self) -> None:
        count, left_bytes, self._is_behind = 0, min(self._backlog_bytes, COMMIT_BYTES), False
        try:
            while left_bytes > 0:
                step, step_bytes = [], 0
                while self._rows and step_bytes < STEP_BYTES:
                    step.append(row := self._rows.popleft())
                    step_bytes += len(row[-1])
                count, left_bytes = count + len(step), left_bytes - step_bytes
                self._backlog_bytes -= step_bytes
                await self._child.call("add", step)
            self.stored = convert(await self._child.call("commit", time.time()), Committed)
        except XappError as error:
            self._lost += count
            self._note(str(error))
        else:
            self._lost += self.stored.lost
            if self.stored.problem or not self._is_behind:
                self._note(self.stored.problem)

    def _note(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.error("the history is not being recorded", extra={"detail": problem})
        elif self.problem and not problem:
            log.warning("the history is being recorded again", extra={"lost_entries": self._lost})
        self.problem = problem
