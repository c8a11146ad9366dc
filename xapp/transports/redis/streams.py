"""Runs the consumers of the report and KPI streams."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from xapp.service.jobs import in_background
from xapp.service.service import Service
from xapp.service.shared.connection import RedisConnection
from xapp.transports.redis.kpis import KpiStream
from xapp.transports.redis.maintenance import StreamMaintenance
from xapp.transports.redis.reports import ReportStream


@asynccontextmanager
async def consuming_streams(service: Service, shared: RedisConnection) -> AsyncIterator[None]:
    """Consume the streams from when the replica has caught up. On leaving, answer what has been read."""
    maintenance = StreamMaintenance(shared, service.metrics)
    reports = ReportStream(shared, maintenance, service.engine, service.metrics, service.options.max_report_age_s)
    kpis = KpiStream(shared, maintenance, service.take_many_kpis)
    async with in_background(reports.run, kpis.run, maintenance.run, after=service.caught_up):
        try:
            yield
        finally:
            await reports.finish()
