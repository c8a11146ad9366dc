"""The one place where the parts of the service are built and wired together. It knows no transport."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial

from xapp.service.a1.last_seen import OwnLastSeen
from xapp.service.a1.policies import A1Policies
from xapp.service.cells.cells import Cells
from xapp.service.cells.context import Context
from xapp.service.cells.metrics import CellMetrics
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.history.queries import Queries
from xapp.service.history.recorder import Recorder
from xapp.service.jobs import Job, in_background
from xapp.service.keep_warm import CacheWarmer
from xapp.service.kpm import KpmMonitor
from xapp.service.logs import DecisionLog
from xapp.service.metrics import Metrics
from xapp.service.options import Options
from xapp.service.page.last_minute import CELLS, LastMinute
from xapp.service.page.recent_nodes import RecentNodes
from xapp.service.policies import Policies
from xapp.service.polling import BUSY_POLL_S, Polling
from xapp.service.rollout.evidence_files import EvidenceFiles
from xapp.service.rollout.guard import Guard
from xapp.service.rollout.shadow import Shadows
from xapp.service.sampler import DecisionSampler
from xapp.service.shared.connection import RedisConnection
from xapp.service.shared.evidence import RedisEvidence
from xapp.service.shared.last_seen import RedisLastSeen
from xapp.service.shared.store import RedisStore
from xapp.service.store.folder import Folder
from xapp.service.store.store import Store
from xapp.service.watch import Watcher
from xapp.tokens import from_environment
from xapp.wire import Kpi


class Service:
    """One xApp, without its transports. Make it on the running loop."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.draining = False
        decision_log, sampler = DecisionLog(), DecisionSampler()
        self.metrics = metrics = Metrics(decision_log.refused)
        self.engine = engine = Engine(sampler.record)

        self.redis = redis = RedisConnection(options.redis, metrics) if options.redis else None
        folder = Folder(options.data_dir, shared=redis is not None)
        self.token = from_environment("XAPP_TOKEN") or folder.token()
        self._shared = RedisStore(redis, folder, self.token) if redis else None
        self.caught_up = self._shared.caught_up if self._shared else None
        """Set once the store has caught up with Redis, if there is one."""
        self.store = Store(folder, self._shared)

        self.policies = Policies(self.store, engine, metrics)
        files = None if redis else EvidenceFiles(options.data_dir)
        self.guard = Guard(self.policies, engine, RedisEvidence(redis) if redis else None, options.guard, files)
        self.shadows = Shadows(engine)
        self.a1 = A1Policies(self.store, engine, metrics, RedisLastSeen(redis) if redis else OwnLastSeen())
        self.recorder = Recorder(options.data_dir, options.history, lambda name: name in self.cells.configs)
        self.short_queries, self.long_queries = Queries(options.data_dir), Queries(options.data_dir)
        """Apart, so that neither the page nor `why` waits for a month's report."""
        self.kpm = KpmMonitor(engine, self.take_kpis, self.a1.decided, self.recorder.record_kpm)
        context = Context(engine, metrics, options.data_dir, self.kpm.decided)
        self.cells = Cells(options.cells, self.store, context, has_replicas=redis is not None)
        self.cells.listeners.append(self.recorder.record)
        self.last_minute, self.recent_nodes = LastMinute(metrics), RecentNodes()
        for collector in (self.policies, self.shadows, self.a1, self.kpm, CellMetrics(self.cells), self.recorder):
            metrics.registry.register(collector)

        listeners = (decision_log, self.guard, self.a1, self.shadows, self.last_minute, self.recent_nodes)
        sampler.listeners = [listener.decided for listener in listeners]
        if options.keep_warm:
            sampler.listeners.append(CacheWarmer(engine, sampler).decided)
        if options.busy_poll:
            polling = Polling(BUSY_POLL_S)
            sampler.listeners.append(lambda _: polling.renew())

        self._jobs: list[Job] = [self.guard.run, self.guard.keep_saving, self.a1.run, *self.cells.jobs]
        if options.watch_dir:
            self._jobs.append(Watcher(options.watch_dir, self.policies).run)
        if self._shared:
            self._jobs.append(partial(self._shared.follow, self.store))

    @property
    def not_ready(self) -> str | None:
        """Why this replica should get no traffic, if it should not."""
        if self.draining:
            return "the xApp is shutting down"
        if self._shared and not self._shared.caught_up.is_set():
            return f"the xApp has not yet caught up with Redis: {self._shared.why_behind}"
        return None

    def take_kpis(self, kpis: Sequence[Kpi]) -> None:
        """Count KPIs that came with a token. Those of a policy that is not in force are passed over."""
        for kpi in kpis:
            state = self.policies.states.get(kpi.policy)
            if state is None or state.live is None:
                continue
            stage = "live" if kpi.version == state.live else "previous"
            if state.candidate and kpi.version == state.candidate.version:
                stage = state.candidate.stage
            self.metrics.achieved(kpi, stage)
            self.last_minute.achieved(CELLS if kpi.node in self.cells.configs else state.problem, kpi)
            if state.trial:
                self.guard.add(kpi)

    async def take_many_kpis(self, kpis: Sequence[Kpi]) -> None:
        """Count KPIs in steps, between which reports are decided."""
        for start in range(0, len(kpis), MAX_BATCH):
            if start:
                await asyncio.sleep(0)
            self.take_kpis(kpis[start : start + MAX_BATCH])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Run the service for the length of the block, inside which every policy is loaded and warm."""
        try:
            async with in_background(partial(self.short_queries.start_after, self.recorder.has_file)):
                await self.store.open()
                if self._shared:
                    await self._shared.join(self.store)
                self.policies.add_shipped()
                self.guard.load()
                async with self.recorder.running(), in_background(*self._jobs):
                    yield
        finally:
            await asyncio.gather(self.short_queries.close(), self.long_queries.close())
            if self.redis:
                await self.redis.close()
            self.store.folder.close()
