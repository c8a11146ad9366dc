"""Long work on the event loop, cut into steps so that other nodes are answered in between."""

import asyncio
from time import perf_counter

TIME_BUDGET_S = 0.003
"""About how long one step may take. A single report is never cut, so a step can take this and one report more."""
LARGE_BYTES = 32 << 10
"""A larger body may take a whole step, so it queues with the long jobs and does not go ahead of them."""
POLLS = 6
"""Turns of the loop between two steps. A request through FastAPI or Redis needs several to get its answer."""


class Pacer:
    """Lets its long jobs take one step at a time, in rotation, so that a node waits for one step however many run."""

    def __init__(self) -> None:
        self._queue = asyncio.Lock()

    @property
    def busy(self) -> bool:
        """Whether a long job is waiting to take a step."""
        return self._queue.locked()

    async def wait(self) -> None:
        """Return when the caller may take its next step."""
        async with self._queue:
            # Under a flood each turn is long, and the long jobs must still get their share.
            deadline_s = perf_counter() + TIME_BUDGET_S
            for turn in range(POLLS):
                await asyncio.sleep(0)
                if turn and perf_counter() > deadline_s:
                    break
