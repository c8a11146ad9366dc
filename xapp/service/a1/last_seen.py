"""When each outcome of a target was last seen."""

import time
from collections.abc import Collection
from typing import Protocol

WINDOW_S = 10.0
"""How long an outcome counts. Cells must report more often, or the status follows whichever reported last."""


class LastSeen(Protocol):
    """The times at which events were last seen, by this replica or by any."""

    async def exchange(self, new: Collection[str]) -> dict[str, float]:
        """Record these events as seen now, and return the time of each that was seen within the window."""


class OwnLastSeen:
    """What a lone xApp has seen."""

    def __init__(self) -> None:
        self._seen_s: dict[str, float] = {}

    async def exchange(self, new: Collection[str]) -> dict[str, float]:
        now_s = time.monotonic()
        recent = {name: seen_s for name, seen_s in self._seen_s.items() if seen_s > now_s - WINDOW_S}
        self._seen_s = recent | dict.fromkeys(new, now_s)
        return self._seen_s
