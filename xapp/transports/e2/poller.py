"""Reads the links of all E2 nodes, so that the reports which are there at one moment are decided together."""

import asyncio
import select
from collections.abc import Callable
from time import perf_counter

from xapp.service.pacing import TIME_BUDGET_S

CROWD = 40
WINDOW_S = 0.1
"""From `CROWD` nodes heard within this time, as from 400 that report once a second, messages are left to gather."""
GATHER_SHARE = 0.04
MAX_GATHER_S = 0.04
"""For this share of the shortest report period, and at most this long. A report then costs far less, since the process
wakes once and runs each step for many."""
LINKS_AT_ONCE = 16


class Poller:
    """Calls each link's reader while it has a message, and then `decide`. `on_gather` gets each wait's length."""

    def __init__(
        self, decide: Callable[[], None], shortest_period_s: Callable[[], float], on_gather: Callable[[float], None]
    ) -> None:
        self._decide, self._shortest_period_s, self._on_gather = decide, shortest_period_s, on_gather
        self._epoll = select.epoll()
        self._readers: dict[int, Callable[[], None]] = {}
        self._heard: set[int] = set()
        self._window_end_s = 0.0
        self._is_crowded = False
        self._loop = asyncio.get_running_loop()
        self._listen()

    def add(self, descriptor: int, read: Callable[[], None]) -> None:
        self._readers[descriptor] = read
        self._epoll.register(descriptor, select.EPOLLIN)

    def remove(self, descriptor: int) -> None:
        del self._readers[descriptor]
        self._epoll.unregister(descriptor)

    def close(self) -> None:
        self._loop.remove_reader(self._epoll.fileno())
        self._epoll.close()

    def _listen(self) -> None:
        if not self._epoll.closed:
            self._loop.add_reader(self._epoll.fileno(), self._read)

    def _read(self) -> None:
        """Each ready link gives one message in a round, so a node that floods us gets no more turns than any other."""
        started_s = perf_counter()
        while ready := self._epoll.poll(0, LINKS_AT_ONCE):
            for descriptor, _ in ready:
                self._heard.add(descriptor)
                if read := self._readers.get(descriptor):  # One link's message may close another.
                    read()
            if not self._is_crowded or perf_counter() > started_s + TIME_BUDGET_S:
                break
        self._decide()
        if self._is_crowded and not ready:
            self._loop.remove_reader(self._epoll.fileno())
            wait_s = min(GATHER_SHARE * self._shortest_period_s(), MAX_GATHER_S)
            self._loop.call_later(wait_s, self._listen)
            self._on_gather(wait_s)
        if started_s > self._window_end_s:
            self._is_crowded = len(self._heard) >= CROWD and started_s < self._window_end_s + WINDOW_S
            self._heard, self._window_end_s = set(), started_s + WINDOW_S
