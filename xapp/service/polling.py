"""Keeps the loop polling for a while, in place of sleeping, which saves the next report a wake-up."""

import asyncio
from time import perf_counter

BUSY_POLL_S = 0.5
"""How long `--busy-poll` polls after any report."""


class Polling:
    """Polls for `seconds` after each call of `renew`. It does not yield the core meanwhile, since a busy process would
    then keep it for milliseconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._until_s = 0.0
        self._running = False
        self._call_soon = asyncio.get_running_loop().call_soon

    def renew(self) -> None:
        self._until_s = perf_counter() + self._seconds
        if not self._running:
            self._running = True
            self._call_soon(self._poll)

    def _poll(self) -> None:
        self._running = perf_counter() < self._until_s
        if self._running:
            self._call_soon(self._poll)
