"""The store's copy in Redis. Redis may lose any of these keys at any moment, and the replicas then write them back.

xapp:store:revisions    hash: record key → revision
xapp:store:records      hash: record key → JSON, as in the data folder
xapp:store:files:<key>  hash: version → policy file
xapp:store:stamp        changes with every write, and vanishes with a flush
xapp:store:deployment   hash: `records` → how many there are, and a field for the fingerprint of each token in use
"""

import asyncio
import contextlib
import logging
import secrets
from collections.abc import Callable, Collection, Mapping

import msgspec
from redis.exceptions import WatchError

from xapp.errors import BadInput, Conflict, Unavailable
from xapp.parsing import Reader
from xapp.policy.metadata import version_of
from xapp.service.shared.connection import RedisConnection
from xapp.service.store.folder import Folder
from xapp.service.store.record import Record
from xapp.service.store.store import Store

POLL_S = 0.2
FILES_S = 60.0

log = logging.getLogger(__name__)

_REVISIONS = "xapp:store:revisions"
_RECORDS = "xapp:store:records"
_FILES = "xapp:store:files:"
_STAMP = "xapp:store:stamp"
_DEPLOYMENT = "xapp:store:deployment"
_read_record = Reader(Record, "record")

_ANOTHER_DEPLOYMENT = (
    "this Redis database belongs to another deployment, which has another token. Give this xApp a database of its own "
    "(end the URL with /1, say), or, if it is a replica, the others' XAPP_TOKEN. If that deployment is gone, delete "
    f"the key {_DEPLOYMENT} to take over its policies."
)

# ARGV: 1 if the caller shares a record with this database, its count of records, then its tokens' fingerprints.
# Returns the deployment's count of records, or nil to a stranger. It writes only what is new, which a full Redis needs.
_JOIN = """
local admitted = ARGV[1] == '1' or redis.call('EXISTS', KEYS[1]) == 0
for i = 3, #ARGV do admitted = admitted or redis.call('HEXISTS', KEYS[1], ARGV[i]) == 1 end
if not admitted then return nil end
for i = 3, #ARGV do
  if redis.call('HEXISTS', KEYS[1], ARGV[i]) == 0 then redis.call('HSET', KEYS[1], ARGV[i], '') end
end
local known = tonumber(redis.call('HGET', KEYS[1], 'records')) or 0
if tonumber(ARGV[2]) > known then redis.call('HSET', KEYS[1], 'records', ARGV[2]) end
return known
"""


