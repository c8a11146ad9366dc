"""What a node must be told if the xApp is killed while it steers: `restore/<hash>.json` in the data folder."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path

import msgspec

from xapp.errors import XappError
from xapp.parsing import Reader
from xapp.problems.ran.scenario import Ratio
from xapp.problems.targets import SliceKey

log = logging.getLogger(__name__)


class _Content(msgspec.Struct):
    slices: list[tuple[int, str | None, Ratio, Ratio]]
    """The SST, the SD and the static ratios of each slice that was sent others."""
    caps: bool


_read = Reader(_Content)


class RestoreFile:
    """One node's file. It is written before the first control and removed once the static ratios are acknowledged.

    It is not flushed, since that would hold up every cell. A fault of the disk is logged, and stops no control.
    """

    def __init__(self, data_dir: Path, node: str) -> None:
        self._path = data_dir / "restore" / f"{hashlib.sha256(node.encode()).hexdigest()[:32]}.json"
        self.slices: dict[SliceKey, tuple[int, int]] = {}
        self.caps = False
        try:
            content = _read(self._path.read_bytes())
        except FileNotFoundError:
            return
        except (OSError, XappError) as error:
            self._failed(error)
            return
        self.slices, self.caps = {(sst, sd): (low, high) for sst, sd, low, high in content.slices}, content.caps

    def touch(self, static: Mapping[SliceKey, tuple[int, int]], caps: bool = False) -> None:
        """Note the static ratios of slices that are about to get others, or that a UE is about to be capped."""
        if not static and caps <= self.caps:
            return
        self.slices, self.caps = {**self.slices, **static}, self.caps or caps
        content = _Content([(*key, *pair) for key, pair in self.slices.items()], self.caps)
        try:
            self._path.parent.mkdir(exist_ok=True)
            (draft := self._path.with_suffix(".partial")).write_bytes(msgspec.json.encode(content))
            draft.replace(self._path)
        except OSError as error:
            self._failed(error)

    def clear(self) -> None:
        if self.slices or self.caps:
            self.slices, self.caps = {}, False
            try:
                self._path.unlink(missing_ok=True)
            except OSError as error:
                self._failed(error)

    def _failed(self, error: Exception) -> None:
        log.error("cannot keep track of the ratios to restore", extra={"file": self._path, "detail": str(error)})
