"""The last minute, tick by tick. Traffic opens a tick and one timer closes it, so an idle xApp does nothing."""

import asyncio
import random
from collections import deque
from itertools import takewhile
from time import monotonic

import msgspec

from xapp.service.batches import BatchResult
from xapp.service.metrics import Latencies, Metrics
from xapp.service.page.tick import PolicyCounts, Tick
from xapp.wire import Kpi

TICK_S = 0.25
WINDOW_S = 60
TICKS = round(WINDOW_S / TICK_S)
CELLS = ""
"""In place of a problem's name, for the KPIs of cells. They count for their policy, but in no problem's charts."""


class LastMinute:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._started = monotonic()
        self._open: Tick | None = None
        self._closed: deque[tuple[int, msgspec.Raw]] = deque(maxlen=TICKS)
        """As JSON, written once for all the pages."""
        self._counted: dict[Latencies, tuple[list[int], int]] = {}

    def decided(self, result: BatchResult) -> None:
        """Add one report of the batch, drawn at random, to the open tick."""
        if result.origin.transport == "e2":  # A cell has a card of its own, which knows what was sent.
            self._tick()
            return
        row, problem = random.randrange(len(result.inputs)), result.runner.policy.problem
        report = result.inputs[row]
        if result.requests[row].state is not None:
            [report] = problem.unstack(result.runner.stack([report]))
        self._tick().problem(problem.name).add_report(problem.slice_summary(result.messages[row], report))

    def achieved(self, problem: str, kpi: Kpi) -> None:
        self._tick().problem(problem).add_kpi(kpi)

    def latest(self) -> int:
        """The number of the last tick that is over. One without traffic has a number but no entry."""
        return (self._open.number if self._open else self._next_number()) - 1

    def after(self, number: int) -> list[msgspec.Raw]:
        number = max(number, self.latest() - TICKS)
        return [tick for _, tick in takewhile(lambda entry: entry[0] > number, reversed(self._closed))][::-1]

    def _next_number(self) -> int:
        # The loop's timers count in milliseconds, and may close a tick just before its end.
        return max(int((monotonic() - self._started) / TICK_S), self._closed[-1][0] + 1 if self._closed else 0)

    def _tick(self) -> Tick:
        if self._open is None:
            self._open = tick = Tick(self._next_number())
            left_s = self._started + (tick.number + 1) * TICK_S - monotonic()
            asyncio.get_running_loop().call_later(left_s, self._close, tick)
        return self._open

    def _close(self, tick: Tick) -> None:
        before, self._counted, self._open = self._counted, {}, None
        for (policy, _), latencies in self._metrics.latencies.items():
            counts, fallbacks = before.get(latencies) or ([0] * len(latencies.counts), 0)
            if latencies.counts != counts:
                new = [now - then for now, then in zip(latencies.counts, counts, strict=True)]
                tick.latencies = [a + b for a, b in zip(tick.latencies, new, strict=True)]
                tick.policies.append(PolicyCounts(policy, sum(new), latencies.fallbacks - fallbacks))
                counts = latencies.counts.copy()
            self._counted[latencies] = counts, latencies.fallbacks
        self._closed.append((tick.number, msgspec.Raw(msgspec.json.encode(tick))))
