"""Atomic, durable file writes: a crash leaves the old file or the new one, and no reader sees half of either."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path


def write_atomically(path: Path, content: bytes | Iterable[bytes], mode: int = 0o666) -> None:
    """Replace the file at `path`. The umask applies to `mode`."""
    commit_draft(write_draft(path, content, mode), path)


def write_draft(path: Path, content: bytes | Iterable[bytes], mode: int) -> Path:
    """Write a hidden file `.partial-*` beside `path`, and return it. This is the step that a full disk refuses."""
    draft = path.with_name(f".partial-{secrets.token_hex(8)}")
    try:
        handle = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    except OSError as error:
        error.filename = str(path)  # The user has never heard of the draft.
        raise
    try:
        with os.fdopen(handle, "wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
            file.flush()
            os.fsync(handle)
    except BaseException:
        draft.unlink()
        raise
    return draft


def commit_draft(draft: Path, path: Path) -> None:
    """Rename a draft to `path`, and flush the folder so that the rename survives a power cut."""
    draft.replace(path)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
