"""A quick reader for large reports, nearly all of whose text is the table of gains.

msgspec makes a Python float of each gain, and `stack` then packs them again. simdjson reads the table straight into an
array, in half the time. Nothing is refused here: a doubtful report is left to msgspec, whose errors name the field.
"""

import re
from typing import Any

import msgspec
import numpy as np
import simdjson

from xapp.problems.aoi.messages import AoiReport
from xapp.problems.aoi.scenario import MAX_PRBS
from xapp.problems.arrays import Floats
from xapp.problems.base import MAX_GAIN

_GAIN_KEY = re.compile(rb'"gain"\s*:\s*(?=\[)')


class _Unchecked(AoiReport, gc=False):
    """A report whose fields have not been checked against each other."""

    def __post_init__(self) -> None:
        pass


_read_unchecked = msgspec.json.Decoder(_Unchecked).decode
_parser = simdjson.Parser()


def read_large_report(document: msgspec.Raw) -> AoiReport | None:
    """Return a valid report, with an array as its `gain`, or else None."""
    text = bytes(document)
    if not (key := _GAIN_KEY.search(text)):
        return None
    # The table holds no string, so it ends at the last bracket before the next key.
    start, next_key = key.end(), text.find(b'"', key.end())
    end = text.rfind(b"]", start, next_key if next_key > 0 else None) + 1
    if b'"gain"' in (rest := text[end:]) or b"\\" in rest:  # The key may come again, perhaps with an escape in it.
        return None
    try:
        if (gain := _read_gains(text[start:end])) is None:
            return None
        report = _read_unchecked(b"%b[]%b" % (text[:start], rest))
        report.gain = gain  # type: ignore[assignment]
        return AoiReport(*msgspec.structs.astuple(report))
    except ValueError, TypeError, RuntimeError:
        return None


def _read_gains(text: bytes) -> Floats | None:
    """Return a table of (nodes, PRBs), or None if it has another shape or a gain is out of range."""
    rows: Any = _parser.parse(text)
    gain = np.frombuffer(rows.as_buffer(of_type="d"))
    widths = set(map(len, rows))
    # `as_buffer` flattens lists of any depth, so they are counted. `replace` finds them 20 times as fast as `count`.
    lists = len(text) - len(text.replace(b"[", b""))
    if len(widths) != 1 or not 1 <= widths.pop() <= MAX_PRBS or lists != 1 + len(rows):
        return None
    return gain.reshape(len(rows), -1) if gain.min() >= 0 and gain.max() <= MAX_GAIN else None
