"""The nodes that reported and the reasons for fallbacks, in the last minute. Under load both are samples."""

import random
import re
from collections import OrderedDict
from itertools import islice
from time import monotonic

import msgspec

from xapp.service.batches import BatchResult
from xapp.service.page.last_minute import WINDOW_S

MAX_NODES = 1000
SHOWN_NODES = 8
MAX_REASONS = 8

_NUMBER = re.compile(r"-?\d[\d.e+-]*")


class LastDecision(msgspec.Struct, gc=False):
    node: str | None
    policy: str
    reason: str | None
    """Why the rule decided, if it did."""
    ago_s: float


class Latest[KeyT]:
    """The last decision under each key, for as many keys as the limit allows."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._entries: OrderedDict[KeyT, tuple[str | None, str, str | None, float]] = OrderedDict()

    def record(self, key: KeyT, node: str | None, policy: str, reason: str | None, now: float) -> None:
        entries = self._entries
        entries[key] = (node, policy, reason, now)
        entries.move_to_end(key)
        if len(entries) > self._limit:
            entries.popitem(last=False)

    def count(self) -> int:
        entries, oldest = self._entries, monotonic() - WINDOW_S
        while entries and next(iter(entries.values()))[-1] < oldest:
            entries.popitem(last=False)
        return len(entries)

    def newest(self, count: int) -> list[LastDecision]:
        now, count = monotonic(), min(count, self.count())
        entries = islice(reversed(self._entries.values()), count)
        return [LastDecision(node, policy, reason, now - time) for node, policy, reason, time in entries]


class RecentNodes:
    """The last decision for each node, and the last one for each kind of fallback."""

    def __init__(self) -> None:
        self.nodes: Latest[str | None] = Latest(MAX_NODES)
        self.reasons: Latest[tuple[str, str]] = Latest(MAX_REASONS)

    def decided(self, result: BatchResult) -> None:
        now, policy = monotonic(), result.runner.name
        for row, request in enumerate(result.requests):
            self.nodes.record(request.node, request.node, policy, result.reasons.get(row), now)
        if result.reasons:
            row, reason = random.choice([*result.reasons.items()])
            # Reasons that differ only in their numbers are one kind.
            self.reasons.record((policy, _NUMBER.sub("", reason)), result.requests[row].node, policy, reason, now)
