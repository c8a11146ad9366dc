"""Requests that arrive in one turn of the loop are decided as one batch. Nothing waits for a timer."""

import asyncio
from collections.abc import Callable
from time import perf_counter

from xapp.service.busy_poll import BusyPoll
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.metrics import Metrics
from xapp.wire import Answer, Refusal


class Batcher:
    def __init__(self, engine: Engine, metrics: Metrics, busy_poll: BusyPoll | None) -> None:
        self._decide = engine.decide
        self._replied = metrics.replied
        self._busy_poll = busy_poll
        self._call_soon = asyncio.get_running_loop().call_soon
        self._due = False
        self._last_connection = 0
        self._bodies: list[bytes] = []
        self._callers: list[tuple[Callable[[Answer | Refusal], None], float]] = []

    def add(self, body: bytes, reply: Callable[[Answer | Refusal], None], received: float) -> None:
        """Replies are made in the order of these calls."""
        self._bodies.append(body)
        self._callers.append((reply, received))
        if len(self._bodies) >= MAX_BATCH:
            self.flush()

    def read_ended(self, connection: int) -> None:
        """Called after each read that added requests. A connection that was also the last to send is probably alone,
        and is answered without waiting for the rest of the turn."""
        if connection == self._last_connection:
            self.flush()
        elif not self._due:
            self._due = True
            self._call_soon(self._end_turn)
        self._last_connection = connection

    def _end_turn(self) -> None:
        self._due = False
        self.flush()

    def flush(self) -> None:
        if not self._bodies:
            return
        bodies, callers = self._bodies, self._callers
        self._bodies, self._callers = [], []
        for result, (reply, received) in zip(self._decide(bodies), callers, strict=False):
            reply(result)
            self._replied(result, "rest", perf_counter() - received)
        if self._busy_poll:
            self._busy_poll.extend()
