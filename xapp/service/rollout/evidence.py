"""The statistics of one trial: the difference between the treatment and the control, and its e-value.

KPIs within a node, or within a block of time, are not independent. So the unit of evidence is a node where the split
assigns nodes, and a pair of one node's neighbouring blocks where it assigns blocks.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import msgspec

MAX_NODES = 1024
MIN_UNITS = 3
MIXTURE = 4.0
"""The variance of the effect, in a unit's variances, that the test is quickest to find."""


class Sums(msgspec.Struct, array_like=True, gc=False):
    """The KPIs of one version at one node in one block. It is what replicas send each other."""

    treated: bool
    node: str
    block: int
    count: int = 0
    """Zero where KPIs came but none of them counts."""
    score: float = 0.0
    magnitude: float = 0.0
    fallbacks: int = 0

    def add(self, other: Sums) -> None:
        self.count += other.count
        self.score += other.score
        self.magnitude += other.magnitude
        self.fallbacks += other.fallbacks

    def means(self) -> tuple[float, float]:
        """The mean score and the share of fallbacks."""
        return self.score / max(self.count, 1), self.fallbacks / max(self.count, 1)


class Moments:
    """A running mean and variance, from which a value can be taken out again."""

    def __init__(self) -> None:
        self.count, self.total, self.squares = 0, 0.0, 0.0

    def add(self, value: float, sign: int = 1) -> None:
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


class Difference(NamedTuple):
    """The treatment's mean less the control's, with its standard error and the terms of its t test."""

    mean: float
    error: float
    units: int
    """In the smaller arm."""
    sample_size: float
    freedom: int

    def e_value_above(self, limit: float) -> float:
        """The evidence that the true difference is above `limit`, by a mixture sequential probability ratio test.

        Where it is not, the e-value reaches a value V in about one trial of V, however often it is looked at (Ville's
        inequality).
        """
        if self.units < MIN_UNITS or self.mean <= limit:
            return 0.0
        t_squared = ((self.mean - limit) / max(self.error, 1e-12)) ** 2
        spread = 1 + MIXTURE * self.sample_size
        growth = math.log1p(t_squared / self.freedom) - math.log1p(t_squared / (self.freedom * spread))
        return math.exp(min((self.freedom + 1) / 2 * growth - math.log(spread) / 2, 100))

    def e_value_below(self, limit: float) -> float:
        return self._replace(mean=-self.mean).e_value_above(-limit)


class Evidence(ABC):
    """The KPIs of a trial, in constant time for each addition and in bounded memory."""

    def __init__(self) -> None:
        self.treatment = Sums(True, "", 0)
        self.control = Sums(False, "", 0)
        self.nodes: set[str] = set()

    def add(self, sums: Sums) -> None:
        if sums.count and (sums.node in self.nodes or len(self.nodes) < MAX_NODES):
            self.nodes.add(sums.node)
            (self.treatment if sums.treated else self.control).add(sums)
            self._add(sums)

    @property
    def kpis_per_node(self) -> float:
        return (self.treatment.count + self.control.count) / max(len(self.nodes), 1)

    @abstractmethod
    def differences(self) -> list[Difference]:
        """In score, and in the share of fallbacks."""

    @abstractmethod
    def _add(self, sums: Sums) -> None: ...


class BetweenNodes(Evidence):
    """Compares the means of the nodes that have one version with those of the nodes that have the other."""

    def __init__(self) -> None:
        super().__init__()
        self._units: dict[tuple[bool, str], Sums] = {}
        self._arms = {treated: (Moments(), Moments()) for treated in (True, False)}

    def differences(self) -> list[Difference]:
        return list(map(_two_sample, self._arms[True], self._arms[False], strict=False))

    def _add(self, sums: Sums) -> None:
        unit = self._units.setdefault((sums.treated, sums.node), Sums(sums.treated, sums.node, 0))
        if unit.count:
            self._count(unit, -1)
        unit.add(sums)
        self._count(unit, 1)

    def _count(self, unit: Sums, sign: int) -> None:
        for moments, value in zip(self._arms[unit.treated], unit.means(), strict=True):
            moments.add(value, sign)


class PairedBlocks(Evidence):
    """Compares each node's blocks with their neighbours, which takes out the node's own level and slow changes of load.

    A node's pairs start with the treatment and with the control in turn, so that a steady trend favours neither.
    """

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[str, Sums] = {}
        self._unpaired: dict[str, Sums] = {}
        self._last_ended_treated: dict[str, bool] = {}
        self._pairs = Moments(), Moments()

    def differences(self) -> list[Difference]:
        return [Difference(m.mean, m.error, m.count, m.count, m.count - 1) for m in self._pairs]

    def _add(self, sums: Sums) -> None:
        current = self._open.get(sums.node)
        if current and (current.block, current.treated) == (sums.block, sums.treated):
            current.add(sums)
        # Another replica may bring the end of a block late. A node that restarts goes further back.
        elif current is None or sums.block != current.block - 1:
            self._open[sums.node] = sums
            if current:
                self._close(current)

    def _close(self, block: Sums) -> None:
        before = self._unpaired.pop(block.node, block)
        if block.treated in (before.treated, self._last_ended_treated.get(block.node)):
            self._unpaired[block.node] = block
            return
        self._last_ended_treated[block.node] = block.treated
        for moments, later, earlier in zip(self._pairs, block.means(), before.means(), strict=True):
            moments.add(later - earlier if block.treated else earlier - later)


def _two_sample(treatment: Moments, control: Moments) -> Difference:
    first, second = max(treatment.count, 1), max(control.count, 1)
    freedom = first + second - 2
    pooled = (treatment.variance * (first - 1) + control.variance * (second - 1)) / max(freedom, 1)
    # A small arm's own variance is often too low, and the pooled one hides a wild arm, so take the larger.
    error = max(math.sqrt(pooled * (1 / first + 1 / second)), math.hypot(treatment.error, control.error))
    units = min(treatment.count, control.count)
    return Difference(treatment.mean - control.mean, error, units, first * second / (first + second), freedom)
