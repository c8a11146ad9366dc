"""A report as a table, a CSV file or a page."""

import csv
import io
import textwrap
from datetime import tzinfo

from msgspec import structs

from xapp.service.history.html_report import as_html
from xapp.service.history.times import local
from xapp.service.history.views import Figures, Report
from xapp.service.history.wording import ESTIMATES, slice_rows, spell_rows, summary
from xapp.text import columns, no_formula, printable


def as_table(report: Report, zone: tzinfo | None) -> str:
    """Return a report for a terminal."""
    parts = ["\n".join(map(printable, [f"Cell {report.cell}", *summary(report, zone)]))]
    if report.slices:
        parts.append(columns(slice_rows(report)))
        if spells := spell_rows(report, zone):
            parts.append(f"Worst spells\n{columns(spells)}")
        parts.append(textwrap.fill(ESTIMATES, 100))
    return "\n\n".join(parts) + "\n"


def as_csv(report: Report, zone: tzinfo | None) -> str:
    """Return a row for each slice and mode. What is not known is empty."""
    text = io.StringIO()
    write = csv.writer(text).writerow
    write(["cell", "since", "until", "slice", "mode", "mode_s", *Figures.__struct_fields__])
    span = [local(time_s, zone, "%Y-%m-%dT%H:%M:%S%:z") for time_s in (report.since_s, report.until_s)]
    for slice_ in report.slices:
        cell, name = (no_formula(printable(each)) for each in (report.cell, slice_.name))
        for mode, figures in slice_.totals.items():
            write([cell, *span, name, mode, report.totals[mode].reported_s, *structs.astuple(figures)])
    return text.getvalue()


WRITERS = {"table": as_table, "csv": as_csv, "html": as_html}
