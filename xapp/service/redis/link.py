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
from redis.exceptions import RedisError

from xapp.errors import Unavailable
from xapp.redis_url import make_pool
from xapp.service.metrics import Metrics

TIMEOUT_S = 5.0
FIRST_PAUSE_S = 0.05
LONGEST_PAUSE_S = 1.0

log = logging.getLogger(__name__)


class Link:
    def __init__(self, url: str, metrics: Metrics) -> None:
        # Time limits are set around whole exchanges, which is cheaper.
        pool = make_pool(redis.asyncio.ConnectionPool, url, socket_timeout=None, socket_connect_timeout=2)
        self.client: Any = redis.asyncio.Redis.from_pool(pool)
        self.name = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(2)}"
        self._up: bool | None = None
        metrics.gauge("redis_up", "1 while Redis answers.").set_function(lambda: bool(self._up))

    @asynccontextmanager
    async def reaching(self, limit_s: float = TIMEOUT_S) -> AsyncIterator[Any]:
        """The client, for one exchange. Any failure of Redis is raised as Unavailable."""
        try:
            async with asyncio.timeout(limit_s):
                yield self.client
        except (RedisError, OSError) as error:
            raise self.lost(error) from None
        if not self._up:
            self._up = True
            log.info("Redis is connected")

    def lost(self, error: Exception) -> Unavailable:
        cause = str(error) or "it does not answer"
        if self._up is not False:
            self._up = False
            log.error("Redis is out of reach", extra={"detail": cause})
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
