"""Reports from their stream, through the same engine as REST."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import AsyncIterator, Sequence
from itertools import repeat
from time import perf_counter
from typing import Any

import hiredis
import msgspec
from redis.exceptions import RedisError, ResponseError

from xapp import wire
from xapp.errors import BadInput, Expired
from xapp.service.batches import Origin
from xapp.service.engine import MAX_BATCH, Engine, refusal
from xapp.service.metrics import Metrics
from xapp.service.pacing import TIME_BUDGET_S
from xapp.service.shared.connection import FIRST_PAUSE_S, TIMEOUT_S, RedisConnection
from xapp.transports.redis.commands import (
    CLAIM_AFTER_MS,
    GROUP,
    REPLY_AND_ACK,
    REPLY_AND_ACK_SHA,
    REPLY_LIFE_S,
    dead_letter,
    read_commands,
    was_flushed,
)
from xapp.transports.redis.entries import Entry, LargeEntries, count_older, entries_of
from xapp.transports.redis.maintenance import StreamMaintenance
from xapp.wire import Result

BEHIND = 0.1
"""Once reports have waited this share of their life, the newest are also taken out of turn."""

_REPORTS, _DEAD = wire.REPORTS_STREAM.encode(), wire.DEAD_STREAM.encode()
_PREFIX = wire.REPLY_PREFIX.encode()
_ORIGINS = repeat(Origin("redis", trusted=True))  # Whoever can write to Redis can also send KPIs.
_encode = msgspec.json.Encoder().encode

log = logging.getLogger(__name__)


class ReportStream:
    """Each turn is one write to Redis: the replies to the last entries, their acknowledgement, and the next read."""

    def __init__(
        self,
        shared: RedisConnection,
        maintenance: StreamMaintenance,
        engine: Engine,
        metrics: Metrics,
        max_age_s: float,
    ) -> None:
        self._shared = shared
        self._maintenance = maintenance
        self._engine = engine
        self._metrics = metrics
        self._max_age_s = max_age_s
        self._stopping = False
        self._reading = asyncio.Lock()
        self._reads = read_commands(shared.name)
        self._claim_from_s = 0.0
        """Until then, what is long pending may be a read that this replica is still deciding."""

    async def run(self) -> None:
        async with asyncio.TaskGroup() as jobs:
            jobs.create_task(self._shared.repeat(self._consume, FIRST_PAUSE_S))
            jobs.create_task(self._shared.repeat(self._claim, CLAIM_AFTER_MS / 2000))

    async def finish(self) -> None:
        """Answer what has been read, and read no more."""
        self._stopping = True
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._reading.acquire(), 1)

    async def _consume(self) -> None:
        async with self._reading:
            async with self._shared.reaching() as redis:
                await self._maintenance.make_groups()
                await redis.script_load(REPLY_AND_ACK)
            connection = redis.connection_pool.make_connection()
            try:
                async with asyncio.timeout(TIMEOUT_S) as limit:
                    await self._turns(connection, limit)
            except (RedisError, OSError) as error:
                if was_flushed(error):
                    log.warning("Redis lost the consumer group, which is made again")
                    return
                raise self._shared.lost(error) from None
            finally:
                await connection.disconnect(nowait=True)

    async def _turns(self, connection: Any, limit: asyncio.Timeout) -> None:
        clock = asyncio.get_running_loop().time
        expected: deque[str] = deque()
        """What Redis owes us, in order."""

        async def send(replies: list[bytes], read: str | None) -> None:
            expected.extend(["acknowledged"] * len(replies) + ([read] if read else []))
            commands = b"".join(replies) + (self._reads[read] if read else b"")
            await connection.send_packed_command(commands, check_health=False)

        async def reply_and_ack(entries: list[Entry], results: list[Result], read: str | None) -> None:
            command: tuple[Any, ...] = ("EVALSHA", REPLY_AND_ACK_SHA, *_reply_arguments(entries, results, now_ms))
            seconds = perf_counter() - received
            await send([hiredis.pack_command(command)], read)
            self._metrics.replied_together(results, "redis", seconds)
            if large.entries or seconds > CLAIM_AFTER_MS / 4000:
                self._claim_from_s = perf_counter() + CLAIM_AFTER_MS / 1000
                limit.reschedule(clock() + TIMEOUT_S)

        await send([], "wait")
        renewed, out_of_turn, large = 0.0, set[bytes](), LargeEntries()
        while expected and not self._shared.refusal:
            kind, reply = expected.popleft(), await connection.read_response()
            if kind == "acknowledged":
                if reply:
                    self._maintenance.dead.inc(reply)
                continue
            oldest = entries_of(reply[0][1]) if reply else []
            newest = entries_of(await connection.read_response()) if kind == "newest" else []
            now_ms = _milliseconds(await connection.read_response())
            received = perf_counter()
            full = len(oldest) == MAX_BATCH
            behind = full and count_older(oldest, now_ms, BEHIND * self._max_age_s) > 0
            if out_of_turn:  # This read ran before they were acknowledged, and so may have them again.
                oldest = [entry for entry in oldest if entry[0] not in out_of_turn]
            out_of_turn = {entry for entry, _, _ in newest}
            oldest = large.take_from(oldest)
            if ahead := full and not large.entries and not self._stopping:
                await send([], "newest" if behind else "ahead")  # Redis reads and replies while we decide.
            left = len(newest) + len(oldest)
            following = None if ahead or large.entries else "wait"
            if not left and following and not self._stopping:
                await send([], following)
            async for entries, results in self._steps(now_ms, newest, oldest):
                left -= len(results)
                await reply_and_ack(entries, results, None if left or self._stopping else following)
            # One step of the large reports goes between two reads.
            while large.entries:
                await self._engine.pacer.wait()
                entries, results = self._large_step(large, now_ms)
                reading = not (large.full or self._stopping)
                await reply_and_ack(entries, results, ("ahead" if large.entries else "wait") if reading else None)
                if reading:
                    break
            if received - renewed > 1:
                renewed = received
                limit.reschedule(clock() + TIMEOUT_S)

    async def _claim(self) -> None:
        """Take over what a dead replica, or a lost connection of our own, left unanswered."""
        while not self._stopping and perf_counter() > self._claim_from_s:
            async with self._shared.reaching() as redis:
                try:
                    _, claimed, *_ = await redis.xautoclaim(
                        _REPORTS, GROUP, self._shared.name, CLAIM_AFTER_MS, count=MAX_BATCH
                    )
                    if not claimed:
                        return
                    received, now_ms = perf_counter(), _milliseconds(await redis.time())
                    read = entries_of([(key, [x for pair in fields.items() for x in pair]) for key, fields in claimed])
                    async for entries, results in self._steps(now_ms, read):
                        # By its text, since after a start or a flush `_consume` may not have loaded it yet.
                        self._maintenance.dead.inc(
                            await redis.eval(REPLY_AND_ACK, *_reply_arguments(entries, results, now_ms))
                        )
                        self._metrics.replied_together(results, "redis", perf_counter() - received)
                except ResponseError as error:
                    if was_flushed(error):
                        return
                    raise

    async def _steps(self, now_ms: int, *reads: list[Entry]) -> AsyncIterator[tuple[list[Entry], list[Result]]]:
        """For each step through these reads, the entries that were left and the results of the first of them."""
        first = True
        for entries in reads:
            done = 0
            while left := entries[done:]:
                if not first:
                    await self._engine.pacer.wait()
                results = self._expire(left, now_ms) or self._engine.decide_some(
                    [body for _, body, _ in left], _ORIGINS
                )
                yield left, results
                first, done = False, done + len(results)

    def _large_step(self, large: LargeEntries, now_ms: int) -> tuple[list[Entry], list[Result]]:
        """The same for one step through the large reports. Behind a backlog the newest go first, as in the stream."""
        entries, newest = large.entries[:MAX_BATCH], False
        if not (results := self._expire(entries, now_ms)):
            if newest := count_older(entries, now_ms, BEHIND * self._max_age_s) > 0:
                entries = large.entries[: -MAX_BATCH - 1 : -1]
            results = self._engine.decide_some([body for _, body, _ in entries], _ORIGINS)
        large.remove(len(results), newest)
        return entries, results

    def _expire(self, entries: list[Entry], now_ms: int) -> list[Result]:
        """Refusals for the first entries, if they are too old: as many as fit in a step, since each must be read."""
        if not (stale := count_older(entries, now_ms, self._max_age_s)):
            return []
        too_old, deadline_s = Expired(f"the report is over {self._max_age_s:g} s old"), perf_counter() + TIME_BUDGET_S
        results: list[Result] = []
        for _, body, _ in entries[:stale]:
            results.append(refusal(body, too_old))
            if perf_counter() > deadline_s:
                break
        return results


def _reply_arguments(entries: list[Entry], results: list[Result], now_ms: int) -> tuple[Any, ...]:
    """Return REPLY_AND_ACK's arguments for the entries that have a result."""
    keys: list[bytes] = []
    values: list[bytes] = []
    for (entry, body, reply_to), result in zip(entries, results, strict=False):
        address = reply_to or (result.node or "").encode()
        if 0 < len(address) <= 4 * wire.MAX_NAME_LENGTH:
            keys.append(_PREFIX + address)
            values += (entry, _encode(result), b"")
        else:
            keys.append(_DEAD)
            values += dead_letter(entry, body, _unanswerable(result))
    oldest = max(now_ms - REPLY_LIFE_S * 1000, 0)
    return (len(keys) + 2, _REPORTS, _DEAD, *keys, oldest, *values)


def _milliseconds(time: Sequence[Any]) -> int:
    return int(time[0]) * 1000 + int(time[1]) // 1000


def _unanswerable(answer: Result) -> wire.ProblemDetails:
    if isinstance(answer, wire.Refusal):
        return answer.error
    return wire.details_of(BadInput('there is nowhere to answer: give a "node" in the body, or a short reply_to field'))
