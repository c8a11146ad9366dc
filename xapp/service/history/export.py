"""A cell's indications as a recording: the JSON Lines that the bridge writes, and that a replay reads."""

import math
import sqlite3
from typing import Any

from msgspec import json, msgpack

from xapp.service.history.database import minutes_with_entries, runs
from xapp.service.history.entries import Indication, flat_answer

PAGE_BYTES = 256 << 10
"""About how much one page holds. The event loop copies a page in one step."""


def recording_page(database: sqlite3.Connection, cell: str, after_s: float, until_s: float) -> bytes:
    """Return the first lines whose times are above `after_s`, and none only if there are no more up to `until_s`."""
    page, last_s, minute = bytearray(), after_s, after_s // 60
    while found := minutes_with_entries(database, cell, minute, until_s // 60, "ASC", 1):
        minute = found[0] + 1
        since_s = max(math.nextafter(after_s, math.inf), 60 * found[0])
        for run in runs(database, cell, since_s, min(until_s, math.nextafter(60 * minute, 0))):
            for entry in run:
                if len(page) > PAGE_BYTES and entry.time_s > last_s:
                    return bytes(page)
                if isinstance(entry, Indication):
                    page += json.encode(_line(entry)) + b"\n"
                    last_s = entry.time_s
    return bytes(page)


def _line(entry: Indication) -> dict[str, Any]:
    request = msgpack.decode(entry.request)
    for slice_, (static_min, static_max) in zip(request["slices"], entry.static or (), strict=False):
        slice_.update(static_min_prb_ratio=static_min, static_max_prb_ratio=static_max)
    return {"time_s": entry.time_s, "request": request, "answer": flat_answer(entry), "applied": entry.applied}
