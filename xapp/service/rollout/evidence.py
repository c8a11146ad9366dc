"""The statistics of one trial: the difference between the treatment and the control, and its e-value.

KPIs within a node, or within a block of time, are not independent. So the unit of evidence is a node where the split
assigns nodes, and a pair of one node's blocks where it assigns blocks.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from typing import Annotated, NamedTuple

import msgspec

MAX_NODES = 1024
MIN_UNITS = 3
MIXTURES = (4.0, 0.1)
"""The variances of the effect, in a unit's variances, that the test is quickest to find: gross, and slight."""
SUMS_FORMAT = 2
"""It changes with the meaning of the sums, so that two releases do not mix theirs."""
MAX_BYTES = 8 << 20
"""Of a trial's stored sums."""

# Far beyond what KPIs add up to. They keep damaged sums from overflowing the statistics.
_Count = Annotated[int, msgspec.Meta(ge=0, le=10**15)]
_Total = Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]


class Sums(msgspec.Struct, array_like=True, gc=False):
    """The KPIs of one version at one node in one block. It is what replicas send each other, and what is stored."""

    treated: bool
    node: str
    block: int
    count: _Count = 0
    """Zero where KPIs came but none of them counts."""
    score: _Total = 0.0
    magnitude: _Total = 0.0
    fallbacks: _Count = 0

    def add(self, other: Sums) -> None:
        self.count += other.count
        self.score += other.score
        self.magnitude += other.magnitude
        self.fallbacks += other.fallbacks

    def means(self) -> tuple[float, float]:
        """The mean score and the share of fallbacks."""
        return self.score / max(self.count, 1), self.fallbacks / max(self.count, 1)


read_sums = msgspec.json.Decoder(list[Sums]).decode


class Moments:
    """A running weighted mean and its standard error, from which a value can be taken out again."""

    def __init__(self) -> None:
        self.count, self._weight, self._total = 0, 0.0, 0.0
        self._weight_squares, self._products, self._squares = 0.0, 0.0, 0.0

    def add(self, value: float, weight: float = 1.0, sign: int = 1) -> None:
        self.count += sign
        self._weight += sign * weight
        self._total += sign * weight * value
        self._weight_squares += sign * weight * weight
        self._products += sign * weight * weight * value
        self._squares += sign * (weight * value) ** 2

    @property
    def mean(self) -> float:
        return self._total / self._weight if self.count else 0.0

    @property
    def sample_size(self) -> float:
        """Kish's effective sample size: the count, where the weights are equal."""
        return self._weight**2 / self._weight_squares if self.count else 0.0

    @property
    def error(self) -> float:
        """The sandwich estimate, which does not trust the weights to be inverse variances."""
        if (size := self.sample_size) <= 1:
            return 0.0
        residuals = self._squares - 2 * self.mean * self._products + self.mean**2 * self._weight_squares
        return math.sqrt(max(residuals, 0.0) * size / (size - 1)) / self._weight

    @property
    def variance(self) -> float:
        return self.error**2 * self.sample_size


class Difference(NamedTuple):
    """The treatment's mean less the control's, with its standard error and the terms of its t test."""

    mean: float
    error: float
    units: int
    """In the smaller arm."""
    sample_size: float
    freedom: float

    def e_value_above(self, limit: float) -> float:
        """The evidence that the true difference is above `limit`, by a mixture sequential probability ratio test.

        Where it is not, the e-value reaches a value V in about one trial of V, however often it is looked at (Ville's
        inequality).
        """
        if self.units < MIN_UNITS or self.freedom < 1 or self.mean <= limit:
            return 0.0
        t_squared = ((self.mean - limit) / max(self.error, 1e-12)) ** 2
        return sum(self._likelihood_ratio(t_squared, mixture) for mixture in MIXTURES) / len(MIXTURES)

    def e_value_below(self, limit: float) -> float:
        return self._replace(mean=-self.mean).e_value_above(-limit)

    def _likelihood_ratio(self, t_squared: float, mixture: float) -> float:
        spread = 1 + mixture * self.sample_size
        growth = math.log1p(t_squared / self.freedom) - math.log1p(t_squared / (self.freedom * spread))
        return math.exp(min((self.freedom + 1) / 2 * growth - math.log(spread) / 2, 100))


