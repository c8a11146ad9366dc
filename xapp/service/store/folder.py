"""The data folder. Every file appears whole or not at all, so a crash at any moment leaves a store that opens.

format               the layout's version
token                made at first start
records/<hash>.json  one for each record; a name never becomes a path
files/<version>.onnx
retired/<version>    empty; marks a file that the xApp has finished with. No other file is ever deleted
deployment           fingerprints of the tokens with which this folder has joined a Redis database
"""

import fcntl
import hashlib
import logging
import os
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from xapp.errors import BadInput, Conflict, StorageFailed, XappError
from xapp.files import commit_draft, write_atomically, write_draft
from xapp.parsing import Reader
from xapp.policy.metadata import version_of
from xapp.service.store.record import Record
from xapp.tokens import TOKEN_FILE, new_token, stored_token

FORMAT = "1"
SHARED_GRACE_S = 600
_MODE = 0o600

log = logging.getLogger(__name__)
_read_record = Reader(Record, "record")


class Folder:
    """One data folder, which replicas on one Redis may share and a lone xApp has to itself. Its methods block."""

    def __init__(self, path: Path, shared: bool) -> None:
        self.path = path
        self.damaged: dict[str, str] = {}
        """What is wrong with each record that could not be read, by the name of its file."""
        self._grace_s = SHARED_GRACE_S if shared else 0
        with self._storing():
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._claim = os.open(path, os.O_RDONLY)
        try:
            fcntl.flock(self._claim, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            self.close()
            raise Conflict(f"another xApp is using the data folder {path}. Give this one its own --data-dir.") from None
        with self._storing():
            for name in ("records", "files", "retired"):
                (path / name).mkdir(exist_ok=True)
            with self._turn():
                if not (path / "format").exists():
                    write_atomically(path / "format", FORMAT.encode(), _MODE)
            found = (path / "format").read_bytes().strip()
        if found != FORMAT.encode():
            self.close()
            if not found.isdigit() or len(found) > 3:
                raise Conflict(f"{path / 'format'} is damaged. It should hold the number {FORMAT}.")
            raise Conflict(f"{path} has format {int(found)}, but this release reads {FORMAT}. Upgrade slicing-xapp.")

    def close(self) -> None:
        os.close(self._claim)

    def token(self) -> str:
        """Return the folder's token, which the first call makes."""
        with self._storing(), self._turn():
            if (token := stored_token(self.path)) is None:
                token = new_token()
                write_atomically(self.path / TOKEN_FILE, f"{token}\n".encode(), _MODE)
            return token

    def fingerprints(self, token: str) -> list[str]:
        """Return the fingerprints of `token` and of those that this folder has joined Redis with before, by which a
        replica is still known once its token is changed."""
        path = self.path / "deployment"
        with self._storing():
            earlier = path.read_text(errors="replace").split() if path.exists() else []
        # A slow hash, since an operator may have chosen a token that can be guessed.
        return sorted({*earlier, hashlib.pbkdf2_hmac("sha256", token.encode(), b"xapp deployment", 50_000).hex()})

    def save_fingerprints(self, fingerprints: Collection[str]) -> None:
        with self._storing():
            write_atomically(self.path / "deployment", "".join(f"{each}\n" for each in fingerprints).encode(), _MODE)

    def open_records(self, check: Callable[[Record], object]) -> Iterator[Record]:
        """Yield each record that can be read and passes `check`. The others are logged and listed in `damaged`."""
        for path in self._record_paths():
            try:
                check(record := _record(path))
            except XappError as error:
                self.damaged[path.name] = (
                    f"records/{path.name} in the data folder is damaged ({error}). Restore it and restart, or push or "
                    "delete that policy."
                )
                log.error("a record is unavailable", extra={"detail": self.damaged[path.name]})
            else:
                yield record

    def damage(self, key: str) -> str | None:
        """Return what is wrong with a record, if it could not be read."""
        return self.damaged.get(_file_name(key)) if self.damaged else None

    def draft(self, record: Record) -> Callable[[], None]:
        """Write a record out, which is what a full disk refuses, and return the call that makes it count."""
        path, document = self.path / "records" / _file_name(record.key), msgspec.json.encode(record)
        with self._storing():
            partial = write_draft(path, document, _MODE)

        def save() -> None:
            with self._storing(), self._turn():
                stored = None
                with suppress(XappError):
                    stored = _record(path)
                if path.exists() and stored != record and (stored is None or path.name in self.damaged):
                    path.rename(path.with_suffix(f".damaged-{time.time_ns()}"))
                    stored = None
                if stored is None or stored.revision <= record.revision:
                    commit_draft(partial, path)
                partial.unlink(missing_ok=True)
            self.damaged = {name: why for name, why in self.damaged.items() if name != path.name}

        return save

    def file(self, version: str) -> bytes | None:
        """Return a policy file, unless it is missing or damaged."""
        try:
            content = self._file_path(version).read_bytes()
        except OSError:
            return None
        return content if version_of(content) == version else None

    def save_file(self, content: bytes) -> None:
        """Store a policy file. A new one counts as retired until a record needs it, so a failed push leaves none."""
        path = self._file_path(version_of(content))
        if not path.exists():
            self.retire([path.stem])
        with self._storing():
            write_atomically(path, content, _MODE)

    def retire(self, versions: Collection[str]) -> None:
        """Allow `sweep` to delete these versions' files. Where the disk refuses the mark, the file just stays."""
        for version in versions:
            with suppress(OSError):
                (self.path / "retired" / version).touch()

    def sweep(self, needed: Collection[str]) -> None:
        """Delete the retired files that no record needs, and drafts that came to nothing."""
        retired = {mark.name for mark in self.path.glob("retired/*")}
        unused = retired.difference(needed)
        if self.damaged:  # Nobody knows which files such a record needs.
            unused = set()
        elif unused and self._grace_s:
            try:
                unused -= {version for path in self._record_paths() for version in _record(path).files}
            except XappError:
                unused = set()
        # In a shared folder, another replica may be about to write the record for a new file, so those wait.
        oldest = time.time() - self._grace_s
        with self._storing():
            for path in (*map(self._file_path, unused), *self.path.glob("*/.partial-*")):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime <= oldest:
                        path.unlink()
            for version in retired:
                if version in needed or not self._file_path(version).exists():
                    (self.path / "retired" / version).unlink(missing_ok=True)

    def _record_paths(self) -> list[Path]:
        return sorted(self.path.glob("records/[!.]*.json"))

    def _file_path(self, version: str) -> Path:
        return self.path / "files" / f"{version}.onnx"

    @contextmanager
    def _turn(self) -> Iterator[None]:
        handle = os.open(self.path / "records", os.O_RDONLY)
        try:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield
        finally:
            os.close(handle)

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageFailed(f"cannot write to the data folder {self.path}: {error.strerror}") from None


def _file_name(key: str) -> str:
    return f"{hashlib.sha256(key.encode(errors='replace')).hexdigest()[:32]}.json"


def _record(path: Path) -> Record:
    try:
        record = _read_record(path.read_bytes())
    except OSError as error:
        raise BadInput(str(error.strerror)) from None
    if path.name != _file_name(record.key):
        raise BadInput(f"the record that it holds belongs in {_file_name(record.key)}")
    return record
