"""The store of records: changed one at a time, saved before they take effect, and agreed with the other replicas."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import msgspec

from xapp.errors import BadInput, StorageFailed, TooLarge, Unavailable, XappError
from xapp.policy.validation import validate_in_background
from xapp.service.store.folder import Folder
from xapp.service.store.record import Record, next_revision

ATTEMPTS = 8

log = logging.getLogger(__name__)


type Switch = Callable[[], None]
"""Puts a prepared value into effect at once. It cannot fail."""


class Edit(NamedTuple):
    """A record's new value, and the versions whose policy files it needs."""

    value: Any
    files: tuple[str, ...] = ()


@dataclass(frozen=True)
class Kind[T]:
    """How the store treats one kind of record, whose values have type T."""

    read: Callable[[msgspec.Raw], T]
    prepare: Callable[[str, T], Awaitable[Switch]]
    """Given a name and its value, does all that may be slow or fail."""
    withdraw: Callable[[str], None] = lambda _: None
    """Stops serving a name whose record cannot be put into effect."""
    merge: Callable[[T, T], Edit | None] = lambda _, __: None
    """Joins our value with a later one that was written without knowledge of it. None takes the later one as it is."""


class SharedStore(Protocol):
    """The copy that replicas share. Every method raises Unavailable while it is out of reach."""

    async def revisions(self, ours: Mapping[str, Record]) -> dict[str, int]:
        """Return the revision of each record that it holds, by key. Raises Conflict if it is another deployment's."""

    async def require_whole(self, count: int) -> None:
        """Raise Unavailable if the deployment is known to have more than `count` records."""

    async def lost_files(self, records: Collection[Record]) -> dict[str, set[str]]:
        """Return, by key, the versions that these records need and whose files it lacks."""

    async def record(self, key: str) -> Record | None: ...

    async def file(self, key: str, version: str) -> bytes | None:
        """Return a policy file, unless it is missing or damaged."""

    async def replace(self, record: Record, expected: int, file: Callable[[str], bytes | None]) -> bool:
        """Store a record and its files, unless the revision held is above `expected`. Returns whether it did."""


