"""Trims the streams, and keeps their consumer group in order."""

import asyncio

from redis.exceptions import ResponseError

from xapp import wire
from xapp.service.metrics import Metrics
from xapp.service.shared.connection import RedisConnection
from xapp.transports.redis.commands import GROUP

TRIM_S = 0.2
FORGET_CONSUMER_MS = 60_000

_STREAMS = (wire.REPORTS_STREAM, wire.KPIS_STREAM)


class StreamMaintenance:
    def __init__(self, shared: RedisConnection, metrics: Metrics) -> None:
        self._shared = shared
        self._lag = metrics.gauge("stream_lag", "Entries that wait for an answer.", "stream")
        self._dropped = metrics.counter("stream_dropped", "Entries dropped unanswered at the hard limit.", "stream")
        self.dead = metrics.counter("stream_dead", "Entries that could not be answered, set aside in xapp:dead.")

    async def run(self) -> None:
        async with asyncio.TaskGroup() as jobs:
            jobs.create_task(self._shared.repeat(self._trim, TRIM_S))
            jobs.create_task(self._shared.repeat(self._forget_consumers, 5))

    async def make_groups(self) -> None:
        for stream in _STREAMS:
            try:
                # From 0, since $ would skip what came while there was no group.
                await self._shared.client.xgroup_create(stream, GROUP, "0", mkstream=True)
            except ResponseError as error:
                if "BUSYGROUP" not in str(error):
                    raise

    async def _trim(self) -> None:
        """Answered entries are deleted at once, so whatever a stream holds is waiting."""
        async with self._shared.reaching() as redis:
            for stream in _STREAMS:
                if (waiting := await redis.xlen(stream)) > wire.MAX_STREAM_LENGTH:
                    dropped = await redis.xtrim(stream, wire.MAX_STREAM_LENGTH, approximate=False)
                else:
                    dropped = 0
                self._dropped.labels(stream).inc(dropped)
                self._lag.labels(stream).set(waiting - dropped)

    async def _forget_consumers(self) -> None:
        async with self._shared.reaching() as redis:
            for stream in _STREAMS:
                try:
                    consumers = await redis.xinfo_consumers(stream, GROUP)
                except ResponseError:
                    continue  # The group is gone, and is about to be made again.
                for consumer in consumers:
                    if not consumer["pending"] and consumer["idle"] > FORGET_CONSUMER_MS:
                        await redis.xgroup_delconsumer(stream, GROUP, consumer["name"])
