"""What Prometheus scrapes.

Counts on the decision path are plain lists, which cost a fifth of prometheus-client's and take a batch at once.
"""

import collections
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, product

from prometheus_client import CollectorRegistry, Counter, Gauge, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from xapp.errors import XappError
from xapp.wire import Answer, Kpi, Refusal, Result

BUCKETS_S = tuple(us / 1e6 for us in (10, 20, 35, 50, 75, 100, 150, 200, 250, 350, 500, 750, 1e3, 2.5e3, 1e4, 1e5, 1e6))
MAX_SLICES = 32
TRANSPORTS = ("rest", "batch", "redis", "kpm", "e2")

_SLICE_NAME = re.compile(r"[\w.:/ -]{1,40}", re.ASCII)
_BOUNDS = [*(f"{bound:g}" for bound in BUCKETS_S), "+Inf"]


class Latencies:
    __slots__ = ("counts", "fallbacks", "total_s")

    def __init__(self) -> None:
        self.counts = [0] * len(_BOUNDS)
        self.total_s = 0.0
        self.fallbacks = 0


class Mean:
    __slots__ = ("count", "total")

    def __init__(self) -> None:
        self.count = 0
        self.total = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        self.total += value


class Metrics(Collector):
    def __init__(self, on_refusal: Callable[[Refusal], None]) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._on_refusal = on_refusal
        self.latencies: defaultdict[tuple[str, str], Latencies] = defaultdict(Latencies)
        """By policy and transport."""
        self._scores: defaultdict[tuple[str, ...], Mean] = defaultdict(Mean)
        self._rule_scores: defaultdict[tuple[str, ...], Mean] = defaultdict(Mean)
        self._satisfaction: defaultdict[tuple[str, ...], Mean] = defaultdict(Mean)
        self._slices: defaultdict[str, set[str]] = defaultdict(set)

        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.rejections = self.counter("rejections", "Requests that got an error.", "transport", "status")
        kinds: list[type[XappError]] = [XappError, *XappError.__subclasses__()]
        for transport, kind in product(TRANSPORTS, kinds):
            self.rejections.labels(transport, kind.status)  # At zero from the start, or Prometheus misses the first.

    def counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"xapp_{name}", meaning, labels, registry=self.registry)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"xapp_{name}", meaning, labels, registry=self.registry)

    def replied(self, result: Result, transport: str, seconds: float) -> None:
        if type(result) is not Answer:
            self.replied_together([result], transport, seconds)
            return
        latencies = self.latencies[result.policy, transport]
        latencies.counts[bisect_left(BUCKETS_S, seconds)] += 1
        latencies.total_s += seconds
        if result.reason is not None:
            latencies.fallbacks += 1

    def replied_together(self, results: Sequence[Result], transport: str, seconds: float) -> None:
        bucket = bisect_left(BUCKETS_S, seconds)
        policy, latencies = None, Latencies()
        refusals = []
        for result in results:
            if isinstance(result, Refusal):
                refusals.append(result)
                continue
            if result.policy is not policy:
                policy = result.policy
                latencies = self.latencies[policy, transport]
            latencies.counts[bucket] += 1
            latencies.total_s += seconds
            if result.reason is not None:
                latencies.fallbacks += 1
        if refusals:
            self._on_refusal(refusals[0])
            for status, count in collections.Counter([refusal.error.status for refusal in refusals]).items():
                self.rejections.labels(transport, status).inc(count)

    def achieved(self, kpi: Kpi, stage: str) -> None:
        self._scores[kpi.policy, stage].add(kpi.score)
        if kpi.rule_score is not None:
            self._rule_scores[kpi.policy, stage].add(kpi.rule_score)
        known = self._slices[kpi.policy]
        for name, value in kpi.satisfaction.items():
            if name not in known and len(known) < MAX_SLICES and _SLICE_NAME.fullmatch(name):
                known.add(name)
            self._satisfaction[kpi.policy, stage, name if name in known else "other"].add(value)

    def forget(self, policy: str) -> None:
        """Drop a deleted policy's series."""
        self._slices.pop(policy, None)
        for key in [key for key in self.latencies if key[0] == policy]:
            del self.latencies[key]
        for means in (self._scores, self._rule_scores, self._satisfaction):
            for labels in [labels for labels in means if labels[0] == policy]:
                del means[labels]

    def collect(self) -> Iterator[Metric]:
        seconds = HistogramMetricFamily(
            "xapp_decision_seconds", "From receipt to reply.", labels=["policy", "transport"]
        )
        totals: defaultdict[tuple[str, str], int] = defaultdict(int)
        for (policy, transport), latencies in self.latencies.items():
            counts = list(accumulate(latencies.counts))
            seconds.add_metric([policy, transport], list(zip(_BOUNDS, counts, strict=True)), latencies.total_s)
            totals[policy, "policy"] += counts[-1] - latencies.fallbacks
            totals[policy, "fallback"] += latencies.fallbacks
        yield seconds

        decisions = CounterMetricFamily("xapp_decisions", "Decisions, by who made them.", labels=["policy", "source"])
        for labels, count in totals.items():
            decisions.add_metric(labels, count)
        yield decisions

        for name, meaning, names, means in (
            ("score", "Scores that nodes report.", ["policy", "stage"], self._scores),
            ("rule_score", "What the rule would have scored.", ["policy", "stage"], self._rule_scores),
            ("satisfaction", "Satisfaction that nodes report.", ["policy", "stage", "slice"], self._satisfaction),
        ):
            summary = SummaryMetricFamily(f"xapp_kpi_{name}", meaning, labels=names)
            for values, mean in means.items():
                summary.add_metric(values, mean.count, mean.total)
            yield summary
