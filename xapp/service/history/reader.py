"""The questions that a worker answers, each as the bytes of its reply, so that the event loop only passes them on."""

import time
from pathlib import Path

from msgspec import json

from xapp.service.history.database import RECORDED, opened, require_cell
from xapp.service.history.explanation import explain
from xapp.service.history.export import recording_page
from xapp.service.history.formats import WRITERS
from xapp.service.history.report import report_of, series_of
from xapp.service.history.times import DAY_S, zone_named
from xapp.service.history.views import Format, RecordedCell, Span

MAX_LISTED = 5000

_SPANS_S = {"minute": (60, 1), "hour": (3600, 60), "day": (DAY_S, 300)}
"""Each span's length and step."""


class Reader:
    """Reads the history of one data folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def cells(self) -> bytes:
        """Return the cells that were heard of last."""
        query = f"SELECT name, source, first_s, last_s FROM ({RECORDED}) ORDER BY last_s DESC LIMIT {MAX_LISTED}"
        with opened(self._folder) as database:
            return json.encode([RecordedCell(*row) for row in database.execute(query).fetchall()])

    def series(self, cell: str, span: Span) -> bytes:
        """Return the report of the last minute, hour or day."""
        (span_s, step_s), now_s = _SPANS_S[span], time.time()
        with opened(self._folder) as database:
            require_cell(database, cell)
            return json.encode(series_of(database, cell, (now_s - span_s) // step_s * step_s, now_s, step_s))

    def report(
        self, cell: str, since_s: float, until_s: float, form: Format, zone: str | None, problem: str | None
    ) -> bytes:
        """Return the report of a span. `problem` is why nothing is recorded now."""
        with opened(self._folder) as database:
            require_cell(database, cell)
            report = report_of(database, cell, since_s, until_s, time.time())
        if problem:
            report.notes.append(f"Nothing is being recorded: {problem}")
        return json.encode(report) if form == "json" else WRITERS[form](report, zone_named(zone)).encode()

    def explanation(self, cell: str, at_s: float) -> bytes:
        """Return the decision that stood at a time."""
        with opened(self._folder) as database:
            require_cell(database, cell)
            return json.encode(explain(database, cell, at_s))

    def recording(self, cell: str, after_s: float, until_s: float) -> bytes:
        """Return a page of a recording."""
        with opened(self._folder) as database:
            require_cell(database, cell)
            return recording_page(database, cell, after_s, until_s)
