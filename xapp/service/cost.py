"""What a batch of reports is expected to cost, from the CPU time that earlier batches took."""

import math

from xapp.problems.base import Size

ELEMENT_S = 0.1e-6
"""The least that is charged for each element of a report, such as one node on one PRB. It bounds a batch's memory, and
its time when hard reports follow easy ones of the same size."""
MAX_GROWTH = 4
"""The factor by which one quick batch may enlarge the next."""


class Cost:
    """The seconds that a batch takes: `first_s` for its first report, and `further_s` for each other one.

    Both are infinite until a batch has been timed, so that the first batch holds one report.
    """

    __slots__ = ("_least_s", "first_s", "further_s")

    def __init__(self, size: Size) -> None:
        self._least_s = max(math.prod(size), 1) * ELEMENT_S
        self.first_s = self.further_s = math.inf

    def record(self, reports: int, seconds: float) -> None:
        """Update the estimates with a batch of this many reports."""
        if seconds < self.first_s:
            self.first_s = max(seconds, self._least_s)
        if reports > 1:
            self.further_s = max((seconds - self.first_s) / (reports - 1), self.further_s / MAX_GROWTH, self._least_s)
        elif self.further_s > self.first_s:
            self.further_s = self.first_s
