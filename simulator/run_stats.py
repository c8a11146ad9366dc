"""What a run of emulated nodes has achieved."""

from collections import Counter, defaultdict, deque
from typing import NamedTuple

import numpy as np

from simulator.world import Outcome
from xapp.client import Answer
from xapp.problems.arrays import Floats
from xapp.problems.base import Json

MAX_KINDS = 20


class Period(NamedTuple):
    """One period's results. Arrays and `answers` have an item for each node, and a missed answer is None."""

    outcome: Outcome
    rule_score: Floats
    best_score: Floats
    """Of the first nodes only, where there are very many."""
    answers: list[Answer | None]
    latency_s: float
    kpi_error: str | None


class RunStats:
    """Running means and counts of a run. Their memory is bounded, however long it lasts."""

    def __init__(self) -> None:
        self.steps = 0
        self._sums: defaultdict[tuple[str, str], float] = defaultdict(float)
        self._counts: Counter[str] = Counter()
        self._versions: Counter[str] = Counter()
        self._reasons: Counter[str] = Counter()
        self._latencies_s: deque[float] = deque(maxlen=100_000)

    def add(self, period: Period) -> None:
        """Count one period."""
        self.steps += 1
        outcome = period.outcome
        # The gap to the best varies far less between nodes than the best does, so a sample of nodes gives it closely.
        gap = (period.best_score - outcome.score[: len(period.best_score)]).mean()
        best = np.minimum([outcome.score.mean() + gap], max(period.best_score.max(), outcome.score.max()))
        scores = {"score": outcome.score, "rule_score": period.rule_score, "best_score": best}
        for group, columns in (("", scores), ("satisfaction", outcome.satisfaction), ("details", outcome.details)):
            for name, values in columns.items():
                self._sums[group, name] += float(values.sum()) / len(values)
        for answer in period.answers:
            self._counts[answer.source if answer else "missed"] += 1
            if answer:
                _count(self._versions, answer.version)
                if answer.reason:
                    _count(self._reasons, answer.reason)
        self._counts["kpis_lost"] += period.kpi_error is not None
        if any(period.answers):
            self._latencies_s.append(period.latency_s)

    def summary(self) -> Json:
        """Return the means and counts so far, as `xapp-sim run --json` prints them."""
        means: Json = {"": {}, "satisfaction": {}, "details": {}}
        for (group, name), total in self._sums.items():
            means[group][name] = total / self.steps
        decisions = self._counts["policy"] + self._counts["fallback"]
        percentiles = np.percentile(self._latencies_s, [50, 99]) * 1e3 if self._latencies_s else ()
        return {
            "steps": self.steps,
            **means.pop(""),
            **means,
            "decisions": decisions,
            "fallback_share": self._counts["fallback"] / max(decisions, 1),
            "fallback_reasons": dict(self._reasons.most_common()),
            "missed": self._counts["missed"],
            "periods_with_kpis_lost": self._counts["kpis_lost"],
            "versions": dict(self._versions),
            "latency_ms": dict(zip(("p50", "p99"), map(float, percentiles), strict=False)),
        }


def _count(counts: Counter[str], kind: str) -> None:
    counts[kind if kind in counts or len(counts) < MAX_KINDS else "other"] += 1
