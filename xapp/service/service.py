"""The parts of one xApp, put together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from xapp.service.a1.findings import Findings
from xapp.service.afterwork import Afterwork
from xapp.service.engine import MAX_BATCH, Engine
from xapp.service.logs import DecisionLog
from xapp.service.metrics import Metrics
from xapp.service.options import Options
from xapp.service.policies import Policies
from xapp.service.redis.evidence import RedisEvidence
from xapp.service.redis.kpis import KpiStream
from xapp.service.redis.link import Link
from xapp.service.redis.mirror import RedisMirror
from xapp.service.redis.reports import ReportStream
from xapp.service.redis.upkeep import Upkeep
from xapp.service.rollout.guard import Guard
from xapp.service.rollout.shadow import Shadows
from xapp.service.store.folder import Folder
from xapp.service.store.store import Store
from xapp.service.warmth import BusyPoll, Rehearsal
from xapp.service.watch import Watcher
from xapp.tokens import from_environment
from xapp.wire import Kpi

log = logging.getLogger(__name__)

type Job = Callable[[], Coroutine[Any, Any, None]]


class Service:
    """Made on the running loop."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.draining = False
        decision_log = DecisionLog()
        self.metrics = Metrics(decision_log.refused)
        self.afterwork = Afterwork()
        self.engine = Engine(self.afterwork.note)
        self.findings = Findings()

        self.link = link = Link(options.redis, self.metrics) if options.redis else None
        folder = Folder(options.data_dir, shared=link is not None)
        self.token = from_environment("XAPP_TOKEN") or folder.token()
        self._mirror = mirror = RedisMirror(link, folder, self.token) if link else None
        self.store = Store(folder, mirror)
        self.policies = Policies(self.store, self.engine, self.metrics)
        self.guard = Guard(self.policies, self.engine, RedisEvidence(link) if link else None, options.guard)
        self.shadows = Shadows(self.engine)
        self.metrics.registry.register(self.shadows)
        self.afterwork.listeners += [self.shadows.decided, self.guard.decided, decision_log.decided]
        if options.keep_warm:
            self.afterwork.listeners.append(Rehearsal(self.engine, self.afterwork).decided)
        if options.busy_poll:
            self.afterwork.listeners.append(BusyPoll().decided)
        self.kpi_listeners: list[Callable[[Kpi, str], None]] = [self.metrics.achieved]
        """Each gets a KPI of a policy in force, and its version's stage."""

        self.jobs: list[Job] = [self.guard.run]
        """Each runs for as long as the service does."""
        if options.watch_dir:
            self.jobs.append(Watcher(options.watch_dir, self.policies).run)
        self._reports = None
        if link and mirror:
            upkeep = Upkeep(link, self.metrics)
            self._reports = ReportStream(link, upkeep, self.engine, self.metrics, options.max_report_age_s)
            streams = (self._reports, KpiStream(link, upkeep, self.take_many_kpis), upkeep)
            self.jobs += [
                partial(mirror.follow, self.store),
                *(partial(_after, mirror.caught_up, s.run) for s in streams),
            ]

    @property
    def not_ready(self) -> str | None:
        """Why this replica should get no traffic, if it should not."""
        if self.draining:
            return "the xApp is shutting down"
        if self._mirror and not self._mirror.caught_up.is_set():
            return f"the xApp has not yet caught up with Redis: {self._mirror.why_behind}"
        return None

    def take_kpis(self, kpis: Sequence[Kpi], trusted: bool = True) -> None:
        """KPIs of a policy that is not in force are passed over. The guard hears only trusted ones."""
        for kpi in kpis:
            state = self.policies.states.get(kpi.policy)
            if state is None or state.live is None:
                continue
            stage = "live" if kpi.version == state.live else "previous"
            if state.candidate and kpi.version == state.candidate.version:
                stage = state.candidate.stage
            for listener in self.kpi_listeners:
                listener(kpi, stage)
            if trusted and state.trial:
                self.guard.add(kpi)

    async def take_many_kpis(self, kpis: Sequence[Kpi]) -> None:
        """The same, with decisions in between."""
        for start in range(0, len(kpis), MAX_BATCH):
            if start:
                await asyncio.sleep(0)
            self.take_kpis(kpis[start : start + MAX_BATCH])

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Inside, every policy is loaded and warm."""
        await self.store.open()
        if self._mirror:
            await self._mirror.join(self.store)
        self.policies.add_shipped()
        tasks = [asyncio.create_task(_keep_running(job)) for job in self.jobs]
        try:
            yield
        finally:
            if self._reports:
                await self._reports.finish()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=2)
            if self.link:
                await self.link.close()
            self.store.folder.close()


async def _after(event: asyncio.Event, job: Job) -> None:
    await event.wait()
    await job()


async def _keep_running(job: Job) -> None:
    while True:
        try:
            return await job()
        except Exception:
            log.exception("a background job failed, and starts again")
            await asyncio.sleep(1)
