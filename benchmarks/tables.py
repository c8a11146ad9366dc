"""Results as JSON, and the Markdown tables that are made from it.

A run writes its tables to `.bench-results/`, or to the folder in `BENCH_RESULTS`.
`python -m benchmarks.tables` moves them to `benchmarks/results/`, and rewrites each table of the docs that follows a
line such as `<!-- benchmarks/results/servers.json -->`. The README's tables are then made from those results.
"""

import json
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.headlines import headline_tables

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "benchmarks/results"
MARKED_TABLE = re.compile(r"^(<!-- benchmarks/results/(\w+\.json) -->\n\n)(?:\|.*\n)*", re.MULTILINE)
HEADLINE_TABLE = re.compile(r"^(<!-- benchmarks/headlines\.py: (\w+) -->\n\n)(?:\|.*\n)*", re.MULTILINE)

type Column = str | tuple[str, str]
"""A heading, or a heading and the format specification of its numbers."""


def results_folder() -> Path:
    """Return the folder that a run writes its tables to."""
    return Path(os.environ.get("BENCH_RESULTS", ROOT / ".bench-results"))


def format_cell(value: Any, spec: str = "") -> str:
    """Return the text of a string, a number, a list of numbers or None."""
    match value:
        case None | str():
            return value or ""
        case Iterable():
            return " / ".join(format_cell(number, spec) for number in value)
    return format(value, spec or (",.0f" if abs(value) >= 10 or value % 1 == 0 else ".2f"))


def markdown(headings: Sequence[str], rows: Iterable[Sequence[Any]], formats: Sequence[str] = ()) -> str:
    """Return a Markdown table, with a format specification for each column."""
    formats = formats or [""] * len(headings)
    cells = ([format_cell(*pair) for pair in zip(row, formats, strict=True)] for row in rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in (headings, ["---"] * len(headings), *cells))


def record(name: str, columns: Sequence[Column], rows: Sequence[Sequence[Any]]) -> None:
    """Print a table, and write it as NAME.json with one row on each line."""
    headings, formats = zip(*((column, "") if isinstance(column, str) else column for column in columns), strict=True)
    print(f"\n{name}\n\n{markdown(headings, rows, formats)}", end="", flush=True)

    def encode(values: Sequence[Any]) -> str:
        return json.dumps(values, ensure_ascii=False, allow_nan=False, default=lambda number: number.tolist())

    lines = ",\n".join(f"  {encode(row)}" for row in rows)
    text = f'{{"headings": {encode(headings)},\n "formats": {encode(formats)},\n "rows": [\n{lines}\n ]}}\n'
    results_folder().mkdir(parents=True, exist_ok=True)
    (results_folder() / f"{name}.json").write_text(text)


def with_published_tables(page: str) -> str:
    """Return a page of the docs with each marked table made anew from its JSON."""
    return MARKED_TABLE.sub(lambda found: found[1] + markdown(**json.loads((PUBLISHED / found[2]).read_text())), page)


def with_headline_tables(readme: str) -> str:
    """Return the README with each marked table made anew from the published results."""
    return HEADLINE_TABLE.sub(lambda found: found[1] + markdown(**headline_tables(PUBLISHED)[found[2]]), readme)


def publish() -> None:
    """Publish the results that the docs show, and leave the others where they are."""
    for path in sorted(ROOT.glob("docs/*.md")):
        page = path.read_text()
        for _, name in MARKED_TABLE.findall(page):
            if (results_folder() / name).exists():
                shutil.move(results_folder() / name, PUBLISHED / name)
                print(f"{name} is published. Check the sentences around it in docs/{path.name}")
        path.write_text(with_published_tables(page))
    readme = ROOT / "README.md"
    readme.write_text(with_headline_tables(readme.read_text()))


if __name__ == "__main__":
    publish()
