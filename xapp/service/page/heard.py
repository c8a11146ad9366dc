"""The nodes heard from and the reasons for fallbacks, in the last minute. Under load both are samples."""

import random
import re
from collections import OrderedDict
from collections.abc import Sequence
from itertools import islice
from time import monotonic

import msgspec

from xapp.service.decider import Decided
from xapp.service.engine import Group
from xapp.service.page.history import WINDOW_S

MAX_NODES = 1000
SHOWN_NODES = 8
MAX_REASONS = 8
BITE_NODES = 64
BITE_REASONS = 4

_NUMBER = re.compile(r"-?\d[\d.e+-]*")


class Sighting(msgspec.Struct, gc=False):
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

    def note(self, key: KeyT, node: str | None, policy: str, reason: str | None, now: float) -> None:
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

    def newest(self, count: int) -> list[Sighting]:
        now, count = monotonic(), min(count, self.count())
        entries = islice(reversed(self._entries.values()), count)
        return [Sighting(node, policy, reason, now - time) for node, policy, reason, time in entries]


class Heard:
    def __init__(self) -> None:
        self.nodes: Latest[str | None] = Latest(MAX_NODES)
        self.reasons: Latest[tuple[str, str]] = Latest(MAX_REASONS)

    def decided(self, recent: Sequence[tuple[Group, Decided]]) -> None:
        now, each = monotonic(), max(BITE_NODES // len(recent), 1)
        for (plan, _, requests, _), decided in recent:
            # Nodes report in the same order every period, so a fixed part of a batch would miss the rest for good.
            first = random.randrange(len(requests)) if len(requests) > each else 0
            for place in range(first, first + min(each, len(requests))):
                row = place % len(requests)
                node = requests[row].node
                self.nodes.note(node, node, plan.name, decided.reasons.get(row), now)
        for group, decided in [entry for entry in recent if entry[1].reasons][-BITE_REASONS:]:
            row, reason = random.choice([*decided.reasons.items()])
            # Reasons that differ only in their numbers are one kind.
            kind = (group.plan.name, _NUMBER.sub("", reason))
            self.reasons.note(kind, group.requests[row].node, group.plan.name, reason, now)
