"""The data folder. Every file appears whole or not at all, so a crash at any moment leaves a store that opens.

format               the layout's version
token                made at first start
records/<hash>.json  one for each record; a name never becomes a path
files/<version>.onnx
"""

import fcntl
import hashlib
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from xapp.errors import Conflict, StorageFailed, XappError
from xapp.parsing import Reader
from xapp.policy.metadata import version_of
from xapp.service.store.record import Record
from xapp.tokens import TOKEN_FILE, new_token, stored_token

FORMAT = "1"
SHARED_GRACE_S = 600

_read_record = Reader(Record, "record")


class Folder:
    """Its methods block. Replicas that agree through Redis may share one; a lone xApp has it to itself."""

    def __init__(self, path: Path, shared: bool) -> None:
        self.path = path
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
            for name in ("records", "files"):
                (path / name).mkdir(exist_ok=True)
            with self._turn():
                if not (path / "format").exists():
                    _write(path / "format", FORMAT.encode())
            if (found := (path / "format").read_text().strip()) != FORMAT:
                raise Conflict(f"{path} has format {found}, but this release reads {FORMAT}. Upgrade slicing-xapp.")

    def close(self) -> None:
        os.close(self._claim)

    def token(self) -> str:
        with self._storing(), self._turn():
            if (token := stored_token(self.path)) is None:
                token = new_token()
                _write(self.path / TOKEN_FILE, f"{token}\n".encode())
            return token

    def records(self) -> list[Record]:
        return [self._record(path) for path in sorted((self.path / "records").glob("*.json"))]

    def draft(self, record: Record) -> Callable[[], None]:
        """Write a record out, which is what a full disk refuses, and give the call that makes it count."""
        path = self.path / "records" / f"{hashlib.sha256(record.key.encode()).hexdigest()[:32]}.json"
        with self._storing():
            partial = _draft(path, msgspec.json.encode(record))

        def save() -> None:
            with self._storing(), self._turn():
                if not path.exists() or self._record(path).revision < record.revision:
                    _place(partial, path)
                partial.unlink(missing_ok=True)

        return save

    def file(self, version: str) -> bytes | None:
        """A policy file, unless it is missing or damaged."""
        try:
            content = (self.path / "files" / f"{version}.onnx").read_bytes()
        except FileNotFoundError:
            return None
        return content if version_of(content) == version else None

    def save_file(self, content: bytes) -> None:
        with self._storing():
            _write(self.path / "files" / f"{version_of(content)}.onnx", content)

    def sweep(self, keep: Collection[str]) -> None:
        """Delete the files that no record needs, and drafts that came to nothing. Another replica may be about to
        write the record for a new file, so in a shared folder those wait."""
        found = [*self.path.glob("files/*.onnx"), *self.path.glob("*/.partial-*")]
        if self._grace_s and any(path.stem not in keep for path in found):
            keep = {*keep, *(version for record in self.records() for version in record.files)}
        oldest = time.time() - self._grace_s
        for path in found:
            try:
                if path.stem not in keep and path.stat().st_mtime <= oldest:
                    path.unlink()
            except FileNotFoundError:
                continue

    def _record(self, path: Path) -> Record:
        try:
            return _read_record(path.read_bytes())
        except XappError as error:
            raise StorageFailed(f"{path} is damaged ({error}). Restore it, or move it away.") from None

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


def _write(path: Path, content: bytes) -> None:
    """Atomic and durable, with mode 0600."""
    _place(_draft(path, content), path)


def _draft(path: Path, content: bytes) -> Path:
    handle, partial = tempfile.mkstemp(prefix=".partial-", dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
    except OSError:
        Path(partial).unlink()
        raise
    return Path(partial)


def _place(partial: Path, path: Path) -> None:
    partial.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
