"""Users' names as text and nothing more, in a terminal or a spreadsheet."""

from collections.abc import Sequence
from typing import Any


def printable(text: str) -> str:
    """Replace control characters by "?". Neither XML nor a terminal takes those as text."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def no_formula(value: Any) -> Any:
    """Return a value for a CSV file, with a quote before any text that a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Return rows as printable lines, with their columns aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(printable("  ".join(map(str.ljust, row, widths, strict=True)).rstrip()) for row in rows)
