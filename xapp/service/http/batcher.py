"""Requests that arrive in one turn of the loop are decided as one batch. Nothing waits for a timer."""

import asyncio
from time import perf_counter
from typing import Protocol

import msgspec

from xapp.errors import Overloaded
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.metrics import Metrics
from xapp.wire import Answer, details_of

MAX_WAITING = 4096
"""Of more than this in one turn, the oldest are turned away, since a node has by then sent a newer report."""
QUIET_S = 100e-6

_encode = msgspec.json.Encoder().encode
_OVERLOADED = _encode(details_of(Overloaded(f"over {MAX_WAITING} requests are waiting. Send fewer.")))


class Caller(Protocol):
    def reply(self, status: int, body: bytes, times: int = 1) -> None:
        """Answer the oldest requests that have no answer yet."""


class Batcher:
    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._decide = engine.decide
        self._metrics = metrics
        self._call_soon = asyncio.get_running_loop().call_soon
        self._last_caller = 0
        self._answered_s = 0.0
        self._count = 0
        self._waiting: dict[Caller, tuple[list[bytes], float]] = {}
        """Each caller's bodies, and when the first came."""

    def add(self, caller: Caller, bodies: list[bytes], received: float) -> None:
        last, self._last_caller = self._last_caller, id(caller)
        if not self._waiting:
            # One request is probably alone in its turn if it follows a lull, or its own caller's last.
            if len(bodies) == 1 and (last == self._last_caller or received > self._answered_s + QUIET_S):
                self._answer(bodies, [(caller, received)])
                return
            self._call_soon(self.flush)
        self._waiting.setdefault(caller, ([], received))[0].extend(bodies)
        self._count += len(bodies)
        if self._count > 2 * MAX_WAITING:
            self._shed()

    def flush(self) -> None:
        if self._count > MAX_WAITING:
            self._shed()
        waiting, self._waiting, self._count = self._waiting, {}, 0
        bodies: list[bytes] = []
        callers: list[tuple[Caller, float]] = []
        for caller, (own, received) in waiting.items():
            bodies += own
            callers += [(caller, received)] * len(own)
        for start in range(0, len(bodies), MAX_BATCH):
            self._answer(bodies[start : start + MAX_BATCH], callers[start : start + MAX_BATCH])

    def _answer(self, bodies: list[bytes], callers: list[tuple[Caller, float]]) -> None:
        for result, (caller, received) in zip(self._decide(bodies), callers, strict=False):
            if isinstance(result, Answer):
                status, body = 200, _encode(result)
            else:
                status, body = result.error.status, _encode(result.error)
            # Taken before the write, in which the kernel may hand our core to the client that it wakes.
            seconds = perf_counter() - received
            caller.reply(status, body)
            self._metrics.replied(result, "rest", seconds)
        self._answered_s = perf_counter()

    def _shed(self) -> None:
        """The room is shared evenly, so that a caller which floods us loses only its own requests."""
        room = MAX_WAITING
        lines = [(caller, *line) for caller, line in self._waiting.items()]
        lines.sort(key=lambda line: (len(line[1]), -line[2]))
        for place, (caller, bodies, _) in enumerate(lines):
            kept = min(len(bodies), -(-room // (len(lines) - place)))
            room -= kept
            if shed := len(bodies) - kept:
                del bodies[:shed]
                caller.reply(Overloaded.status, _OVERLOADED, shed)
        self._metrics.rejections.labels("rest", Overloaded.status).inc(self._count - MAX_WAITING)
        self._count = MAX_WAITING
