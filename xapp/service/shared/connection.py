"""The connection to Redis, and what to do when it is lost."""

import asyncio
import logging
import os
import secrets
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Any

import redis.asyncio
from redis.exceptions import RedisError, ResponseError

from xapp.errors import Conflict, Unavailable
from xapp.redis_url import make_pool
from xapp.service.metrics import Metrics

OLDEST_REDIS = (7, 0)
"""Before it, XAUTOCLAIM gives a deleted entry as nil, with no id, and leaves it pending for ever."""
TIMEOUT_S = 5.0
FIRST_PAUSE_S = 0.05
LONGEST_PAUSE_S = 1.0

log = logging.getLogger(__name__)


class RedisConnection:
    """A pool of connections to one Redis, which is checked at first use and after every failure."""

    def __init__(self, url: str, metrics: Metrics) -> None:
        # Time limits are set around whole exchanges, which is cheaper.
        pool = make_pool(redis.asyncio.ConnectionPool, url, socket_timeout=None, socket_connect_timeout=2)
        self.client: Any = redis.asyncio.Redis.from_pool(pool)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self.refusal: str | None = None
        """Why this replica may not use the database, if it may not."""
        self._up: bool | None = None
        self._cause = ""
        self._checking = asyncio.Lock()
        up = metrics.gauge("redis_up", "1 while Redis answers and can be used.")
        up.set_function(lambda: bool(self._up and not self.refusal))

    @asynccontextmanager
    async def reaching(self, limit_s: float = TIMEOUT_S, before_joining: bool = False) -> AsyncIterator[Any]:
        """Yield the client, for one exchange. Any failure of Redis is raised as Unavailable.

        Only an exchange `before_joining`, which finds out whose database it is, goes ahead in spite of a `refusal`.
        """
        if not self._up:
            try:
                await self.check()
            except Conflict as error:
                raise self.lost(error) from None
        if self.refusal and not before_joining:
            raise Unavailable(self.refusal)
        try:
            async with asyncio.timeout(limit_s):
                yield self.client
        except (RedisError, OSError) as error:
            raise self.lost(error) from None

    async def check(self) -> None:
        """Connect afresh, unless all is well. Raises Conflict for a Redis that can never serve, else Unavailable."""
        try:
            async with asyncio.timeout(TIMEOUT_S), self._checking:
                if self._up:
                    return
                # After a failover the old connections still answer, but lead to what is now a read-only replica.
                await self.client.connection_pool.disconnect(inuse_connections=False)
                await self._require_primary()
                self._up, self._cause = True, ""
                log.info("Redis is connected")
        except (RedisError, OSError) as error:
            raise self.lost(error) from None

    def refuse(self, reason: str | None) -> None:
        """Stop using the database for this reason, or use it again if there is none."""
        if reason and not self.refusal:
            log.error("Redis cannot be used", extra={"detail": reason})
        self.refusal = reason

    def lost(self, error: Exception) -> Unavailable:
        """Note a failure of Redis, and return the error to raise for it."""
        # redis-py and Redis quote the failed command, whose arguments may be a policy file.
        cause = str(error).rpartition(" of pipeline caused error: ")[2].partition(", with args beginning with")[0]
        cause = cause or "it does not answer"
        if cause != self._cause:
            log.error("Redis is out of reach", extra={"detail": cause})
        self._up, self._cause = False, cause
        return Unavailable(f"Redis is out of reach, so nothing can be changed now: {cause}")

    async def repeat(self, step: Callable[[], Awaitable[None]], pause_s: float) -> None:
        """Call `step` for ever, backing off while Redis is out of reach."""
        back_off_s = FIRST_PAUSE_S
        while True:
            started = asyncio.get_running_loop().time()
            try:
                await step()
                back_off_s = FIRST_PAUSE_S
                await asyncio.sleep(pause_s)
            except Unavailable:
                if asyncio.get_running_loop().time() - started > TIMEOUT_S:
                    back_off_s = FIRST_PAUSE_S
                await asyncio.sleep(back_off_s)
                back_off_s = min(2 * back_off_s, LONGEST_PAUSE_S)

    async def close(self) -> None:
        await self.client.aclose()

    async def _require_primary(self) -> None:
        needed = "the xApp needs Redis {}.{} or later".format(*OLDEST_REDIS)
        try:
            # Unlike INFO and ROLE, HELLO is open to a user without the @dangerous commands.
            reply = await self.client.execute_command("HELLO", 2)
        except ResponseError as error:
            if "unknown command" not in str(error):
                raise
            raise Conflict(f"{needed}, but this one has no HELLO command, which came with 6.0") from None
        server = dict(zip(reply[::2], reply[1::2], strict=True))
        version = server[b"version"].decode()
        if tuple(map(int, version.split(".")[:2])) < OLDEST_REDIS:
            raise Conflict(f"{needed}, but this one is {version}")
        if server[b"role"] != b"master":
            raise RedisError("the URL leads to a read-only replica, not to the primary")
