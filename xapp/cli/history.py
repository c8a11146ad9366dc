"""`xapp cell report`, `why` and `export`. Times are read and shown in this machine's zone, whatever the xApp's."""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, echo

from xapp.cli.options import AsJson, Url
from xapp.client import DEFAULT_URL, Client
from xapp.errors import BadInput, NotFound
from xapp.files import write_atomically
from xapp.parsing import Reader, quoted
from xapp.service.history.views import Explanation, Format, Report

Cell = Annotated[str, Argument(metavar="NAME", help="A cell, or the node of a /kpm caller.")]
Since = Annotated[str | None, Option(help='Such as 90m, 7d, 14:03, "yesterday 2pm" or 2026-10-25.', show_default="24h")]
Until = Annotated[str | None, Option(help="A time, as for --since.", show_default="now")]
Out = Annotated[Path | None, Option("--out", "-o", dir_okay=False, help="Write to this file.")]

_SUFFIXES: dict[str, Format] = {".html": "html", ".htm": "html", ".csv": "csv", ".json": "json"}


def report(
    name: Cell,
    since: Since = None,
    until: Until = None,
    form: Annotated[
        Format | None, Option("--format", case_sensitive=False, show_default="by the suffix of --out, or table")
    ] = None,
    as_json: AsJson = False,
    out: Out = None,
    url: Url = DEFAULT_URL,
) -> None:
    """How each slice fared: its SLA attainment, throughput, delay and worst spells."""
    from xapp.service.history.formats import WRITERS
    from xapp.service.history.times import parse_span

    form = "json" if as_json else form or _SUFFIXES.get(out.suffix.lower() if out else "", "table")
    since_s, until_s = parse_span(since, until, time.time())
    with Client(url) as xapp:
        reply = xapp.history(name, "report", since=since_s, until=until_s)
    text = _json(reply) if form == "json" else WRITERS[form](Reader(Report, "the answer")(reply), None)
    if out:
        # Excel takes a CSV file for UTF-8 only if it starts with a byte order mark.
        out.write_bytes(text.encode("utf-8-sig" if form == "csv" and not text.isascii() else "utf-8"))
    else:
        echo(text, nl=False)


def why(
    name: Cell,
    at: Annotated[str | None, Option(help='Such as 14:03, 14:03:27 or "yesterday 2pm".', show_default="now")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """What was measured, decided, sent and acknowledged at a time, and why."""
    from xapp.service.history.explanation_text import as_text
    from xapp.service.history.times import parse_time

    at_s = parse_time(at, time.time()) if at else "now"
    with Client(url) as xapp:
        reply = xapp.history(name, "history", at=at_s)
    echo(_json(reply) if as_json else as_text(Reader(Explanation, "the answer")(reply)), nl=False)


def export(name: Cell, since: Since = None, until: Until = None, out: Out = None, url: Url = DEFAULT_URL) -> None:
    """Write a recording, for `xapp-sim replay` and `xapp-train run --trace`."""
    from xapp.service.history.times import local, parse_span

    if not out and sys.stdout.isatty():
        raise BadInput("a recording is too long for a terminal. Give --out FILE.jsonl, or redirect the output.")
    since_s, until_s = parse_span(since, until, time.time())

    def pages(xapp: Client) -> Iterator[bytes]:
        after_s, lines = since_s, 0
        while after_s < until_s and (page := xapp.history(name, "recording", after=after_s, until=until_s)):
            after_s, lines = Reader(dict, "the answer")(page.splitlines()[-1])["time_s"], lines + page.count(b"\n")
            yield page
        if not lines:
            span = f"from {local(since_s)} to {local(until_s)}"
            raise NotFound(f"the history of cell {quoted(name)} has no indication {span}")
        echo(f"Indications: {lines:,}, the last at {local(after_s)}", err=True)

    with Client(url) as xapp:
        if not out:
            sys.stdout.buffer.writelines(pages(xapp))
        elif out.exists() and not out.is_file():  # A pipe or a device must not be replaced.
            with out.open("wb") as stream:
                stream.writelines(pages(xapp))
        else:
            write_atomically(out.resolve(), pages(xapp))


def _json(reply: bytes) -> str:
    return json.dumps(Reader(dict, "the answer")(reply), indent=2) + "\n"
