"""The statistics of one trial.

KPIs within a node, or within a block of time, are not independent. So the unit of evidence is what the split assigns:
a node, or one node's block. Units are compared by their means.
"""

import math
from collections import OrderedDict
from typing import NamedTuple

import msgspec

MAX_OPEN_UNITS = 4096
MAX_NODES = 1024
MIN_UNITS = 3
MIXTURE = 4.0
"""The variance of the effect, in a unit's variances, that the test is quickest to find."""


class Sums(msgspec.Struct, array_like=True, gc=False):
    """KPIs of one version at one node in one block. It is what replicas send each other."""

    tried: bool
    node: str
    block: int
    count: int = 0
    advantage: float = 0.0
    """The score, less the rule's where the node gives it."""
    size: float = 0.0
    """The score's magnitude."""
    fallbacks: int = 0

    def add(self, other: "Sums") -> None:
        self.count += other.count
        self.advantage += other.advantage
        self.size += other.size
        self.fallbacks += other.fallbacks


class Moments:
    __slots__ = ("count", "squares", "total")

    def __init__(self) -> None:
        self.count, self.total, self.squares = 0, 0.0, 0.0

    def add(self, value: float, sign: int) -> None:
        self.count += sign
        self.total += sign * value
        self.squares += sign * value * value

    @property
    def mean(self) -> float:
        return self.total / max(self.count, 1)

    @property
    def variance(self) -> float:
        return max(self.squares - self.total * self.mean, 0.0) / max(self.count - 1, 1)

    @property
    def error(self) -> float:
        return math.sqrt(self.variance / max(self.count, 1))


class Arm:
    def __init__(self) -> None:
        self.advantage = Moments()
        self.fallbacks = Moments()
        self.all = Sums(False, "", 0)


class Gap(NamedTuple):
    """The tried version's mean less the other's."""

    mean: float
    error: float
    units: tuple[int, int]

    def odds_above(self, limit: float) -> float:
        """The evidence that the true gap is above `limit`: a t statistic's likelihood ratio under a normal mixture.

        Where it is not, the odds seldom reach a high value however often they are looked at: about one time in that
        value (Ville's inequality).
        """
        first, second = self.units
        if min(first, second) < MIN_UNITS or self.mean <= limit:
            return 0.0
        t_squared = ((self.mean - limit) / max(self.error, 1e-12)) ** 2
        freedom, spread = first + second - 2, 1 + MIXTURE * first * second / (first + second)
        growth = math.log1p(t_squared / freedom) - math.log1p(t_squared / (freedom * spread))
        return math.exp(min((freedom + 1) / 2 * growth - math.log(spread) / 2, 100))

    def odds_below(self, limit: float) -> float:
        return self._replace(mean=-self.mean).odds_above(-limit)


def gap(tried: Moments, control: Moments) -> Gap:
    first, second = max(tried.count, 1), max(control.count, 1)
    pooled = (tried.variance * (first - 1) + control.variance * (second - 1)) / max(first + second - 2, 1)
    # A small arm's own variance is often too low, and the pooled one hides a wild arm, so take the larger.
    error = max(math.sqrt(pooled * (1 / first + 1 / second)), math.hypot(tried.error, control.error))
    return Gap(tried.mean - control.mean, error, (tried.count, control.count))


class Evidence:
    """Constant time for each addition, and bounded memory."""

    def __init__(self, split: str) -> None:
        self.tried = Arm()
        self.control = Arm()
        self.nodes: dict[str, Sums] = {}
        self._split = split
        self._open: OrderedDict[tuple[bool, str, int], tuple[Sums, float]] = OrderedDict()

    def add(self, sums: Sums) -> None:
        if (node := self.nodes.get(sums.node)) is None:
            if len(self.nodes) >= MAX_NODES:
                return
            node = self.nodes[sums.node] = Sums(False, sums.node, sums.block)
        arm = self.tried if sums.tried else self.control
        key = (sums.tried, sums.node, 0 if self._split == "nodes" else sums.block)
        # Where a node meets both versions, its own level is taken out. Its first block only measures that level.
        centred = self._split == "blocks"
        if not centred or (node.count and sums.block != node.block):
            if key not in self._open:
                self._open[key] = (Sums(*key), node.advantage / node.count if centred else 0.0)
                if len(self._open) > MAX_OPEN_UNITS:
                    self._open.popitem(last=False)
            unit, level = self._open[key]
            _count(arm, unit, level, -1)
            unit.add(sums)
            _count(arm, unit, level, 1)
        node.add(sums)
        arm.all.add(sums)


def _count(arm: Arm, unit: Sums, level: float, sign: int) -> None:
    if unit.count:
        arm.advantage.add(unit.advantage / unit.count - level, sign)
        arm.fallbacks.add(unit.fallbacks / unit.count, sign)
