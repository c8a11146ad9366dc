"""Named columns of numbers from a delimited file, however a spreadsheet or an editor has saved it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from simulator.traces.trace import listed
from xapp.errors import BadInput
from xapp.parsing import quoted
from xapp.problems.arrays import Floats

MAX_TITLE_LINES = 100
MAX_LINE_LENGTH = 1 << 20

_DELIMITERS = ",;\t|"
_CHUNK_ROWS = 4096  # Bounds the memory that fields take as text.
_MISSING = frozenset(("", "-", "na", "n/a", "#n/a", "null", "none"))
_FLAGS = {"true": 1.0, "false": 0.0}
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([.,'’\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_EITHER = re.compile(r"^\s*-?[1-9]\d{0,2}[.,]\d{3}\s*$", re.MULTILINE)
_MARKED = {mark: re.compile(rf"\d[{mark}]\d") for mark in ".,"}


class Column(NamedTuple):
    name: str
    required: bool = True
    small: bool = False
    """Always below 1000, so that "1.234" is no thousand."""


def read_table(path: Path, columns: Sequence[Column], notes: Counter[str]) -> tuple[Floats, list[int]]:
    """Return a file's numbers, and the lines on which it has a header.

    The shape is (1 + columns, rows): each row's line, then its numbers. NaN is an empty field or an absent column.
    """
    # Only digits and ASCII names matter, so a title in another encoding may be garbled.
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        table = _Table(path, columns)
        chunks = [table.numbers(rows) for rows in table.chunks(bounded_lines(path, file), notes)]
    return np.concatenate(chunks, axis=1), table.header_lines


def bounded_lines(path: Path, file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH + 2), ""), start=1):
        if len(line) > MAX_LINE_LENGTH and len(line.rstrip("\r\n")) > MAX_LINE_LENGTH:
            raise BadInput(f"{path}, line {number}: longer than the limit of {MAX_LINE_LENGTH:,} characters")
        yield line


class _Layout(NamedTuple):
    pick: Callable[[list[str]], tuple[str, ...]]
    """Takes our columns from a row to which an empty field and the line's number have been added."""
    fields: int
    named: int
    """The fields up to the last that has a name."""
    first: int
    """Where the first of our columns is."""


