"""Work that follows decisions, kept off their path: shadows, logs, the page."""

import asyncio
import math
import random
from collections import deque
from collections.abc import Callable, Sequence

from xapp.service.decider import Decided
from xapp.service.engine import Group

DELAY_S = 0.05
PAUSE_S = 0.002
"""Between bites, which lets waiting requests in."""
MAX_GROUPS = 64
MAX_WEIGHT = 512
"""Reports times their counts, such as nodes × PRBs. What is kept crowds the caches, and is freed all at once."""

type Listener = Callable[[Sequence[tuple[Group, Decided]]], None]


class Afterwork:
    """Hands listeners the latest groups shortly after their replies have gone. Under load that is a sample.

    A listener runs on the loop that decides, so it takes a bounded bite: about 100 µs.
    """

    def __init__(self) -> None:
        self.listeners: list[Listener] = []
        self.noted = 0
        """How many groups there have been."""
        self._rivals = 1
        """Groups that have had a claim on the last place."""
        self._recent: deque[tuple[Group, Decided]] = deque(maxlen=MAX_GROUPS)

    def note(self, group: Group, decided: Decided) -> None:
        self.noted += 1
        if not self._recent:
            asyncio.get_running_loop().call_later(DELAY_S, self._hand_over)
        if len(self._recent) * len(group.inputs) * math.prod(group.plan.size) > MAX_WEIGHT:
            # A heavy group displaces only its like, so that the light ones of other policies are still seen.
            for place in reversed(range(len(self._recent))):
                if self._recent[place][0].plan is group.plan:
                    # By lot, or nodes that report in a fixed order would hide behind each other.
                    self._rivals += 1
                    if random.random() * self._rivals < 1:
                        self._recent[place] = group, decided
                    return
        self._recent.append((group, decided))

    def _hand_over(self) -> None:
        recent = list(self._recent)
        self._recent.clear()
        self._rivals = 1
        for turn, listener in enumerate(self.listeners):
            asyncio.get_running_loop().call_later(PAUSE_S * turn, listener, recent)
