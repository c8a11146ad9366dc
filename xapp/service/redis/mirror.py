"""The store's copy in Redis.

xapp:store:revisions    hash: record key → revision
xapp:store:records      hash: record key → JSON, as in the data folder
xapp:store:files:<key>  hash: version → policy file
xapp:store:stamp        changes with every write, and vanishes with a flush
"""

import asyncio
import secrets
from collections.abc import Callable

import msgspec
from redis.exceptions import WatchError

from xapp.errors import BadInput
from xapp.parsing import Reader
from xapp.service.redis.link import Link
from xapp.service.store.record import Record
from xapp.service.store.store import Store

POLL_S = 0.2
FILES_S = 60.0

_REVISIONS = "xapp:store:revisions"
_RECORDS = "xapp:store:records"
_FILES = "xapp:store:files:"
_STAMP = "xapp:store:stamp"
_read_record = Reader(Record, "record")


class RedisMirror:
    def __init__(self, link: Link) -> None:
        self._link = link
        self.caught_up = asyncio.Event()

    async def follow(self, store: Store) -> None:
        synced_at = None

        async def step() -> None:
            nonlocal synced_at
            async with self._link.reaching() as redis:
                if (stamp := await redis.get(_STAMP)) is None:
                    await redis.set(_STAMP, stamp := secrets.token_hex(8).encode())
            if stamp != synced_at:
                await store.sync()
                synced_at = stamp
                self.caught_up.set()

        await self._link.repeat(step, POLL_S)

    async def revisions(self) -> dict[str, int]:
        async with self._link.reaching() as redis:
            found = await redis.hgetall(_REVISIONS)
        return {key.decode(errors="replace"): int(value) for key, value in found.items() if value.isdigit()}

    async def record(self, key: str) -> Record | None:
        async with self._link.reaching() as redis:
            document = await redis.hget(_RECORDS, key)
        record = None if document is None else _read_record(document)
        if record and record.key != key:
            raise BadInput("it is filed under another record's key")
        return record

    async def file(self, key: str, version: str) -> bytes | None:
        async with self._link.reaching(FILES_S) as redis:
            content: bytes | None = await redis.hget(_FILES + key, version)
        return content

    async def replace(self, record: Record, expected: int, file: Callable[[str], bytes | None]) -> bool:
        files, document = _FILES + record.key, msgspec.json.encode(record)
        async with self._link.reaching(FILES_S) as redis, redis.pipeline() as transaction:
            await transaction.watch(_REVISIONS, files)
            if int(await transaction.hget(_REVISIONS, record.key) or 0) > expected:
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