class Store:
    """The records of one replica. One that cannot be put into effect is kept, and is unavailable until it is mended."""

    def __init__(self, folder: Folder, shared: SharedStore | None) -> None:
        self.folder = folder
        self.records: dict[str, Record] = {}
        self.kinds: dict[str, Kind[Any]] = {}
        """By the name that records give. A kind from a later release is kept and passed on, and does nothing here."""
        self._shared = shared
        self._lock = asyncio.Lock()
        self._unavailable: dict[str, str] = {}
        self._refused: dict[str, int] = {}
        """The revision of each shared record that this replica could not take."""
        self._retry: set[str] = set()
        """Keys of the records that lack a file or were refused. Each catch-up tries them again."""
        self._bad_files: set[str] = set()

    def why_unavailable(self, key: str) -> str | None:
        """Return why a stored record is not in effect, or None if it is or there is none."""
        return self._unavailable.get(key) or self.folder.damage(key)

    def faults(self) -> list[str]:
        """Return the reason for each stored record that is not in effect."""
        return [*self._unavailable.values(), *self.folder.damaged.values()]

    async def open(self) -> None:
        """Put the data folder's records into effect."""
        for record in self.folder.open_records(self._read):
            self.records[record.key] = record
            try:
                (await self._prepare(record))()
            except XappError as error:
                self._withdraw(record.key, error)
            for version in await self._missing(record.files):
                self._retry.add(record.key)
                log.error("a stored file is missing or damaged", extra={"record": record.key, "version": version})
        await self._sweep()

    async def change(self, kind: str, name: str, edit: Callable[[], Edit | None], files: Mapping[str, bytes]) -> None:
        """Write what `edit` makes of the state in effect; None changes nothing. `edit` runs again if another replica
        wrote first. `files` holds, by version, any validated files that the folder may lack."""
        async with self._lock:
            try:
                for _ in range(ATTEMPTS):
                    await self._catch_up()
                    if (edited := edit()) is None:
                        return
                    for version in await self._missing(files.keys() & edited.files):
                        await asyncio.to_thread(self.folder.save_file, files[version])
                    # A record that this replica could not take may still be replaced.
                    if await self._write(kind, name, edited, self._refused.get(f"{kind}/{name}", 0)):
                        return
                raise Unavailable(f'other replicas keep changing "{name}". Try again.')
            finally:
                await self._sweep()

    async def sync(self) -> None:
        """Take what is newer in the shared copy, and give it what is newer here or what it has lost."""
        async with self._lock:
            await self._catch_up()
            await self._sweep()

    async def _write(self, kind: str, name: str, edited: Edit, seen: int) -> bool:
        """Returns False if the shared copy holds a revision above both ours and `seen`."""
        current = self.records.get(f"{kind}/{name}")
        known = max(current.revision if current else 0, seen)
        record = Record(kind, name, next_revision(known), msgspec.Raw(msgspec.json.encode(edited.value)), edited.files)
        await self._fetch_files(record)
        # From the JSON, so that nothing is stored that the next start could not read.
        switch = await self._prepare(record)
        # Before the shared copy, or the other replicas would serve a change that this one then refuses.
        save = await asyncio.to_thread(self.folder.draft, record)
        if self._shared and not await self._shared.replace(record, known, self.folder.file):
            return False
        await self._commit(record, save, switch)
        return True

    async def _catch_up(self) -> None:
        if (shared := self._shared) is None:
            return
        theirs = await shared.revisions(self.records)
        lost = await shared.lost_files(
            [r for r in self.records.values() if r.files and r.revision == theirs.get(r.key)]
        )
        restorable = {key for key, versions in lost.items() if len(await self._missing(versions)) < len(versions)}
        for key, record in list(self.records.items()):
            if record.revision > theirs.get(key, 0) or key in restorable:
                await shared.replace(record, record.revision, self.folder.file)
        for key, revision in theirs.items():
            if key in self._retry or key not in self.records or revision > self.records[key].revision:
                await self._take(shared, key, revision)
        await shared.require_whole(len(theirs.keys() | self.records.keys()))

    async def _take(self, shared: SharedStore, key: str, revision: int) -> None:
        ours, readable = self.records.get(key), None
        try:
            if (record := await shared.record(key)) is None or (ours and record.revision < ours.revision):
                return
            value, readable = self._read(record), record
            await self._fetch_files(record)
            if ours and ours.revision == record.revision and key not in self._unavailable:
                return
            if ours and record.kind in self.kinds and (both := self.kinds[record.kind].merge(self._read(ours), value)):
                log.warning("two replicas changed a record apart, and both changes are kept", extra={"record": key})
                await self._write(record.kind, record.name, both, record.revision)
                return
            switch = await self._prepare(record)
            await self._commit(record, await asyncio.to_thread(self.folder.draft, record), switch)
        except Unavailable, StorageFailed:
            raise
        except XappError as error:
            if self._refused.get(key) != revision:
                log.error("refused a record from Redis", extra={"record": key, "detail": str(error)})
            self._refused[key] = revision
            if ours is None:
                # Or a shipped policy would answer in its place, and the next push would not know its history.
                if readable:
                    await asyncio.to_thread(await asyncio.to_thread(self.folder.draft, readable))
                    self.records[key] = readable
                self._withdraw(key, error)

    async def _fetch_files(self, record: Record) -> None:
        """Get from the shared copy the files that the folder lacks, and check each like an upload."""
        if self._shared is None:
            return
        for version in await self._missing(set(record.files) - self._bad_files):
            if content := await self._shared.file(record.key, version):
                try:
                    await validate_in_background(content)
                except (BadInput, TooLarge) as error:
                    self._bad_files.add(version)
                    log.error("refused a file from Redis", extra={"version": version, "detail": str(error)})
                else:
                    await asyncio.to_thread(self.folder.save_file, content)
        if record.key in self._unavailable or await self._missing(record.files):
            self._retry.add(record.key)
        else:
            self._retry.discard(record.key)

    async def _missing(self, versions: Collection[str]) -> list[str]:
        return [version for version in versions if await asyncio.to_thread(self.folder.file, version) is None]

    def _read(self, record: Record) -> Any:
        return self.kinds[record.kind].read(record.value) if record.kind in self.kinds else None

    async def _prepare(self, record: Record) -> Switch:
        kind = self.kinds.get(record.kind)
        return await kind.prepare(record.name, kind.read(record.value)) if kind else lambda: None

    async def _commit(self, record: Record, save: Callable[[], None], switch: Switch) -> None:
        was_unavailable, before = self.why_unavailable(record.key), self.records.get(record.key)
        await asyncio.to_thread(save)
        self.records[record.key] = record
        self._unavailable.pop(record.key, None)
        switch()
        if was_unavailable:
            log.info("a record is mended", extra={"record": record.key})
        if before and (dropped := set(before.files) - set(record.files)):
            await asyncio.to_thread(self.folder.retire, dropped)

    def _withdraw(self, key: str, error: XappError) -> None:
        kind, _, name = key.partition("/")
        if key not in self._unavailable:
            log.error("a record is unavailable", extra={"record": key, "detail": str(error)})
        self._unavailable[key] = f"{key} is unavailable: {error}"
        if kind in self.kinds:
            self.kinds[kind].withdraw(name)

    async def _sweep(self) -> None:
        needed = {version for record in self.records.values() for version in record.files}
        await asyncio.to_thread(self.folder.sweep, needed)
