"""Deletions too old to keep a tombstone each.

A key gets a serial when it is made, and keeps it until it is deleted. A process counts its serials up, so the deleted
ones form a few runs, however many they are. Nothing else is in a run, so a record that a replica has not yet heard of
is never taken for a deleted one.
"""

from bisect import bisect_right
from collections.abc import Iterable

import msgspec

from xapp.parsing import Reader
from xapp.service.store.record import Serial

KIND, NAME = "graveyard", "all"
KEY = f"{KIND}/{NAME}"


class Graveyard(msgspec.Struct, frozen=True):
    runs: dict[str, list[tuple[int, int]]] = {}
    """By the process that gave them out, the first and last number of each run, in order."""

    def __contains__(self, serial: Serial | None) -> bool:
        if serial is None:
            return False
        runs = self.runs.get(serial.maker, [])
        after = bisect_right(runs, serial.number, key=lambda run: run[0])
        return after > 0 and serial.number <= runs[after - 1][1]

    def __or__(self, other: "Graveyard") -> "Graveyard":
        makers = sorted({*self.runs, *other.runs})
        return Graveyard({m: _joined([*self.runs.get(m, []), *other.runs.get(m, [])]) for m in makers})

    def holding(self, serials: Iterable[Serial]) -> "Graveyard":
        added: dict[str, list[tuple[int, int]]] = {}
        for maker, number in serials:
            added.setdefault(maker, []).append((number, number))
        return self | Graveyard(added)


read_graveyard = Reader(Graveyard, "record")


def _joined(runs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for first, last in sorted(runs):
        if joined and first <= joined[-1][1] + 1:
            joined[-1] = joined[-1][0], max(joined[-1][1], last)
        else:
            joined.append((first, last))
    return joined
