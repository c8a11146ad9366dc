"""How the trainer writes its files."""

import csv
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any


def write_whole(path: Path, content: bytes) -> None:
    """A crash leaves the old file or the new one, and a watched folder never sees half a policy."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def write_csv(rows: Iterable[Mapping[str, Any]], path: Path) -> None:
    inert = [{key: _inert(value) for key, value in row.items()} for row in rows]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list({key: None for row in inert for key in row}))
        writer.writeheader()
        writer.writerows(inert)


def _inert(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
