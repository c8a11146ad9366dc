"""Requests that arrive in one turn of the loop are decided as one batch. Nothing waits for a timer.

What does not fit in one step joins a backlog, whose callers are served in rotation while new requests go ahead.
"""

import asyncio
from collections.abc import Sequence
from functools import partial
from itertools import chain, islice
from time import perf_counter
from typing import Protocol

import msgspec

from xapp.errors import Overloaded
from xapp.service.batches import Origin
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.metrics import Metrics
from xapp.service.pacing import LARGE_BYTES
from xapp.service.polling import Polling
from xapp.wire import Answer, Result, details_of

MAX_WAITING = 4096
"""Of more than this at once, the oldest are turned away, since a node has by then sent a newer report."""
QUIET_S = 100e-6
QUIET_AFTER_BATCH_S = 0.002
"""So long with no request is a lull. After a batch it takes longer, since all its callers may soon be back."""
POLL_S = 200e-6
"""A caller that came back this soon after its answer is likely to do so again, so the loop polls for as long."""

_encode = msgspec.json.Encoder().encode
_OVERLOADED = _encode(details_of(Overloaded(f"over {MAX_WAITING} requests are waiting. Send fewer.")))


class Caller(Protocol):
    def reply(self, status: int, body: bytes, times: int = 1) -> None:
        """Answer the oldest requests that have no answer yet."""


type Lines = dict[Caller, list[tuple[Caller, bytes, Origin, float]]]
"""Each caller's waiting requests, oldest first: the caller, the body, its origin and when it came."""


class _Waiter(asyncio.Future[tuple[int, bytes]]):
    def reply(self, status: int, body: bytes, times: int = 1) -> None:
        if not self.done():
            self.set_result((status, body))


class Batcher:
    """Takes the single requests of every HTTP connection to the engine."""

    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine = engine
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._polling = Polling(POLL_S)
        self._last_caller = 0
        self._answered_s = self._lull_from_s = 0.0
        self._count = 0
        self._new: Lines = {}
        self._backlog: Lines = {}
        self._draining: asyncio.Task[None] | None = None

    async def answer(self, body: bytes, origin: Origin) -> tuple[int, bytes]:
        """Return the status and the body of the reply to one request."""
        self.add(waiter := _Waiter(), body, origin, perf_counter())
        return await waiter

    def add(
        self, caller: Caller, body: bytes, origin: Origin, received: float, more: Sequence[tuple[bytes, Origin]] = ()
    ) -> None:
        """Queue a caller's request, and any `more` behind it in a pipeline. It gets their replies in order."""
        last, self._last_caller = self._last_caller, id(caller)
        if caller in self._backlog or (len(body) > LARGE_BYTES and caller not in self._new):
            lines = self._backlog
            self._start_draining()
        elif not (lines := self._new):
            # One request is probably alone in its turn if it follows a lull, or its own caller's last.
            if not more and (last == self._last_caller or received > self._lull_from_s):
                self._engine.decide(body, origin, partial(self._reply, caller, origin, received))
                if received < self._answered_s + POLL_S:
                    self._polling.renew()
                self._answered_s = perf_counter()
                self._lull_from_s = self._answered_s + QUIET_S
                return
            self._loop.call_soon(self._answer_new)
        lines.setdefault(caller, []).append((caller, body, origin, received))
        self._count += 1
        if more:
            lines[caller] += [(caller, body, origin, received) for body, origin in more]
            self._count += len(more)
        if self._count > 2 * MAX_WAITING:
            self._shed()

    def _answer_new(self) -> None:
        self._step(self._new)
        if self._new:
            # The lightest go first, so that a node is not held up by the pipelines that came in its turn.
            self._backlog |= sorted(self._new.items(), key=lambda item: sum(len(body) for _, body, *_ in item[1]))
            self._new.clear()
            self._start_draining()

    def _start_draining(self) -> None:
        if self._draining is None or self._draining.done():
            self._draining = self._loop.create_task(self._drain())

    async def _drain(self) -> None:
        while self._backlog:
            await self._engine.pacer.wait()
            self._step(self._backlog)

    def _step(self, lines: Lines) -> None:
        """Answer the first requests of these lines. A caller that is served in part goes to the back."""
        if self._count > MAX_WAITING:
            self._shed()
        first = list(islice(chain.from_iterable(lines.values()), MAX_BATCH))
        if not first:
            return
        callers, bodies, origins, times = zip(*first, strict=True)
        results = self._engine.decide_some(bodies, origins)
        for caller, result, origin, received in zip(callers, results, origins, times, strict=False):
            self._reply(caller, origin, received, result)
        self._count -= (answered := len(results))
        if answered == len(first) < MAX_BATCH:
            lines.clear()
        index = 0
        while lines and index < answered:
            line = lines.pop(caller := callers[index])
            if (end := index + len(line)) > answered:
                lines[caller] = line[answered - index :]
            index = end
        self._answered_s = perf_counter()
        self._lull_from_s = self._answered_s + (QUIET_AFTER_BATCH_S if answered > 1 else QUIET_S)

    def _reply(self, caller: Caller, origin: Origin, received: float, result: Result) -> None:
        if isinstance(result, Answer):
            status, body = 200, origin.write(result)
        else:
            status, body = result.error.status, _encode(result.error)
        # Taken before the write, in which the kernel may hand our core to the client that it wakes.
        seconds = perf_counter() - received
        caller.reply(status, body)
        self._metrics.replied(result, origin.transport, seconds)

    def _shed(self) -> None:
        """The room is shared evenly, so that a caller which floods us loses only its own requests."""
        room = MAX_WAITING
        lines = sorted([*self._new.values(), *self._backlog.values()], key=lambda line: (len(line), -line[0][3]))
        for index, line in enumerate(lines):
            caller = line[0][0]
            kept = min(len(line), -(-room // (len(lines) - index)))
            room -= kept
            if shed := len(line) - kept:
                self._metrics.rejections.labels(line[0][2].transport, Overloaded.status).inc(shed)
                del line[:shed]
                caller.reply(Overloaded.status, _OVERLOADED, shed)
            if not kept:
                del (self._new if caller in self._new else self._backlog)[caller]
        self._count = MAX_WAITING
