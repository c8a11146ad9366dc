"""Requests that arrive in one turn of the loop are decided as one batch. Nothing waits for a timer."""

import asyncio
from collections.abc import Callable
from time import perf_counter

from xapp.errors import Overloaded
from xapp.service.busy_poll import BusyPoll
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.metrics import Metrics
from xapp.wire import Answer, Refusal, details_of

MAX_WAITING = 4096
"""Of more than this in one turn, the oldest are turned away, since a node has by then sent a newer report."""
MAX_HELD = 8 * MAX_WAITING

OVERLOADED = Refusal(error=details_of(Overloaded(f"over {MAX_WAITING} newer requests are waiting. Send fewer.")))


class Batcher:
    def __init__(self, engine: Engine, metrics: Metrics, busy_poll: BusyPoll | None) -> None:
        self._decide = engine.decide
        self._metrics = metrics
        self._busy_poll = busy_poll
        self._call_soon = asyncio.get_running_loop().call_soon
        self._due = False
        self._last_connection = 0
        self._bodies: list[bytes] = []
        self._callers: list[tuple[Callable[[Answer | Refusal], None], float]] = []

    def add(self, body: bytes, reply: Callable[[Answer | Refusal], None], received: float) -> None:
        """Replies are made in the order of these calls. `read_ended` follows the last of each read."""
        self._bodies.append(body)
        self._callers.append((reply, received))

    def read_ended(self, connection: int) -> None:
        """One request from the connection that was also the last to send is probably alone, and is answered without
        waiting for the rest of the turn."""
        waiting = len(self._bodies)
        if (waiting == 1 and connection == self._last_connection) or waiting > MAX_HELD:
            self.flush()
        elif not self._due:
            self._due = True
            self._call_soon(self._end_turn)
        self._last_connection = connection

    def flush(self) -> None:
        if not self._bodies:
            return
        bodies, callers = self._bodies, self._callers
        self._bodies, self._callers = [], []
        if (shed := len(bodies) - MAX_WAITING) > 0:
            for reply, _ in callers[:shed]:
                reply(OVERLOADED)
            self._metrics.rejections.labels("rest", Overloaded.status).inc(shed)
            del bodies[:shed], callers[:shed]
        replied = self._metrics.replied
        while bodies:
            for result, (reply, received) in zip(self._decide(bodies[:MAX_BATCH]), callers, strict=False):
                reply(result)
                replied(result, "rest", perf_counter() - received)
            del bodies[:MAX_BATCH], callers[:MAX_BATCH]
        if self._busy_poll:
            self._busy_poll.extend()

    def _end_turn(self) -> None:
        self._due = False
        self.flush()
