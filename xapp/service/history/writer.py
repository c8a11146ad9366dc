"""Adding to the history, and keeping it within its limits. Replicas that share a folder each have a writer."""

import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from compression import zstd
from pathlib import Path

from msgspec import Raw, Struct

from xapp.errors import StorageFailed
from xapp.service.history.database import FILE, FORMAT, opened, unpacked, value
from xapp.service.history.entries import encode
from xapp.service.history.limits import Limits
from xapp.service.history.totals import totals_of

RESERVE_BYTES = 128 << 20
"""What the history leaves free for policies and all else, or a tenth of a smaller disk."""
TOTALS_SHARE = 0.25
"""The part of the size limit that totals may keep, however many entries come."""
SPARE_SHARE = 0.05
"""The part of the size limit that is kept free for the next commits."""
LATE_S = 3
"""How long after a minute's end its last entries may still be on their way."""
LEAP_SHARE = 1 / 7
"""The most that one leap of the clock ages the history, as a part of the time for which entries are kept."""

_DAY_S = 86_400
_BATCH = 64
"""How many rows or minutes one transaction takes, so that neither its lock nor its journal grows large."""
_pack = zstd.ZstdCompressor(
    options={zstd.CompressionParameter.compression_level: 1, zstd.CompressionParameter.checksum_flag: 1}
).compress

type Row = tuple[str, str, float, bytes]
"""A cell's name and source, and an entry's time and bytes."""


class Committed(Struct):
    """What became of a commit."""

    problem: str | None = None
    lost: int = 0
    bytes: int = 0
    max_bytes: int = 0


def packed(entries: Sequence[object]) -> bytes:
    """Return entries as they are stored."""
    return _pack(encode(entries), zstd.ZstdCompressor.FLUSH_FRAME)


class Writer:
    """Gathers rows, and commits them together."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder, self._limits = folder, limits
        self._rows: list[Row] = []
        self._tidied_minute = 0
        self._has_failed = False

    def add(self, rows: list[Row]) -> None:
        """Keep rows for the next commit."""
        self._rows += rows

    def commit(self, now_s: float) -> Committed:
        """Store the rows that were added, and once a minute fold and expire. Rows that cannot be stored are lost."""
        rows, self._rows = self._rows, []
        result = Committed(lost=len(rows))
        try:
            with opened(self._folder, writing=True) as database:
                disk = shutil.disk_usage(self._folder)
                result.max_bytes = max_bytes = int(min(self._limits.size_gb * 1e9, disk.total / 2))
                result.bytes = (self._folder / FILE).stat().st_size
                database.execute(f"PRAGMA max_page_count = {max_bytes // value(database, 'PRAGMA page_size') or 1}")
                is_full = disk.free < min(RESERVE_BYTES, disk.total / 10)
                try:
                    if not is_full:
                        if self._has_failed:  # With no rows, only this shows that writes work again.
                            database.execute(f"PRAGMA user_version = {FORMAT}")
                        _append(database, rows, max_bytes)
                        result.lost = 0
                finally:
                    if (minute := int(now_s - LATE_S) // 60) != self._tidied_minute:
                        self._tidy(database, now_s, minute, max_bytes, is_full)
                        self._tidied_minute = minute
                if is_full:
                    raise StorageFailed(
                        f"the disk that holds {self._folder} is full. Recording resumes when it has room."
                    )
        except StorageFailed as error:
            result.problem = str(error)
        self._has_failed = result.problem is not None
        return result

    def _tidy(self, database: sqlite3.Connection, now_s: float, minute: int, max_bytes: int, is_full: bool) -> None:
        # Minutes far ahead were recorded before the clock was set back.
        query = "SELECT DISTINCT cell, minute FROM recent WHERE minute NOT BETWEEN ? AND ? ORDER BY minute"
        due = database.execute(query, (minute, minute + 2)).fetchall()
        for start in range(0, len(due), _BATCH):
            _make_room(database, max_bytes, min(len(due), _BATCH) << 10)  # A minute with one report grows.
            with database:
                database.execute("BEGIN IMMEDIATE")
                for cell, its_minute in due[start : start + _BATCH]:
                    _fold(database, cell, its_minute)
        days = self._limits.days
        for table, kept_days in (("blocks", days), ("minutes", max(days, self._limits.totals_days))):
            first_minute = (_aged_s(database, table, now_s, LEAP_SHARE * days * _DAY_S) - kept_days * _DAY_S) // 60
            old = "cell IN (SELECT name FROM cells) AND minute < ?"
            while _delete(database, table, f"WHERE {old} LIMIT {16 * _BATCH}", first_minute):
                pass
        _make_room(database, max_bytes, 0)
        with database:
            unused = (
                f"NOT EXISTS (SELECT 1 FROM {table} WHERE cell = name)" for table in ("minutes", "blocks", "recent")
            )
            database.execute(f"DELETE FROM cells WHERE {' AND '.join(unused)}")
        spare_pages = 0 if is_full else int(SPARE_SHARE * max_bytes) // value(database, "PRAGMA page_size")
        while (excess := value(database, "PRAGMA freelist_count") - spare_pages) > 0:
            database.executescript(f"PRAGMA incremental_vacuum({min(excess, 4 * _BATCH)})")


def _append(database: sqlite3.Connection, rows: list[Row], max_bytes: int) -> None:
    groups: defaultdict[tuple[str, str, int], list[tuple[float, bytes]]] = defaultdict(list)
    for cell, source, time_s, entry in rows:
        groups[cell, source, int(time_s) // 60].append((time_s, entry))
    recent, cells = [], []
    for (cell, source, minute), group in groups.items():
        first_s, last_s = min(group)[0], max(group)[0]
        recent.append((cell, minute, first_s, last_s, packed([Raw(entry) for _, entry in group])))
        cells.append((cell, source, last_s))
    _make_room(database, max_bytes, sum(len(row[-1]) for row in recent))
    with database:
        database.executemany("INSERT INTO recent VALUES (NULL, ?, ?, ?, ?, ?)", recent)
        database.executemany("INSERT OR REPLACE INTO cells VALUES (?, ?, ?)", cells)


def _fold(database: sqlite3.Connection, cell: str, minute: int) -> None:
    """Replace a minute's recent rows by a block and its totals."""
    query = "DELETE FROM recent WHERE cell = ? AND minute = ? RETURNING minute, first_s, last_s, entries"
    for run in unpacked(sorted(database.execute(query, (cell, minute)))):
        [totals] = totals_of(run, 60)
        block = cell, minute, run[0].time_s, run[-1].time_s, packed(run)
        database.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?)", block)
        database.execute("INSERT INTO minutes VALUES (NULL, ?, ?, ?)", (cell, minute, encode(totals)))


