"""The guard's evidence, pooled in one stream for each trial."""

import msgspec

from xapp.service.rollout.evidence import MAX_BYTES, SUMS_FORMAT, Sums, read_sums
from xapp.service.shared.connection import RedisConnection

KEEP_S = 120
"""After the last replica has stopped following the trial."""
MAX_ENTRIES = 2000
READ_ENTRIES = 50

_EVIDENCE = f"xapp:guard:evidence:{SUMS_FORMAT}:"


class RedisEvidence:
    def __init__(self, connection: RedisConnection) -> None:
        self._connection = connection
        self._read_to: dict[str, bytes] = {}

    async def exchange(self, ours: dict[str, list[Sums]]) -> dict[str, list[Sums]]:
        self._read_to = {trial: self._read_to.get(trial, b"0") for trial in ours}
        async with self._connection.reaching() as redis, redis.pipeline(transaction=False) as commands:
            for trial, sums in ours.items():
                if sums:
                    entry = msgspec.json.encode(sums)
                    kept = min(max(MAX_BYTES // len(entry), READ_ENTRIES), MAX_ENTRIES)
                    commands.xadd(_EVIDENCE + trial, {"json": entry}, maxlen=kept, approximate=False)
                commands.expire(_EVIDENCE + trial, KEEP_S)
            commands.xread({_EVIDENCE + trial: last for trial, last in self._read_to.items()}, count=READ_ENTRIES)
            streams = (await commands.execute())[-1]
        pooled = {}
        for key, entries in streams or ():
            trial = key.decode().removeprefix(_EVIDENCE)
            self._read_to[trial] = entries[-1][0]
            pooled[trial] = [sums for _, fields in entries for sums in read_sums(fields[b"json"])]
        return pooled