class _Table:
    def __init__(self, path: Path, columns: Sequence[Column]) -> None:
        self._path = path
        self._columns = columns
        self._keys = [_key(column.name) for column in columns]
        self._decimal_marks: set[str] = set()
        self.header_lines: list[int] = []

    def chunks(self, lines: Iterator[str], notes: Counter[str]) -> Iterator[list[tuple[str, ...]]]:
        skipped, header, delimiter = self._find_header(lines)
        reader = csv.reader(chain([header], lines), delimiter=delimiter, skipinitialspace=True)
        rows: list[tuple[str, ...]] = []
        # What is neither data nor a header is forgiven only at the end, or as the title of another header.
        stray: list[tuple[int, int]] = []
        try:
            pick, fields, named, first = self._layout(next(reader), skipped + 1)
            line = skipped + reader.line_num
            for row in reader:
                before, line = line, skipped + reader.line_num
                if len(row) != fields or not row[first][:1].isdigit():
                    if self._is_header(row):
                        pick, fields, named, first = self._layout(row, line)
                        stray.clear()
                        continue
                    if line > before + 1:
                        raise BadInput(f"{self._path}, line {before + 1}: a quote is left open")
                    if not (filled := sum(bool(field.strip()) for field in row)) or row[0].startswith("#"):
                        continue
                    if len(row) < named or filled == 1 or "".join(row[fields:]).strip():
                        stray.append((line, len(row)))
                        if len(stray) > MAX_TITLE_LINES or len(row) > fields:
                            raise self._misfit(*stray[0], fields)
                        continue
                if stray:
                    raise self._misfit(*stray[0], fields)
                row += ("", str(line))
                rows.append(pick(row))
                if len(rows) == _CHUNK_ROWS:
                    yield rows
                    rows = []
        except csv.Error as error:
            raise BadInput(f"{self._path}, line {skipped + reader.line_num}: {error}. Is a quote left open?") from None
        notes["left out for being cut short at the end of a file"] += len(stray)
        yield rows

    def numbers(self, rows: list[tuple[str, ...]]) -> Floats:
        table = np.empty((1 + len(self._columns), len(rows)))
        if not rows:
            return table
        lines, *texts = zip(*rows, strict=True)
        table[0] = list(map(float, lines))
        joined = ["\n".join(fields) for fields in texts]
        for column, text in zip(self._columns, joined, strict=True):
            if column.small:
                self._decimal_marks.update(mark for mark, marked in _MARKED.items() if marked.search(text))
        for numbers, column, fields, text in zip(table[1:], self._columns, texts, joined, strict=True):
            try:
                if not column.small and ("." in text or "," in text) and _EITHER.search(text):
                    raise ValueError
                numbers[:] = list(map(float, text.replace(",", ".").split("\n") if "," in text else fields))
            except ValueError:
                read = {field: self._number(field, column, line) for line, field in _distinct(lines, fields)}
                numbers[:] = [read[field] for field in fields]
        return table

    def _number(self, field: str, column: Column, line: str) -> float:
        text = field.strip().lower().replace("−", "-")
        if text in _MISSING or text in _FLAGS:
            return _FLAGS.get(text, np.nan)
        where = f"{self._path}, line {line}: {column.name} is {quoted(field)}"
        if not column.small and (grouped := _GROUPED.fullmatch(text)):
            either = _EITHER.fullmatch(text)
            if either and len(self._decimal_marks) != 1:
                raise BadInput(f"{where}, which could be thousands or a fraction. Save it without thousands marks.")
            if not either or grouped[1] not in self._decimal_marks:
                text = text.replace(grouped[1], "")
        try:
            return float(text.replace(",", "."))
        except ValueError:
            raise BadInput(f"{where}, expected a number") from None

    def _find_header(self, lines: Iterator[str]) -> tuple[int, str, str]:
        """Return the count of lines before the header, the header and its delimiter."""
        other, most_names = None, 1
        for skipped, line in enumerate(islice(lines, MAX_TITLE_LINES + 1)):
            for delimiter in _DELIMITERS:
                if self._is_header(fields := line.split(delimiter)):
                    return skipped, line, delimiter
                # Failing ours, the line with the most names is the header, and `_layout` says what it lacks.
                if "\0" not in line and (names := sum(_key(field)[:1].isalpha() for field in fields)) > most_names:
                    other, most_names = (skipped, line, delimiter), names
        if other:
            return other
        needed = ", ".join(column.name for column in self._columns if column.required)
        raise BadInput(
            f"{self._path}, line 1: found no header here or in the next {MAX_TITLE_LINES} lines. "
            f"Expected UTF-8 text with the columns {needed}."
        )

    def _is_header(self, row: list[str]) -> bool:
        return len(set(map(_key, row)).intersection(self._keys)) > 1

    def _layout(self, header: list[str], line: int) -> _Layout:
        keys = [_key(field) for field in header]
        where = f"{self._path}, line {line}: the header has the column"
        if twice := [column.name for column in self._columns if keys.count(_key(column.name)) > 1]:
            raise BadInput(f"{where} {twice[0]} twice")
        if missing := [column.name for column in self._columns if column.required and _key(column.name) not in keys]:
            found = listed([quoted(field.strip()) for field in header if field.strip()])
            raise BadInput(f"{where}{'s' * (len(missing) > 1)} {', '.join(missing)} nowhere. It has {found}.")
        self.header_lines.append(line)
        places = [keys.index(key) if key in keys else -2 for key in self._keys]
        named = max(place for place, key in enumerate(keys, start=1) if key)
        return _Layout(itemgetter(-1, *places), len(keys), named, places[0])

    def _misfit(self, line: int, found: int, fields: int) -> BadInput:
        hint = " Decimal commas need quotes, or semicolons between the fields." * (found > fields)
        return BadInput(f"{self._path}, line {line}: not a row of the header's {fields} fields (it has {found}).{hint}")


def _key(name: str) -> str:
    # A NUL stays, so that UTF-16 is refused at its header.
    return re.sub(r"[^a-z0-9\0]", "", name.lower())


def _distinct(lines: Sequence[str], fields: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each different field, with the line on which it first stands."""
    first = dict(zip(reversed(fields), reversed(lines), strict=True))
    return ((first[field], field) for field in dict.fromkeys(fields))
