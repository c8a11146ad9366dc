"""When each thing was last seen within the window, by this replica or by any."""

import time
from collections.abc import Collection

from xapp.service.a1.verdicts import WINDOW_S
from xapp.service.redis.link import Link

_SIGHTINGS = "xapp:a1:sightings"


class OwnSightings:
    def __init__(self) -> None:
        self._seen_s: dict[str, float] = {}

    async def exchange(self, new: Collection[str]) -> dict[str, float]:
        now_s = time.monotonic()
        recent = {name: seen_s for name, seen_s in self._seen_s.items() if seen_s > now_s - WINDOW_S}
        self._seen_s = recent | dict.fromkeys(new, now_s)
        return self._seen_s


class PooledSightings:
    """Replicas may hear different cells, and would otherwise overturn each other's verdicts. Times are Redis's."""

    def __init__(self, link: Link) -> None:
        self._link = link

    async def exchange(self, new: Collection[str]) -> dict[str, float]:
        async with self._link.reaching() as redis, redis.pipeline(transaction=False) as commands:
            seconds, microseconds = await redis.time()
            now_s = seconds + microseconds / 1e6
            if new:
                commands.zadd(_SIGHTINGS, dict.fromkeys(new, now_s))
                commands.expire(_SIGHTINGS, round(2 * WINDOW_S))
            commands.zremrangebyscore(_SIGHTINGS, "-inf", now_s - WINDOW_S)
            commands.zrange(_SIGHTINGS, 0, -1, withscores=True)
            found = (await commands.execute())[-1]
        return {name.decode(errors="replace"): seen_s for name, seen_s in found}
