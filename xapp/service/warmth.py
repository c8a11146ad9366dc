"""Being ready for the next report, while reports are coming. An idle xApp does none of this."""

import asyncio
from collections.abc import Sequence
from time import perf_counter

import msgspec

from xapp.service.afterwork import Afterwork
from xapp.service.decider import Decided
from xapp.service.engine import Engine, Group
from xapp.service.routing import Route

AWAKE_S = 0.5
WARM_S = 2.0
"""Long enough for KPM's usual period of a second."""
PAUSE_S = 0.002
MAX_COST_S = 200e-6
"""A slower policy is not rehearsed: it would take too much of the core, and reports would wait for it."""


class Rehearsal:
    """Decides the examples of the policies in use in turn, whenever no report has come for a moment, and discards the
    answers. Code that has not run for 10 ms has left the processor's caches, and takes several times as long."""

    def __init__(self, engine: Engine, afterwork: Afterwork) -> None:
        self._engine = engine
        self._afterwork = afterwork
        self._stand_in = Engine(lambda *_: None)
        self._call_later = asyncio.get_running_loop().call_later
        self._heard_s: dict[str, float] = {}
        """When each policy last decided. The next to be rehearsed comes first."""
        self._noted = 0
        self._running = False

    def decided(self, recent: Sequence[tuple[Group, Decided]]) -> None:
        self._heard_s |= dict.fromkeys([group.plan.name for group, _ in recent], perf_counter())
        if not self._running:
            self._running, self._noted = True, self._afterwork.noted
            self._call_later(PAUSE_S, self._turn)

    def _turn(self) -> None:
        came, self._noted = self._afterwork.noted - self._noted, self._afterwork.noted
        if not came:
            self._rehearse(next(iter(self._heard_s)))
        # A steady stream needs no help, and is spared the timer until afterwork calls again.
        self._running = came < 4 and bool(self._heard_s)
        if self._running:
            self._call_later(PAUSE_S, self._turn)

    def _rehearse(self, name: str) -> None:
        heard_s, route = self._heard_s.pop(name), self._engine.routes.get(name)
        if route and route.live.cost_s <= MAX_COST_S and perf_counter() < heard_s + WARM_S:
            self._heard_s[name] = heard_s
            self._stand_in.routes = {name: Route(route.live)}
            msgspec.json.encode(self._stand_in.decide(msgspec.json.encode(route.live.example)))
            self._stand_in.routes = {}


class BusyPoll:
    """Keeps the loop polling, which saves each report a wake-up, for those who can spare a core."""

    def __init__(self) -> None:
        self._until = 0.0
        self._polling = False
        self._call_soon = asyncio.get_running_loop().call_soon

    def decided(self, _: Sequence[tuple[Group, Decided]]) -> None:
        self._until = perf_counter() + AWAKE_S
        if not self._polling:
            self._poll()

    def _poll(self) -> None:
        self._polling = perf_counter() < self._until
        if self._polling:
            self._call_soon(self._poll)