def _aged_s(database: sqlite3.Connection, table: str, now_s: float, leap_s: float) -> float:
    """Return the time from which the ages of a table's rows count. It is the clock's, unless that has leapt ahead.

    A clock that is set years ahead must not expire everything, and nothing tells it from an xApp that was stopped for
    long. So a leap counts for at most `leap_s`, and the rest is made up at twice the clock's pace.
    """
    with database:
        database.execute("CREATE TABLE IF NOT EXISTS clocks (name TEXT PRIMARY KEY, seen_s REAL, aged_s REAL)")
        found = database.execute("SELECT seen_s, aged_s FROM clocks WHERE name = ?", [table]).fetchone()
        seen_s, aged_s = found or (now_s, 0)
        # No row is younger than new, so this loses none. It spares making up for the years since a clock said 1970.
        oldest = database.execute(f"SELECT 60 * minute FROM {table} ORDER BY id LIMIT 1").fetchone()
        step_s = min(2 * max(now_s - seen_s, 0), max(leap_s, 120))
        aged_s = min(max(aged_s + step_s, oldest[0]), now_s) if oldest else now_s
        database.execute("INSERT OR REPLACE INTO clocks VALUES (?, ?, ?)", (table, now_s, aged_s))
    return float(aged_s)


def _make_room(database: sqlite3.Connection, max_bytes: int, needed_bytes: int) -> None:
    """Delete what was stored first, until this much more fits."""
    used = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    while (excess := value(database, used) + needed_bytes - (1 - SPARE_SHARE) * max_bytes) > 0:
        table = "minutes" if value(database, "SELECT minutes FROM sizes") > TOTALS_SHARE * max_bytes else "blocks"
        rows = _BATCH if table == "minutes" else 1 + min(int(excess) >> 14, _BATCH)
        if not _delete(database, table, f"ORDER BY id LIMIT {rows}"):
            return


def _delete(database: sqlite3.Connection, table: str, which: str, *parameters: object) -> int:
    with database:
        query = f"DELETE FROM {table} WHERE id IN (SELECT id FROM {table} {which})"
        return database.execute(query, parameters).rowcount
