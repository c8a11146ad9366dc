"""Records: changed one at a time, stored before they take effect, and agreed with the other replicas."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import msgspec

from xapp.errors import BadInput, StorageFailed, Unavailable, XappError
from xapp.policy.metadata import version_of
from xapp.policy.validation import validate_in_background
from xapp.service.store.folder import Folder
from xapp.service.store.record import Record, next_revision

ATTEMPTS = 8

log = logging.getLogger(__name__)

Prepare: TypeAlias = Callable[[Record], Awaitable[Callable[[], None]]]
"""Does all that may be slow or fail, and returns the switch that puts the record into effect at once."""


class Edit(NamedTuple):
    value: Any
    files: tuple[str, ...] = ()


class Mirror(Protocol):
    """The copy that replicas share. Every method raises Unavailable while it is out of reach."""

    async def revisions(self) -> dict[str, int]: ...

    async def record(self, key: str) -> Record | None: ...

    async def file(self, key: str, version: str) -> bytes | None: ...

    async def replace(self, record: Record, expected: int, file: Callable[[str], bytes | None]) -> bool:
        """Store a record and its files, unless the mirror's revision is above `expected`."""


class Store:
    def __init__(self, folder: Folder, mirror: Mirror | None) -> None:
        self.folder = folder
        self.records: dict[str, Record] = {}
        self.kinds: dict[str, Prepare] = {}
        """Who puts each kind of record into effect."""
        self._mirror = mirror
        self._lock = asyncio.Lock()
        self._refused: dict[str, int] = {}
        self._incomplete: set[str] = set()
        """Records whose files the mirror lacked, as it does for a moment after a flush. They are tried again."""

    async def open(self) -> None:
        for record in self.folder.records():
            (await self._prepare(record))()
            self.records[record.key] = record
        self.folder.sweep(self._needed_files())

    async def change(self, kind: str, name: str, edit: Callable[[], Edit | None], files: Mapping[str, bytes]) -> None:
        """Write what `edit` makes of the state in effect; None changes nothing. `edit` runs again if another replica
        wrote first. `files` holds, by version, any validated files that the folder may lack."""
        async with self._lock:
            try:
                for _ in range(ATTEMPTS):
                    await self._catch_up()
                    if (edited := edit()) is None or await self._write(kind, name, edited, files):
                        return
                raise Unavailable(f'other replicas keep changing "{name}". Try again.')
            finally:
                await asyncio.to_thread(self.folder.sweep, self._needed_files())

    async def sync(self) -> None:
        """Take what is newer in the mirror, and give it what is newer here."""
        async with self._lock:
            if await self._catch_up():
                await asyncio.to_thread(self.folder.sweep, self._needed_files())

    async def _write(self, kind: str, name: str, edited: Edit, files: Mapping[str, bytes]) -> bool:
        current = self.records.get(key := f"{kind}/{name}")
        # A record that this replica could not take may still be replaced.
        known = max(current.revision if current else 0, self._refused.get(key, 0))
        value = msgspec.Raw(msgspec.json.encode(edited.value))
        record = Record(kind, name, max(next_revision(current), known + 1), value, edited.files)
        for version in files.keys() & record.files:
            if await asyncio.to_thread(self.folder.file, version) is None:
                await asyncio.to_thread(self.folder.save_file, files[version])
        switch = await self._prepare(record)
        # Before the mirror, or the other replicas would serve a change that this one then refuses.
        save = await asyncio.to_thread(self.folder.draft, record)
        if self._mirror and not await self._mirror.replace(record, known, self.folder.file):
            return False
        await self._commit(record, save, switch)
        return True

    async def _catch_up(self) -> bool:
        if self._mirror is None:
            return False
        theirs = await self._mirror.revisions()
        for key, record in list(self.records.items()):
            if record.revision > theirs.get(key, 0):
                await self._mirror.replace(record, record.revision - 1, self.folder.file)
        ours = {key: record.revision for key, record in self.records.items()}
        refused = {key: revision for key, revision in self._refused.items() if key not in self._incomplete}
        newer = [key for key, revision in theirs.items() if revision > max(ours.get(key, 0), refused.get(key, 0))]
        for key in newer:
            try:
                await self._take(self._mirror, key)
            except (Unavailable, StorageFailed):
                raise
            except XappError as error:
                if self._refused.get(key) != theirs[key]:
                    log.error("refused a record from Redis", extra={"record": key, "detail": str(error)})
                self._refused[key] = theirs[key]
        return bool(newer)

    async def _take(self, mirror: Mirror, key: str) -> None:
        self._incomplete.discard(key)
        record = await mirror.record(key)
        if record is None or (key in self.records and record.revision <= self.records[key].revision):
            return
        for version in record.files:
            if await asyncio.to_thread(self.folder.file, version) is None:
                content = await mirror.file(key, version)
                if content is None:
                    # Replaced meanwhile, or lost by its writer. `_prepare` refuses the record if it needs the file.
                    self._incomplete.add(key)
                    continue
                if await asyncio.to_thread(version_of, content) != version:
                    raise BadInput(f"the file of version {version} is damaged")
                await validate_in_background(content)
                await asyncio.to_thread(self.folder.save_file, content)
        switch = await self._prepare(record)
        await self._commit(record, await asyncio.to_thread(self.folder.draft, record), switch)

    async def _prepare(self, record: Record) -> Callable[[], None]:
        # A kind from a later release is kept and passed on, and does nothing here.
        return await self.kinds[record.kind](record) if record.kind in self.kinds else lambda: None

    async def _commit(self, record: Record, save: Callable[[], None], switch: Callable[[], None]) -> None:
        await asyncio.to_thread(save)
        self.records[record.key] = record
        switch()

    def _needed_files(self) -> set[str]:
        return {version for record in self.records.values() for version in record.files}