class Evidence(ABC):
    """The KPIs of a trial, in constant time for each addition and in bounded memory.

    Each node's first `washout_kpis` are left out, since they show the state that the version before left.
    """

    def __init__(self, washout_kpis: int = 0) -> None:
        self._washout_kpis = washout_kpis
        self.treatment = Sums(True, "", 0)
        self.control = Sums(False, "", 0)
        self.nodes: Counter[str] = Counter()
        """The KPIs heard from each node."""

    def is_washed_out(self, node: str) -> bool:
        """Whether a node's next KPIs would count."""
        return self.nodes[node] >= self._washout_kpis

    def add(self, sums: Sums) -> None:
        if sums.node in self.nodes or len(self.nodes) < MAX_NODES:
            if self.is_washed_out(sums.node):
                (self.treatment if sums.treated else self.control).add(sums)
                self._add(sums)
            self.nodes[sums.node] += sums.count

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

    def __init__(self, washout_kpis: int = 0) -> None:
        super().__init__(washout_kpis)
        self._units: dict[tuple[bool, str], Sums] = {}
        self._arms = {treated: (Moments(), Moments()) for treated in (True, False)}

    def differences(self) -> list[Difference]:
        return list(map(_two_sample, self._arms[True], self._arms[False], strict=False))

    def _add(self, sums: Sums) -> None:
        unit = self._units.setdefault((sums.treated, sums.node), Sums(sums.treated, sums.node, 0))
        if unit.count:
            self._count(unit, -1)
        unit.add(sums)
        if unit.count:
            self._count(unit, 1)

    def _count(self, unit: Sums, sign: int) -> None:
        for moments, value in zip(self._arms[unit.treated], unit.means(), strict=True):
            moments.add(value, sign=sign)


class PairedBlocks(Evidence):
    """Compares the two versions within each pair of a node's blocks, which takes out the node's level and slow changes.

    A node's first pair with both versions is left out: the split may have begun within it, and then its order is not
    random. The others weigh as much as their KPIs tell, so one that an outage cut short adds little noise. The weights
    never depend on the scores, and no score is clipped or ranked: a rare large loss counts in full.
    """

    def __init__(self) -> None:
        super().__init__()
        self._open: dict[str, tuple[int, Sums, Sums]] = {}
        self._under_way: set[str] = set()
        self._pairs = Moments(), Moments()

    def differences(self) -> list[Difference]:
        return [Difference(m.mean, m.error, m.count, m.sample_size, m.sample_size - 1) for m in self._pairs]

    def _add(self, sums: Sums) -> None:
        pair, current = sums.block // 2, self._open.get(sums.node)
        # Another replica may bring the end of a pair late. A node that restarts goes further back.
        if current and pair == current[0] - 1:
            return
        if current is None or pair != current[0]:
            if current:
                self._close(sums.node, *current[1:])
            current = self._open[sums.node] = pair, Sums(True, "", 0), Sums(False, "", 0)
        (current[1] if sums.treated else current[2]).add(sums)

    def _close(self, node: str, treatment: Sums, control: Sums) -> None:
        if not (treatment.count and control.count):
            return
        if node in self._under_way:
            weight = 1 / (1 / treatment.count + 1 / control.count)
            for moments, treated, untreated in zip(self._pairs, treatment.means(), control.means(), strict=True):
                moments.add(treated - untreated, weight)
        self._under_way.add(node)


def _two_sample(treatment: Moments, control: Moments) -> Difference:
    first, second = max(treatment.count, 1), max(control.count, 1)
    freedom = first + second - 2
    pooled = (treatment.variance * (first - 1) + control.variance * (second - 1)) / max(freedom, 1)
    # A small arm's own variance is often too low, and the pooled one hides a wild arm, so take the larger.
    error = max(math.sqrt(pooled * (1 / first + 1 / second)), math.hypot(treatment.error, control.error))
    units = min(treatment.count, control.count)
    return Difference(treatment.mean - control.mean, error, units, first * second / (first + second), freedom)
