"""Shadows: versions that decide a sample of live reports, after the replies have gone, and are compared with them."""

from collections.abc import Iterator

import msgspec
from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from xapp.errors import XappError
from xapp.service.batches import BatchResult
from xapp.service.engine import Engine


class ShadowStats(msgspec.Struct):
    version: str
    reports: int = 0
    failures: int = 0
    """Reports that the shadow would have refused or left to the rule."""
    last_failure: str | None = None
    mean_difference: float = 0.0
    """The share of the resources that it would give out differently, where it decides."""
    max_difference: float = 0.0

    def fail(self, count: int, reason: str) -> None:
        self.reports += count
        self.failures += count
        self.last_failure = reason

    def differ(self, share: float) -> None:
        self.reports += 1
        self.mean_difference += (share - self.mean_difference) / (self.reports - self.failures)
        self.max_difference = max(self.max_difference, share)


class Shadows(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._stats: dict[str, ShadowStats] = {}

    def stats(self, name: str) -> ShadowStats | None:
        """Return what this replica has seen of the policy's shadow, if it has one."""
        rollout = self._engine.rollouts.get(name)
        if rollout is None or rollout.shadow is None:
            self._stats.pop(name, None)
            return None
        version = rollout.shadow.policy.version
        if name not in self._stats or self._stats[name].version != version:
            self._stats[name] = ShadowStats(version)
        return self._stats[name]

    def decided(self, result: BatchResult) -> None:
        """Run the policy's shadow on a batch, and compare the decisions."""
        name = result.runner.name
        if (stats := self.stats(name)) is None or (shadow := self._engine.rollouts[name].shadow) is None:
            return
        try:
            runner, _ = shadow.prepare(result.requests[0].state, result.inputs[0])
            reports, own, reasons = runner.decide(result.inputs, result.targets)
            # A state is read with each version's own scenario, so the served decisions may not fit the shadow's.
            served = (
                runner.policy.problem.read_decisions(result.messages, reports) if result.requests[0].state else None
            )
        except XappError as error:
            stats.fail(len(result.inputs), str(error))
            return
        shares = runner.policy.problem.difference(result.decisions if served is None else served, own, reports)
        for row, share in enumerate(shares.tolist()):
            stats.fail(1, reasons[row]) if row in reasons else stats.differ(share)

    def collect(self) -> Iterator[Metric]:
        failures = CounterMetricFamily("xapp_shadow_failures", "Reports that a shadow failed on.", labels=["policy"])
        difference = SummaryMetricFamily("xapp_shadow_difference", "Share given out differently.", labels=["policy"])
        for name in list(self._stats):
            if stats := self.stats(name):
                decided = stats.reports - stats.failures
                failures.add_metric([name], stats.failures)
                difference.add_metric([name], decided, stats.mean_difference * decided)
        yield failures
        yield difference
