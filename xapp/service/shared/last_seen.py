"""The outcomes of A1 targets, pooled. Replicas may hear different cells, and would overturn each other's statuses."""

from collections.abc import Collection

from xapp.service.a1.last_seen import WINDOW_S
from xapp.service.shared.connection import RedisConnection

_KEY = "xapp:a1:sightings"


class RedisLastSeen:
    """What any replica has seen, by Redis's clock."""

    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection

    async def exchange(self, new: Collection[str]) -> dict[str, float]:
        async with self._connection.reaching() as redis, redis.pipeline(transaction=False) as commands:
            seconds, microseconds = await redis.time()
            now_s = seconds + microseconds / 1e6
            if new:
                commands.zadd(_KEY, dict.fromkeys(new, now_s))
                commands.expire(_KEY, round(2 * WINDOW_S))
            commands.zremrangebyscore(_KEY, "-inf", now_s - WINDOW_S)
            commands.zrange(_KEY, 0, -1, withscores=True)
            found = (await commands.execute())[-1]
        return {name.decode(errors="replace"): seen_s for name, seen_s in found}
