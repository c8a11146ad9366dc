"""Entries of the stream of reports, and the queue in which the large ones wait."""

from bisect import bisect_left

SMALL_BYTES = 4 << 10
"""A larger report gives way to the smaller ones behind it in the stream."""
MAX_HELD_BYTES = 32 << 20
"""While large reports of more than this are waiting, no more are read."""

type Entry = tuple[bytes, bytes, bytes]
"""An entry's id, its body and its reply address."""


def entries_of(read: list[tuple[bytes, list[bytes] | None]]) -> list[Entry]:
    """The entries in Redis's reply. One that was trimmed while pending has no fields."""
    entries = []
    for entry, pairs in read:
        if pairs and len(pairs) == 2 and pairs[0] == b"json":
            entries.append((entry, pairs[1], b""))
        else:
            named = dict(zip(pairs[::2], pairs[1::2], strict=True)) if pairs else {}
            entries.append((entry, named.get(b"json", b""), named.get(b"reply_to", b"")))
    return entries


def count_older(entries: list[Entry], now_ms: int, age_s: float) -> int:
    """How many are older than this. Ids rise, so they come first."""
    return bisect_left(entries, now_ms - age_s * 1000, key=lambda entry: int(entry[0].partition(b"-")[0]))


class LargeEntries:
    """Large reports that have been read and wait for their step, oldest first."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._bytes = 0

    @property
    def full(self) -> bool:
        return self._bytes > MAX_HELD_BYTES

    def take_from(self, read: list[Entry]) -> list[Entry]:
        """Keep the large entries of a read, and return the others."""
        if not (large := [entry for entry in read if len(entry[1]) > SMALL_BYTES]):
            return read
        self.entries += large
        self._bytes += sum(len(body) for _, body, _ in large)
        return [entry for entry in read if len(entry[1]) <= SMALL_BYTES]

    def remove(self, count: int, newest: bool) -> None:
        """Forget this many of the oldest, or of the newest."""
        span = slice(-count, None) if newest else slice(count)
        self._bytes -= sum(len(body) for _, body, _ in self.entries[span])
        del self.entries[span]
