"""A lone xApp's evidence, in one file for each trial: `evidence/<id>.<format>.jsonl` in the data folder."""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import msgspec

from xapp.files import write_atomically
from xapp.parsing import DECODE_ERRORS
from xapp.service.rollout.evidence import MAX_BYTES, SUMS_FORMAT, Sums, read_sums

log = logging.getLogger(__name__)


class EvidenceFiles:
    """Each line is a list of sums, like an entry in Redis. Its methods block, and only log a fault of the disk."""

    def __init__(self, data_dir: Path) -> None:
        self._folder = data_dir / "evidence"
        self._lock = threading.Lock()
        self._failing = False

    def read(self, trial: str) -> Iterator[Sums]:
        """Yield a trial's sums, oldest first, less any that are damaged."""
        path, fault = self._path(trial), None
        try:
            for line in filter(None, path.read_bytes().splitlines()):
                try:
                    yield from read_sums(line)
                except DECODE_ERRORS as error:
                    fault = str(error)
        except FileNotFoundError:
            pass
        except OSError as error:
            fault = error.strerror
        if fault:
            log.warning("some of the guard's evidence is lost", extra={"file": str(path), "detail": fault})

    def save(self, news: Mapping[str, list[Sums]], has_all_trials: bool = True) -> None:
        """Add to the file of each trial, by its id. If there can be no other trial, remove the other files."""
        with self._lock:
            if has_all_trials:
                self._remove_others(news)
            try:
                for trial, rows in news.items():
                    if rows:
                        self._append(self._path(trial), rows)
                        self._failing = False
            except OSError as error:
                if not self._failing:
                    log.error("cannot store the guard's evidence", extra={"detail": str(error)})
                self._failing = True

    def _remove_others(self, trials: Iterable[str]) -> None:
        for path in set(self._folder.glob("*.jsonl")) - set(map(self._path, trials)):
            with suppress(OSError):
                path.unlink()

    def _append(self, path: Path, rows: list[Sums]) -> None:
        self._folder.mkdir(exist_ok=True)
        with path.open("ab") as file:
            # The break goes first, so that a line that was cut short does not spoil the next.
            file.write(b"\n" + msgspec.json.encode(rows))
            size = file.tell()
        if size > MAX_BYTES:
            write_atomically(path, path.read_bytes()[-MAX_BYTES // 2 :].partition(b"\n")[2])

    def _path(self, trial: str) -> Path:
        return self._folder / f"{quote(trial, safe='')}.{SUMS_FORMAT}.jsonl"
