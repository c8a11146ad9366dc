"""The SQLite file: its format, and the reading of its rows.

cells    each cell's name, and when it was last heard of
recent   a cell's entries from one commit, until their minute is over
blocks   a cell's entries from one minute, which compress ten times as well together
minutes  a cell's totals for one minute
sizes    one row, with about how many bytes `minutes` takes
clocks   the time from which the ages in `blocks` and `minutes` count. The writer makes it

`entries` is a MessagePack array, compressed with Zstandard. The journal is SQLite's default: a write-ahead log would
not work in a network folder that replicas share, nor let a full disk be read.
"""

import sqlite3
from collections.abc import Iterable, Iterator
from compression import zstd
from contextlib import closing, contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Literal

from msgspec import DecodeError

from xapp.errors import NotFound, StorageFailed
from xapp.parsing import quoted, suggest
from xapp.service.history.entries import Entry, decode_entries
from xapp.text import printable

FILE = "history.sqlite3"
FORMAT = 1
LOCK_WAIT_S = 30
RUN_BYTES = 4 << 20
"""A minute whose entries take more is cut into several runs."""

_ENTRIES = "id INTEGER PRIMARY KEY, cell TEXT, minute INTEGER, first_s REAL, last_s REAL, entries BLOB"
_ROW_BYTES = "length({0}.totals) + 2 * length({0}.cell) + 40"
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS cells (name TEXT PRIMARY KEY, source TEXT, last_s REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS recent ({_ENTRIES});
CREATE TABLE IF NOT EXISTS blocks ({_ENTRIES});
CREATE TABLE IF NOT EXISTS minutes (id INTEGER PRIMARY KEY, cell TEXT, minute INTEGER, totals BLOB);
CREATE TABLE IF NOT EXISTS sizes AS SELECT 0 AS minutes;
CREATE INDEX IF NOT EXISTS recent_by_cell ON recent (cell, minute);
CREATE INDEX IF NOT EXISTS blocks_by_cell ON blocks (cell, minute);
CREATE INDEX IF NOT EXISTS minutes_by_cell ON minutes (cell, minute);
CREATE TRIGGER IF NOT EXISTS minute_added AFTER INSERT ON minutes
    BEGIN UPDATE sizes SET minutes = minutes + ({_ROW_BYTES.format("new")}); END;
CREATE TRIGGER IF NOT EXISTS minute_deleted AFTER DELETE ON minutes
    BEGIN UPDATE sizes SET minutes = minutes - ({_ROW_BYTES.format("old")}); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_OVERLAPPING = """SELECT minute, first_s, last_s, entries FROM {}
    WHERE cell = :cell AND minute BETWEEN :first AND :last AND last_s >= :since_s AND first_s <= :until_s"""
_ROWS = f"{_OVERLAPPING.format('blocks')} UNION ALL {_OVERLAPPING.format('recent')} ORDER BY minute, first_s"

_FIRST = "SELECT first_s FROM {} WHERE cell = name ORDER BY minute, id LIMIT 1"
RECORDED = f"""SELECT name, source, last_s, entry_s,
    iif(minute_s + 60 <= entry_s, minute_s, coalesce(entry_s, minute_s, last_s)) AS first_s
    FROM (SELECT *, (SELECT 60 * min(minute) FROM minutes WHERE cell = name) AS minute_s,
        coalesce(({_FIRST.format("blocks")}), ({_FIRST.format("recent")})) AS entry_s FROM cells)"""
"""Each cell's name and source, and the times of its last entry, its oldest entry and the start of its history."""


@contextmanager
def opened(folder: Path, writing: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the history for one job, so that a file which was moved or deleted is never held. Raise StorageFailed.

    To a reader, a history that has not been made yet is an empty one.
    """
    path = folder / FILE
    try:
        if writing and not path.exists():
            path.touch(0o600)
        with closing(_connect(path, writing)) as database:
            yield database
    except (sqlite3.OperationalError, OSError) as error:
        raise StorageFailed(f"cannot use {path}: {getattr(error, 'strerror', None) or error}") from None
    except (sqlite3.DatabaseError, zstd.ZstdError, DecodeError) as error:
        raise StorageFailed(f"{path} is damaged ({error}). Move it away, and a new history starts.") from None


def _connect(path: Path, writing: bool) -> sqlite3.Connection:
    database = sqlite3.connect(path if path.exists() else ":memory:", timeout=LOCK_WAIT_S, isolation_level="IMMEDIATE")
    try:
        if (found := value(database, "PRAGMA user_version")) > FORMAT:
            raise StorageFailed(f"{path} has format {found}, but this release reads {FORMAT}. Upgrade slicing-xapp.")
        if not found:
            if not writing:
                database.close()
                database = sqlite3.connect(":memory:")
            database.executescript(_SCHEMA)
        # Debian's build would overwrite every page that is freed.
        database.execute("PRAGMA secure_delete = OFF")
    except BaseException:
        database.close()
        raise
    return database


def value(database: sqlite3.Connection, query: str, *parameters: object) -> int:
    """Return the one whole number that a query gives, or 0 for NULL."""
    return int(database.execute(query, parameters).fetchall()[0][0] or 0)


def require_cell(database: sqlite3.Connection, cell: str) -> None:
    """Raise NotFound unless the cell has a history."""
    if not value(database, "SELECT count(*) FROM cells WHERE name = ?", cell):
        names = [name for [name] in database.execute("SELECT name FROM cells ORDER BY last_s DESC LIMIT 20")]
        kept = "It is kept of E2 cells, and of the nodes that call /kpm with the KPI token."
        raise NotFound(f"cell {quoted(cell)} has no history. {printable(suggest(cell, names)) if names else kept}")


def minutes_with_entries(
    database: sqlite3.Connection, cell: str, first: float, last: float, order: Literal["ASC", "DESC"], limit: int
) -> list[int]:
    """Return the first or the last few minutes in a range that have entries of a cell."""
    within = "SELECT minute FROM {} WHERE cell = :cell AND minute BETWEEN :first AND :last"
    query = f"{within.format('blocks')} UNION {within.format('recent')} ORDER BY minute {order} LIMIT {limit}"
    return [minute for [minute] in database.execute(query, {"cell": cell, "first": first, "last": last})]


def runs(database: sqlite3.Connection, cell: str, since_s: float, until_s: float) -> Iterator[list[Entry]]:
    """Yield a cell's entries between two times, both included, in runs that each lie within one minute."""
    span = {"cell": cell, "first": since_s // 60, "last": until_s // 60, "since_s": since_s, "until_s": until_s}
    for run in unpacked(database.execute(_ROWS, span).fetchall()):
        if within := [entry for entry in run if since_s <= entry.time_s <= until_s]:
            yield within


def unpacked(rows: Iterable[tuple[int, float, float, bytes]]) -> Iterator[list[Entry]]:
    """Yield the entries of these rows in the order of their times, in runs of one minute and about RUN_BYTES."""
    run: list[Entry] = []
    run_minute = size = 0
    for minute, _, _, packed in rows:
        if run and (minute != run_minute or size > RUN_BYTES):
            yield sorted(run, key=attrgetter("time_s"))
            run, size = [], 0
        run += decode_entries(plain := zstd.decompress(packed))
        run_minute, size = minute, size + len(plain)
    if run:
        yield sorted(run, key=attrgetter("time_s"))
