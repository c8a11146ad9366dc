"""Read named columns of numbers from a CSV file, as a spreadsheet or an editor may have saved it."""

import csv
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from math import nan
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from simulator.traces.trace import listed
from xapp.errors import BadInput
from xapp.parsing import quoted
from xapp.problems.arrays import Floats

MAX_TITLE_LINES = 100
MAX_LINE_LENGTH = 1 << 20

_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(("", "-", "na", "n/a", "#n/a", "null", "none"), nan)
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}([.,'’\s])\d{3}((?:\1\d{3})*(?:(?!\1)[.,]\d+)?)")


class Column(NamedTuple):
    """A column to read. Its name matches a header's whatever the letter case, spaces and punctuation."""

    name: str
    required: bool = True
    small: bool = False
    """Whether it is always below 1000, so that the mark in "1.234" is a decimal mark."""


def read_table(path: Path, columns: Sequence[Column], notes: Counter[str]) -> tuple[Floats, list[int]]:
    """Return a file's numbers, and the lines on which it has a header.

    The shape is (1 + columns, rows): each row's line, then its numbers. NaN is an empty field or an absent column.
    """
    table = _Table(path, columns)
    # Only digits and ASCII names matter, so a title in another encoding may be garbled.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        notes["left out for being cut short at the end of a file"] += table.read(bounded_lines(path, file))
    return table.numbers(), table.header_lines


def bounded_lines(path: Path, file: TextIO) -> Iterator[str]:
    """Yield a file's lines, and refuse one that is over `MAX_LINE_LENGTH` before it fills the memory."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 2), ""), start=1):
        if len(line.rstrip("\r\n")) > MAX_LINE_LENGTH:
            raise BadInput(f"{path}, line {number}: longer than the limit of {MAX_LINE_LENGTH:,} characters")
        yield line


class _Table:
    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self.header_lines: list[int] = []
        self._path, self._columns = path, {_key(column.name): column for column in columns}
        self._numbers = array("d")
        self._decimal_marks: set[str] = set()
        self._ambiguous: dict[str, list[int]] = defaultdict(list)
        """By mark, the indices of numbers such as 1.250, which only the rest of the file can explain."""
        self._first_ambiguous = ""

    def read(self, lines: Iterator[str]) -> int:
        """Read the rows, and return how many at the end were cut short."""
        skipped, header, delimiter = self._find_header(lines)
        reader = csv.reader(chain([header], lines), delimiter=delimiter, skipinitialspace=True)
        # What is neither data nor a header is forgiven only at the end, or as the title of another header.
        misfits: list[BadInput] = []
        try:
            indices, fields, named = self._read_header(next(reader), skipped + 1)
            line = skipped + reader.line_num
            for row in reader:
                before, line = line, skipped + reader.line_num
                if len(row) != fields or not row[indices[0]][:1].isdigit():
                    if self._is_header(row):
                        (indices, fields, named), misfits = self._read_header(row, line), []
                        continue
                    if line > before + 1:
                        raise self._error(before + 1, "a quote is left open")
                    if not (filled := sum(bool(field.strip()) for field in row)) or row[0].startswith("#"):
                        continue
                    if len(row) < named or filled == 1 or "".join(row[fields:]).strip():
                        cause = f"not a row of the header's {fields} fields (it has {len(row)})."
                        hint = " Decimal commas need quotes, or semicolons between the fields." * (len(row) > fields)
                        misfits.append(self._error(line, cause + hint))
                        if len(misfits) <= MAX_TITLE_LINES and not hint:
                            continue
                if misfits:
                    raise misfits[0]
                row.append("")  # An absent column has the index -1.
                self._numbers.append(line)
                for index, column in zip(indices, self._columns.values(), strict=True):
                    field = row[index]
                    self._numbers.append(float(field) if field.isdecimal() else self._parse(field, column, line))
        except csv.Error as error:
            raise self._error(skipped + reader.line_num, f"{error}. Is a quote left open?") from None
        return len(misfits)

    def numbers(self) -> Floats:
        numbers = np.frombuffer(self._numbers)
        for mark, indices in self._ambiguous.items():
            if len(self._decimal_marks) != 1:
                raise BadInput(
                    f"{self._first_ambiguous}, which could be thousands or a fraction. Save it without thousands marks."
                )
            if mark not in self._decimal_marks:
                numbers[indices] = np.rint(1000 * numbers[indices])
        return numbers.reshape(-1, 1 + len(self._columns)).T

    def _parse(self, field: str, column: Column, line: int) -> float:
        text = field.strip().lower().replace("−", "-")
        if text in _WORDS:
            return _WORDS[text]
        if column.small:
            if "," in text or "." in text:
                self._decimal_marks.add("," if "," in text else ".")
        elif grouped := _THOUSANDS.fullmatch(text):
            if grouped[2] or grouped[1] not in ".,":
                text = text.replace(grouped[1], "")
            else:
                self._ambiguous[grouped[1]].append(len(self._numbers))
                self._first_ambiguous = self._first_ambiguous or self._describe(field, column, line)
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise BadInput(f"{self._describe(field, column, line)}, expected a number") from None

    def _find_header(self, lines: Iterator[str]) -> tuple[int, str, str]:
        """Return the count of lines before the header, the header and its delimiter."""
        other, most_names = None, 1
        for skipped, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
            for delimiter in ",;\t|":
                if self._is_header(fields := line.split(delimiter)):
                    return skipped, line, delimiter
                # Failing ours, the line with the most names is the header, and `_read_header` says what it lacks.
                if "\0" not in line and (names := sum(_key(field)[:1].isalpha() for field in fields)) > most_names:
                    other, most_names = (skipped, line, delimiter), names
        if other:
            return other
        needed = ", ".join(column.name for column in self._columns.values() if column.required)
        raise self._error(
            1,
            f"found no header here or in the next {MAX_TITLE_LINES} lines. "
            f"Expected UTF-8 text with the columns {needed}.",
        )

    def _is_header(self, row: list[str]) -> bool:
        return len(self._columns.keys() & map(_key, row)) > 1

    def _read_header(self, header: list[str], line: int) -> tuple[list[int], int, int]:
        """Return each column's index, the count of fields, and the count up to the last field that has a name."""
        keys = [_key(field) for field in header]
        if twice := [column.name for key, column in self._columns.items() if keys.count(key) > 1]:
            raise self._error(line, f"the header has the column {twice[0]} twice")
        if missing := [column.name for key, column in self._columns.items() if column.required and key not in keys]:
            lacks = f"column{'s' * (len(missing) > 1)} {', '.join(missing)}"
            found = listed([quoted(field.strip()) for field in header if field.strip()])
            raise self._error(line, f"the header has the {lacks} nowhere. It has {found}.")
        self.header_lines.append(line)
        named = max(count for count, key in enumerate(keys, start=1) if key)
        return [keys.index(key) if key in keys else -1 for key in self._columns], len(keys), named

    def _describe(self, field: str, column: Column, line: int) -> str:
        return f"{self._path}, line {line}: {column.name} is {quoted(field)}"

    def _error(self, line: int, cause: str) -> BadInput:
        return BadInput(f"{self._path}, line {line}: {cause}")


def _key(name: str) -> str:
    # A NUL stays, so that UTF-16 is refused at its header.
    return re.sub(r"[^a-z0-9\0]", "", name.lower())
