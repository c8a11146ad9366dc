"""What a node must be told after the loss of its link or of the xApp: `restore/<hash>.json` in the data folder."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import msgspec

from xapp.e2 import ccc
from xapp.errors import XappError
from xapp.parsing import Reader
from xapp.problems.ran.scenario import Ratio


class Note(msgspec.Struct, frozen=True):
    """What controls may have left in force on one node."""

    slices: list[tuple[int, str | None, Ratio, Ratio]]
    """The SST, the SD and the static ratios of each slice that was sent others."""
    caps: bool
    cell: ccc.Cell | None = None
    """Whose slices they are."""
    froze: bool = False
    """Whether a CCC control froze the node, which has answered none since."""


NOTHING = Note([], False)
UNREADABLE = Note([], True)
"""A power cut can leave a file empty. Anything may then be in force."""

_read = Reader(Note)


class RestoreFiles:
    """A note is written before a node's first control, and removed once its static ratios are acknowledged.

    It is not flushed, since that would hold up every cell. A fault of the disk stops no control. It is read each time
    that it is needed, since a replica that shares the folder may have written it.
    """

    def __init__(self, data_dir: Path) -> None:
        self.unwritten: dict[str, str] = {}
        """Why, by the file's name."""
        self._folder = data_dir / "restore"
        self._notes: dict[str, Note] = {}
        """Those that are unwritten."""

    def note_of(self, node: str) -> Note:
        return self._load(_file_name(node))

    def has(self, node: str | None) -> bool:
        """Whether there is something to restore on this node, or with no name on any."""
        names = [_file_name(node)] if node else self._names()
        return any(note.slices or note.caps for note in map(self._load, names))

    def to_restore(self, nodes: list[str]) -> list[str]:
        """Return those of the nodes that have something to restore. Looking for each one's file would take long."""
        names = self._names() if nodes else set()
        return [node for node in nodes if _file_name(node) in names and self.has(node)]

    def keep(self, node: str, note: Note) -> None:
        self._notes[name := _file_name(node)] = note
        self._write(name)

    def write_again(self) -> None:
        """Write what the disk has refused, until it refuses again."""
        for name in list(self.unwritten):
            self._write(name)
            if name in self.unwritten:
                return

    def _write(self, name: str) -> None:
        path = self._folder / name
        try:
            if (note := self._notes[name]) != NOTHING:
                self._folder.mkdir(exist_ok=True)
                (draft := path.with_suffix(".partial")).write_bytes(msgspec.json.encode(note))
                draft.replace(path)
            elif path.exists():
                path.unlink()
        except OSError as error:
            self.unwritten[name] = f"{self._folder}: {error.strerror}"
        else:
            self.unwritten.pop(name, None)
            del self._notes[name]

    def _names(self) -> set[str]:
        names = set(self._notes)
        with suppress(OSError), os.scandir(self._folder) as entries:
            names.update(entry.name for entry in entries if entry.name.endswith(".json"))
        return names

    def _load(self, name: str) -> Note:
        try:
            return self._notes.get(name) or _read((self._folder / name).read_bytes())
        except FileNotFoundError, NotADirectoryError:
            return NOTHING
        except OSError, XappError:
            return UNREADABLE


def _file_name(node: str) -> str:
    return f"{hashlib.sha256(node.lower().encode()).hexdigest()[:32]}.json"
