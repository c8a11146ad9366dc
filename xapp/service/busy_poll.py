"""Staying awake for the next request, for those who can spare a core."""

import asyncio
from time import perf_counter

AWAKE_S = 0.5


class BusyPoll:
    """Keeps the loop polling for a while after each request, which saves the next one a wake-up. Idle, it sleeps."""

    def __init__(self) -> None:
        self._until = 0.0
        self._polling = False
        self._call_soon = asyncio.get_running_loop().call_soon

    def extend(self) -> None:
        self._until = perf_counter() + AWAKE_S
        if not self._polling:
            self._poll()

    def _poll(self) -> None:
        self._polling = perf_counter() < self._until
        if self._polling:
            self._call_soon(self._poll)
