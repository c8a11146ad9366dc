"""What happened in one quarter of a second. Callers choose many of the names in it, so each table has a limit."""

import msgspec

from xapp.problems.base import SliceView
from xapp.service.metrics import BUCKETS_S
from xapp.wire import Kpi

MAX_SLICES = 8
MAX_VERSIONS = 16


class SliceSums(msgspec.Struct, gc=False):
    name: str
    demand_bps: float = 0.0
    share: float = 0.0
    promised: float | None = None
    ratios: int = 0
    """Reports whose decision set a minimum and a maximum."""
    min: float = 0.0
    max: float = 0.0
    kpis: int = 0
    satisfaction: float = 0.0


class VersionSums(msgspec.Struct, gc=False):
    policy: str
    version: str
    kpis: int = 0
    score: float = 0.0
    fallbacks: int = 0
    compared: int = 0
    """KPIs that have a `rule_score`."""
    rule_score: float = 0.0


class ProblemSums(msgspec.Struct):
    """`demand_bps` and `share` are sums over `reports`, which are a sample. Sums over `kpis` miss none."""

    name: str
    reports: int = 0
    slices: list[SliceSums] = []
    more_slices: bool = False
    versions: list[VersionSums] = []

    def add_report(self, views: dict[str, SliceView]) -> None:
        self.reports += bool(views)
        for name, view in views.items():
            if (sums := self._slice(name)) is None:
                break
            sums.demand_bps += view.demand_bps
            sums.share += view.share
            sums.promised = view.promised
            if view.ratios:
                sums.ratios += 1
                sums.min += view.ratios[0]
                sums.max += view.ratios[1]

    def add_kpi(self, kpi: Kpi) -> None:
        for name, satisfaction in kpi.satisfaction.items():
            if (sums := self._slice(name)) is None:
                break
            sums.kpis += 1
            sums.satisfaction += satisfaction
        if version := self._version(kpi):
            version.kpis += 1
            version.score += kpi.score
            version.fallbacks += kpi.source == "fallback"
            if kpi.rule_score is not None:
                version.compared += 1
                version.rule_score += kpi.rule_score

    def _slice(self, name: str) -> SliceSums | None:
        for sums in self.slices:
            if sums.name == name:
                return sums
        if len(self.slices) == MAX_SLICES:
            self.more_slices = True
            return None
        self.slices.append(SliceSums(name))
        return self.slices[-1]

    def _version(self, kpi: Kpi) -> VersionSums | None:
        for sums in self.versions:
            if sums.version == kpi.version and sums.policy == kpi.policy:
                return sums
        if len(self.versions) == MAX_VERSIONS:
            return None
        self.versions.append(VersionSums(kpi.policy, kpi.version))
        return self.versions[-1]


class PolicyCounts(msgspec.Struct, gc=False):
    name: str
    decisions: int
    fallbacks: int


class Tick(msgspec.Struct):
    number: int
    problems: list[ProblemSums] = []
    policies: list[PolicyCounts] = []
    """Exact. A policy has one entry for each transport."""
    latencies: list[int] = msgspec.field(default_factory=lambda: [0] * (len(BUCKETS_S) + 1))
    """Exact counts, in the buckets of the metrics."""

    def problem(self, name: str) -> ProblemSums:
        for sums in self.problems:
            if sums.name == name:
                return sums
        self.problems.append(ProblemSums(name))
        return self.problems[-1]
