"""Samples decided batches for all that follows a reply: shadows, the guard, A1, logs and the page."""

import asyncio
import logging
import math
import random
from collections.abc import Callable
from time import thread_time

from xapp.service.batches import BatchResult
from xapp.service.pacing import Pacer

PERIOD_S = 0.05
TIME_BUDGET_S = 0.0002
"""The CPU time that listeners get in a period under load, in one step so that few requests wait for it. One batch of
each reservoir is handed over in any case."""
LOW_RATE_BUDGET_S = 0.003
"""The same while no reservoir overflows, which is enough for all their batches unless they are large."""
MAX_BATCHES = 16
MAX_ELEMENTS = 512
"""A reservoir grows no further past this many reports times their counts, such as nodes × PRBs."""
LOADED_ELEMENTS = 32
"""The same after a period under load. Listeners could not take more, and what a reservoir holds has left the
processor's caches by the time that its memory is used again."""
MAX_ROWS = 32
"""Of a larger batch, listeners get a random run of this many rows."""

log = logging.getLogger(__name__)


class _Reservoir:
    """`elements` counts those of all the batches offered, until it overflows."""

    __slots__ = ("batches", "elements", "overflowed", "seen")

    def __init__(self) -> None:
        self.batches: list[BatchResult] = []
        self.elements = self.seen = 0
        self.overflowed = False


class DecisionSampler:
    """Keeps a reservoir of batches for each policy, and hands them to the listeners once a period.

    The draw is random, since nodes that report in a fixed order would otherwise hide behind each other. Reports with a
    token have reservoirs of their own, or a caller with none could keep them from A1 and the guard.
    """

    def __init__(self) -> None:
        self.listeners: list[Callable[[BatchResult], None]] = []
        self.recorded = 0
        """How many batches there have been."""
        self.pacer = Pacer()
        """Lets the reports that came during one step be decided before the next."""
        self._reservoirs: dict[tuple[str, bool], _Reservoir] = {}
        self._publishing: asyncio.Task[None] | None = None
        self._room = MAX_ELEMENTS

    def record(self, result: BatchResult) -> None:
        """Offer a batch to its reservoir."""
        self.recorded += 1
        if (reservoir := self._reservoirs.get(key := (result.runner.name, result.origin.trusted))) is None:
            reservoir = self._reservoirs[key] = _Reservoir()
            self._publishing = self._publishing or asyncio.create_task(self._publish())
        batches = reservoir.batches
        reservoir.seen += 1
        reservoir.overflowed = reservoir.elements >= MAX_ELEMENTS or reservoir.seen > MAX_BATCHES
        if reservoir.elements < self._room and not reservoir.overflowed:
            batches.append(result)
        elif (index := int(random.random() * reservoir.seen)) < len(batches):
            batches[index] = result
        if not reservoir.overflowed:
            reservoir.elements += len(result.inputs) * math.prod(result.runner.size)

    async def _publish(self) -> None:
        while self._reservoirs:
            await asyncio.sleep(PERIOD_S)
            await self._end_period()
        self._publishing = None

    async def _end_period(self) -> None:
        under_load = any(each.overflowed for each in self._reservoirs.values())
        budget_s = TIME_BUDGET_S if under_load else LOW_RATE_BUDGET_S
        self._room = LOADED_ELEMENTS if under_load else MAX_ELEMENTS
        left, self._reservoirs = [each.batches for each in self._reservoirs.values()], {}
        spent_s, step_s, first = 0.0, math.inf, True
        while left := [batches for batches in left if batches]:
            for batches in left:
                if not first and spent_s >= budget_s:
                    return
                if step_s >= TIME_BUDGET_S:
                    await self.pacer.wait()
                    step_s = 0.0
                # Each is freed as soon as it is done with, while it is in the processor's caches.
                taken_s = self._hand_over(batches.pop(random.randrange(len(batches))))
                spent_s, step_s = spent_s + taken_s, step_s + taken_s
            first = False

    def _hand_over(self, result: BatchResult) -> float:
        """Return the CPU time that the listeners took."""
        started_s, count = thread_time(), len(result.inputs)
        try:
            if count > MAX_ROWS:
                # Around a fallback if there is one, so that a rare reason is still logged.
                centre = random.choice([*result.reasons] or range(count))
                result = result.rows(min(max(centre - MAX_ROWS // 2, 0), count - MAX_ROWS), MAX_ROWS)
            for listener in self.listeners:
                listener(result)
        except Exception:
            log.exception("a sample of decisions was lost", extra={"policy": result.runner.name})
        return thread_time() - started_s
