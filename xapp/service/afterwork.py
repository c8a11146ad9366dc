"""Work that follows decisions, kept off their path: shadows, logs, the page."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import TypeAlias

from xapp.service.decider import Decided
from xapp.service.engine import Group

DELAY_S = 0.05
PAUSE_S = 0.002
"""Between bites, which lets waiting requests in."""
MAX_GROUPS = 64
MAX_WEIGHT = 2048
"""Groups times their counts, such as nodes × PRBs. What is kept is freed all at once, which holds up decisions."""

Listener: TypeAlias = Callable[[Sequence[tuple[Group, Decided]]], None]


class Afterwork:
    """Hands listeners the latest groups shortly after their replies have gone. Under load that is a sample.

    A listener runs on the loop that decides, so it takes a bounded bite: about 100 µs.
    """

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.noted = 0
        """How many groups there have been."""
        self._recent: deque[tuple[Group, Decided]] = deque(maxlen=MAX_GROUPS)

    def note(self, group: Group, decided: Decided) -> None:
        self.noted += 1
        if not self._recent:
            asyncio.get_running_loop().call_later(DELAY_S, self._hand_over)
        most = MAX_WEIGHT // max(math.prod(group.plan.size), 1)
        # A heavy group displaces only its like, so that the light ones of other policies are still seen.
        if len(self._recent) > most and self._recent[-1][0].plan is group.plan:
            self._recent.pop()
        self._recent.append((group, decided))

    def _hand_over(self) -> None:
        recent = list(self._recent)
        self._recent.clear()
        for turn, listener in enumerate(self.listeners):
            asyncio.get_running_loop().call_later(PAUSE_S * turn, listener, recent)
