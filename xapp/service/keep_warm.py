"""Runs a dummy inference between sparse requests, to keep CPU caches warm. An idle xApp does none of this."""

import asyncio
from math import inf
from time import perf_counter, thread_time

import msgspec

from xapp.service.batches import BatchResult, Origin
from xapp.service.engine import Engine
from xapp.service.routing import Rollout
from xapp.service.sampler import DecisionSampler

WARM_S = 2.0
"""Long enough for KPM's usual period of a second."""
PAUSE_S = 0.002
PAUSE_PER_COST = 10
"""A slow policy is run less often, so that it takes about a tenth of the core."""
MAX_COST_S = 400e-6
"""A slower policy is not kept warm, since reports would wait for it."""
GATHERED = 4
"""Nor is one while E2 reports come in batches of this many. They were left to gather, to save CPU time."""

_ORIGIN = Origin("rest", trusted=False)


class CacheWarmer:
    """Decides the examples of the policies in use in turn, whenever no report has come for a moment, and discards the
    answers. Code that has not run for 10 ms has left the processor's caches, and takes several times as long."""

    def __init__(self, engine: Engine, sampler: DecisionSampler) -> None:
        self._engine = engine
        self._sampler = sampler
        self._stand_in = Engine(lambda _: None)
        self._call_later = asyncio.get_running_loop().call_later
        self._last_used_s: dict[str, float] = {}
        """When each policy last decided. The next to be run comes first."""
        self._recorded = 0
        self._running = False

    def decided(self, result: BatchResult) -> None:
        gathered = result.origin.transport == "e2" and len(result.inputs) >= GATHERED
        self._last_used_s[result.runner.name] = -inf if gathered else perf_counter()
        if not self._running:
            self._running, self._recorded = True, self._sampler.recorded
            self._call_later(PAUSE_S, self._turn)

    def _turn(self) -> None:
        came, self._recorded = self._sampler.recorded - self._recorded, self._sampler.recorded
        started_s = thread_time()
        if not (came or self._sampler.pacer.busy):
            self._warm(next(iter(self._last_used_s)))
        # A steady stream needs no help, and is spared the timer until the sampler calls again.
        self._running = came < 4 and bool(self._last_used_s)
        if self._running:
            self._call_later(max(PAUSE_S, PAUSE_PER_COST * (thread_time() - started_s)), self._turn)

    def _warm(self, name: str) -> None:
        used_s, rollout = self._last_used_s.pop(name), self._engine.rollouts.get(name)
        if rollout and rollout.live.cost_s <= MAX_COST_S and perf_counter() < used_s + WARM_S:
            self._last_used_s[name] = used_s
            self._stand_in.rollouts = {name: Rollout(rollout.live)}
            msgspec.json.encode(self._stand_in.decide(msgspec.json.encode(rollout.live.example), _ORIGIN))
            self._stand_in.rollouts = {}
