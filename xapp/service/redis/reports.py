"""Reports from their stream, through the same engine as REST."""

import asyncio
import contextlib
import logging
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from time import perf_counter
from typing import Any

import hiredis
import msgspec
from redis.exceptions import RedisError, ResponseError

from xapp import wire
from xapp.errors import BadInput, Expired
from xapp.service.engine import MAX_BATCH, Engine, refusal
from xapp.service.metrics import Metrics
from xapp.service.redis.commands import (
    CLAIM_AFTER_MS,
    GROUP,
    REPLY_LIFE_S,
    SETTLE,
    SETTLE_SHA,
    read_commands,
    set_aside,
    was_flushed,
)
from xapp.service.redis.link import FIRST_PAUSE_S, TIMEOUT_S, Link
from xapp.service.redis.upkeep import Upkeep

BEHIND = 0.1
"""Once reports have waited this share of their life, the newest are also taken out of turn."""

_REPORTS, _DEAD = wire.REPORTS_STREAM.encode(), wire.DEAD_STREAM.encode()
_PREFIX = wire.REPLY_PREFIX.encode()
_encode = msgspec.json.Encoder().encode

log = logging.getLogger(__name__)

Entries = list[tuple[bytes, list[bytes] | None]]


class ReportStream:
    """Each turn is one write to Redis: the replies to the last entries, their acknowledgement, and the next read."""

    def __init__(self, link: Link, upkeep: Upkeep, engine: Engine, metrics: Metrics, max_age_s: float) -> None:
        self._link = link
        self._upkeep = upkeep
        self._engine = engine
        self._metrics = metrics
        self._max_age_s = max_age_s
        self._stopping = False
        self._reading = asyncio.Lock()
        self._reads = read_commands(link.name)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as jobs:
            jobs.create_task(self._link.repeat(self._consume, FIRST_PAUSE_S))
            jobs.create_task(self._link.repeat(self._claim, CLAIM_AFTER_MS / 2000))

    async def finish(self) -> None:
        """Answer what has been read, and read no more."""
        self._stopping = True
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._reading.acquire(), 1)

    async def _consume(self) -> None:
        async with self._reading:
            async with self._link.reaching() as redis:
                await self._upkeep.make_groups()
                await redis.script_load(SETTLE)
            connection = redis.connection_pool.make_connection()
            try:
                async with asyncio.timeout(TIMEOUT_S) as limit:
                    await self._turns(connection, limit)
            except (RedisError, OSError) as error:
                if was_flushed(error):
                    log.warning("Redis lost the consumer group, which is made again")
                    return
                raise self._link.lost(error) from None
            finally:
                await connection.disconnect(nowait=True)

    async def _turns(self, connection: Any, limit: asyncio.Timeout) -> None:
        clock = asyncio.get_running_loop().time
        expected: deque[str] = deque()
        """What Redis owes us, in order."""

        async def send(settlements: list[bytes], read: str | None) -> None:
            expected.extend(["settled"] * len(settlements) + ([read] if read else []))
            commands = b"".join(settlements) + (self._reads[read] if read else b"")
            await connection.send_packed_command(commands, check_health=False)

        await send([], "wait")
        renewed, out_of_turn = 0.0, set[bytes]()
        while expected:
            kind, reply = expected.popleft(), await connection.read_response()
            if kind == "settled":
                if reply:
                    self._upkeep.dead.inc(reply)
                continue
            oldest = reply[0][1] if reply else []
            newest = await connection.read_response() if kind == "newest" else []
            now_ms = _milliseconds(await connection.read_response())
            received = perf_counter()
            full = len(oldest) == MAX_BATCH
            behind = full and _older(oldest, now_ms, BEHIND * self._max_age_s) > 0
            if ahead := full and not self._stopping:
                await send([], "newest" if behind else "ahead")  # Redis reads and settles while we decide.
            if out_of_turn:  # This read ran before they were settled, and so may have them again.
                oldest = [entry for entry in oldest if entry[0] not in out_of_turn]
            out_of_turn = {entry for entry, _ in newest}
            results: list[wire.Answer | wire.Refusal] = []
            commands: list[tuple[Any, ...]] = [
                ("EVALSHA", SETTLE_SHA, *self._settlement(got, now_ms, results)) for got in (newest, oldest) if got
            ]
            settlements = list(map(hiredis.pack_command, commands))
            seconds = perf_counter() - received
            await send(settlements, None if ahead or self._stopping else "wait")
            self._metrics.replied_together(results, "redis", seconds)
            if received - renewed > 1:
                renewed = received
                limit.reschedule(clock() + TIMEOUT_S)

    async def _claim(self) -> None:
        """Take over what a dead replica, or a lost connection of our own, left unanswered."""
        while not self._stopping:
            async with self._link.reaching() as redis:
                try:
                    _, claimed, *_ = await redis.xautoclaim(
                        _REPORTS, GROUP, self._link.name, CLAIM_AFTER_MS, count=MAX_BATCH
                    )
                    if not claimed:
                        return
                    received = perf_counter()
                    results: list[wire.Answer | wire.Refusal] = []
                    entries: Entries = [(key, [x for pair in fields.items() for x in pair]) for key, fields in claimed]
                    arguments = self._settlement(entries, _milliseconds(await redis.time()), results)
                    # By its text, since after a start or a flush `_consume` may not have loaded it yet.
                    self._upkeep.dead.inc(await redis.eval(SETTLE, *arguments))
                except ResponseError as error:
                    if was_flushed(error):
                        return
                    raise
            self._metrics.replied_together(results, "redis", perf_counter() - received)

    def _settlement(self, entries: Entries, now_ms: int, results: list[Any]) -> tuple[Any, ...]:
        """SETTLE's arguments: it answers or sets aside each entry, then acknowledges and deletes it."""
        fields = [_fields(pairs) for _, pairs in entries]
        answers = self._answers(entries, [body for body, _ in fields], now_ms)
        results += answers
        keys: list[bytes] = []
        values: list[bytes] = []
        for (entry, _), (body, reply_to), answer in zip(entries, fields, answers, strict=False):
            address = reply_to or (answer.node or "").encode()
            if 0 < len(address) <= 4 * wire.MAX_NAME_LENGTH:
                keys.append(_PREFIX + address)
                values += (entry, _encode(answer), b"")
            else:
                keys.append(_DEAD)
                values += set_aside(entry, body, _unanswerable(answer))
        oldest = max(now_ms - REPLY_LIFE_S * 1000, 0)
        return (len(keys) + 2, _REPORTS, _DEAD, *keys, oldest, *values)

    def _answers(self, entries: Entries, bodies: list[bytes], now_ms: int) -> list[wire.Answer | wire.Refusal]:
        if not (stale := _older(entries, now_ms, self._max_age_s)):
            return self._engine.decide(bodies)
        too_old = Expired(f"the report is over {self._max_age_s:g} s old")
        return [*(refusal(body, too_old) for body in bodies[:stale]), *self._engine.decide(bodies[stale:])]


def _older(entries: Entries, now_ms: int, age_s: float) -> int:
    """How many are older than this. Ids rise, so they come first."""
    return bisect_left(entries, now_ms - age_s * 1000, key=lambda entry: int(entry[0].partition(b"-")[0]))


def _milliseconds(time: Sequence[Any]) -> int:
    return int(time[0]) * 1000 + int(time[1]) // 1000


def _fields(pairs: list[bytes] | None) -> tuple[bytes, bytes]:
    """An entry's body and reply address. One that was trimmed while pending has no fields."""
    if pairs and len(pairs) == 2 and pairs[0] == b"json":
        return pairs[1], b""
    named = dict(zip(pairs[::2], pairs[1::2], strict=True)) if pairs else {}
    return named.get(b"json", b""), named.get(b"reply_to", b"")


def _unanswerable(answer: wire.Answer | wire.Refusal) -> wire.ProblemDetails:
    if isinstance(answer, wire.Refusal):
        return answer.error
    return wire.details_of(BadInput('there is nowhere to answer: give a "node" in the body, or a short reply_to field'))
