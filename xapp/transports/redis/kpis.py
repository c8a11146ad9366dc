"""KPIs from their stream. Nobody waits for them, so they are gathered for a moment, and read apart from the reports."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from redis.exceptions import ResponseError

from xapp import wire
from xapp.errors import TooLarge, XappError
from xapp.parsing import Reader
from xapp.service.engine import MAX_BATCH
from xapp.service.shared.connection import RedisConnection
from xapp.transports.redis.commands import BLOCK_MS, GROUP, REPLY_AND_ACK, dead_letter, was_flushed
from xapp.transports.redis.maintenance import StreamMaintenance

GATHER_S = 0.05
CLAIM_AFTER_MS = 10_000
"""Longer than any read takes to count, or another replica would count it too."""
READ_BYTES = 1 << 20
"""About as much as one read should bring. An entry holds one KPI or thousands."""
CHUNK_BYTES = 16 << 10

_read_kpis = Reader(wire.Kpis)


class KpiStream:
    def __init__(
        self,
        shared: RedisConnection,
        maintenance: StreamMaintenance,
        take: Callable[[Sequence[wire.Kpi]], Awaitable[None]],
    ) -> None:
        self._shared = shared
        self._maintenance = maintenance
        self._take = take
        self._count = 1

    async def run(self) -> None:
        await self._shared.repeat(self._drain, GATHER_S)

    async def _drain(self) -> None:
        while entries := await self._read():
            await self._take_and_ack(entries)
            full, largest = len(entries) == self._count, max(len(fields.get(b"json", b"")) for _, fields in entries)
            self._count = max(min(READ_BYTES // (largest + 1), 4 * len(entries), MAX_BATCH), 1)
            if not full:
                return

    async def _read(self) -> list[tuple[bytes, dict[bytes, bytes]]]:
        """What a dead replica left comes first."""
        name, count = self._shared.name, self._count
        async with self._shared.reaching() as redis:
            try:
                _, entries, *_ = await redis.xautoclaim(wire.KPIS_STREAM, GROUP, name, CLAIM_AFTER_MS, count=count)
                if not entries and (
                    new := await redis.xreadgroup(GROUP, name, {wire.KPIS_STREAM: ">"}, count, BLOCK_MS)
                ):
                    entries = new[0][1]
            except ResponseError as error:
                if not was_flushed(error):
                    raise
                await self._maintenance.make_groups()
                return []
        return list(entries)

    async def _take_and_ack(self, entries: list[tuple[bytes, dict[bytes, bytes]]]) -> None:
        values: list[bytes] = []
        taken_bytes = 0
        for entry, fields in entries:
            body = fields.get(b"json", b"")
            values += dead_letter(entry, body, fault) if (fault := await self._take_entry(body)) else (entry, b"", b"")
            if (taken_bytes := taken_bytes + len(body)) > CHUNK_BYTES:
                taken_bytes = 0
                await asyncio.sleep(0)
        keys = [wire.KPIS_STREAM, *[wire.DEAD_STREAM] * (len(entries) + 1)]
        async with self._shared.reaching() as redis:
            self._maintenance.dead.inc(await redis.eval(REPLY_AND_ACK, len(keys), *keys, 0, *values))

    async def _take_entry(self, body: bytes) -> wire.ProblemDetails | None:
        """Gives the reason, if it cannot be taken."""
        try:
            if len(body) > wire.MAX_KPI_BYTES:
                raise TooLarge(f"an entry of KPIs holds at most {wire.MAX_KPI_BYTES} bytes")
            await self._take(_read_kpis(body).kpis)
        except XappError as error:
            return wire.details_of(error)
        return None