class RedisStore:
    """The records and policy files that the replicas of one deployment share."""

    def __init__(self, connection: RedisConnection, folder: Folder, token: str) -> None:
        self.caught_up = asyncio.Event()
        self.why_behind = "it has only just started"
        """What `caught_up` waits for."""
        self._connection = connection
        self._folder = folder
        self._fingerprints = folder.fingerprints(token)
        self._joined = False
        self._count = 0

    async def join(self, store: Store) -> None:
        """Raise Conflict if Redis is too old or is another deployment's. If it is out of reach, `follow` checks."""
        with contextlib.suppress(Unavailable):
            await self._connection.check()
            await self.revisions(store.records)

    async def follow(self, store: Store) -> None:
        """Keep `store` and Redis in step, for ever."""
        synced_at = None

        async def step() -> None:
            nonlocal synced_at
            keys = [_FILES + key for key, record in store.records.items() if record.files]
            try:
                async with self._connection.reaching(before_joining=True) as redis:
                    if (stamp := await redis.get(_STAMP)) is None:
                        await redis.set(_STAMP, stamp := secrets.token_hex(8).encode())
                    # An eviction leaves the stamp as it is. TOUCH counts the keys, and marks them as recently used.
                    seen = stamp, keys, await redis.touch(_REVISIONS, _RECORDS, *keys)
                    # Writing this key back leaves the stamp unchanged, so it is checked apart.
                    joined = await redis.touch(_DEPLOYMENT)
                if seen != synced_at or not joined:
                    await store.sync()
                    synced_at = seen
                    self.caught_up.set()
            except (Unavailable, Conflict) as error:
                synced_at, self.why_behind = None, str(error)
                raise Unavailable(str(error)) from None

        await self._connection.repeat(step, POLL_S)

    async def revisions(self, ours: Mapping[str, Record]) -> dict[str, int]:
        # Once refused, it must not seize the database when Redis next starts empty.
        if self._connection.refusal and not self._joined:
            raise Conflict(self._connection.refusal)
        async with self._connection.reaching(before_joining=True) as redis:
            found = await redis.hgetall(_REVISIONS)
            if await redis.hlen(_RECORDS) != len(found):
                found = {key: found[key] for key in await redis.hkeys(_RECORDS) if key in found}
            theirs = {key.decode(errors="replace"): int(value) for key, value in found.items() if value.isdigit()}
            related = any(record.revision == theirs.get(key) for key, record in ours.items())
            count = len(theirs.keys() | ours.keys())
            known = await redis.eval(_JOIN, 1, _DEPLOYMENT, int(related), count, *self._fingerprints)
        self._connection.refuse(_ANOTHER_DEPLOYMENT if known is None else None)
        if known is None:
            raise Conflict(_ANOTHER_DEPLOYMENT)
        if not self._joined:
            await asyncio.to_thread(self._folder.save_fingerprints, self._fingerprints)
        self._joined, self._count = True, known
        return theirs

    async def require_whole(self, count: int) -> None:
        if count < self._count:
            raise Unavailable(
                f"Redis has lost {self._count - count} of {self._count} records, and no replica has written them back "
                f"yet. Start one that has them, or delete the key {_DEPLOYMENT} to go on without them."
            )

    async def lost_files(self, records: Collection[Record]) -> dict[str, set[str]]:
        async with self._connection.reaching() as redis, redis.pipeline(transaction=False) as commands:
            for record in records:
                commands.hkeys(_FILES + record.key)
            held = await commands.execute()
        return {r.key: {v for v in r.files if v.encode() not in names} for r, names in zip(records, held, strict=True)}

    async def record(self, key: str) -> Record | None:
        async with self._connection.reaching() as redis:
            document = await redis.hget(_RECORDS, key)
        record = None if document is None else _read_record(document)
        if record and record.key != key:
            raise BadInput("it is filed under another record's key")
        return record

    async def file(self, key: str, version: str) -> bytes | None:
        async with self._connection.reaching(FILES_S) as redis:
            content: bytes | None = await redis.hget(_FILES + key, version)
            if content is None or await asyncio.to_thread(version_of, content) == version:
                return content
            log.error("a file in Redis is damaged, and is asked for again", extra={"record": key, "version": version})
            await redis.hdel(_FILES + key, version)
            await redis.set(_STAMP, secrets.token_hex(8))
        return None

    async def replace(self, record: Record, expected: int, file: Callable[[str], bytes | None]) -> bool:
        files, document = _FILES + record.key, msgspec.json.encode(record)
        async with self._connection.reaching(FILES_S) as redis, redis.pipeline() as transaction:
            await transaction.watch(_REVISIONS, files)
            revision = await transaction.hget(_REVISIONS, record.key) or b""
            if revision.isdigit() and int(revision) > expected and await transaction.hexists(_RECORDS, record.key):
                return False
            held = {version.decode() for version in await transaction.hkeys(files)}
            transaction.multi()
            for version in set(record.files) - held:
                if content := await asyncio.to_thread(file, version):
                    transaction.hset(files, version, content)
            for version in held - set(record.files):
                transaction.hdel(files, version)
            transaction.hset(_RECORDS, record.key, document)
            transaction.hset(_REVISIONS, record.key, record.revision)
            transaction.set(_STAMP, secrets.token_hex(8))
            try:
                await transaction.execute()
            except WatchError:
                # redis-py also raises this for a connection lost after EXEC, when the write may have been made.
                return bool(await redis.hget(_RECORDS, record.key) == document)
        return True
