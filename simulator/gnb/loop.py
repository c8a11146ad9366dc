"""The clock of the simulated gNBs: it runs the cells, sends the reports that are due, and serves the links between."""

import time
from collections.abc import Callable, Iterator
from math import inf
from selectors import DefaultSelector
from threading import Event

from simulator.gnb.cells import SimulatedCells
from simulator.gnb.link import Link
from xapp.e2.address import Address

POLL_S = 0.1


class Gnbs:
    """Cells on E2. Their time runs at `speed` times real time.

    With no `speed` it runs in lockstep: it stands still until every node has a subscription to its UEs, and after each
    report until the answer is in. `say` is told when the links change. Another thread may set `stop`.
    """

    def __init__(
        self, cells: SimulatedCells, address: Address, speed: float | None = 1.0, say: Callable[[str], None] = print
    ) -> None:
        self.cells, self.stop = cells, Event()
        self._address, self._speed, self._say, self._said = address, speed, say, ""
        self._selector = DefaultSelector()
        self._links = [Link(agent, address, self._selector) for agent in cells.agents]

    def __enter__(self) -> Gnbs:
        return self

    def __exit__(self, *_: object) -> None:
        for link in self._links:
            link.close("it has stopped")
        self._selector.close()

    def periods(self) -> Iterator[dict[tuple[str, ...], float]]:
        """Run until `stop` is set, and give the results of each period."""
        clock_ms, period_ms, due = 0, self.cells.period_ms, time.monotonic()
        while True:
            if self._speed is None:
                self._serve(lambda: all(map(_is_subscribed, self._links)))
            for link in self._links:
                for indication in link.agent.indications(clock_ms, period_ms):
                    link.send(indication)
            if self._speed is None:
                # The xApp may decide after it has read on, so its control can follow the first answer.
                for _ in range(2):
                    for link in self._links:
                        link.send_empty_update()
                    self._serve(lambda: not any(link.updates_unanswered for link in self._links))
            intervals = {each.period_ms for link in self._links for each in link.agent.subscriptions.values()}
            wait_ms = min(interval - clock_ms % interval for interval in intervals | {period_ms})
            if self._speed is not None:
                due = max(due + wait_ms / 1000 / self._speed, time.monotonic())
                self._serve(lambda: False, due)
            if self.stop.is_set():
                return
            clock_ms += wait_ms
            if clock_ms % period_ms == 0:
                yield self.cells.step()

    def _serve(self, done: Callable[[], bool], until: float = inf) -> None:
        """Keep the links up and answer their messages, until `done` or the time `until`."""
        while not (self.stop.is_set() or done()):
            for link in self._links:
                link.connect()
            ready = self._selector.select(min(until - time.monotonic(), POLL_S))
            for key, _ in ready:
                key.data.receive()
            if not ready:
                self._tell()
                if time.monotonic() >= until:
                    return

    def _tell(self) -> None:
        down = [link for link in self._links if link.trouble]
        news = f"Connected to {self._address.url}."
        if down:
            news = f"Waiting for {self._address.url}: {down[0].trouble}."
        elif self._speed is None and (idle := [link for link in self._links if not _is_subscribed(link)]):
            news = f"Waiting for a subscription to {idle[0].agent.node.name}. Is that node in the xApp's cells.toml?"
        if news != self._said:
            self._say(news)
            self._said = news


def _is_subscribed(link: Link) -> bool:
    return link.agent.frozen or any(each.action.style > 2 for each in link.agent.subscriptions.values())
