"""What KPM indications show of the ratios in force, for the metrics and the guard."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from msgspec import UNSET, UnsetType
from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from xapp.problems.base import WireModel
from xapp.problems.ran.batch import Cell
from xapp.problems.ran.indication import LEFT_OUT_KINDS
from xapp.problems.ran.load import DATA_PRBS
from xapp.problems.ran.messages import RanDecision, RanKpis, RanReport
from xapp.service.batches import BatchResult
from xapp.service.engine import Engine
from xapp.service.metrics import MAX_SLICES, Mean
from xapp.wire import Kpi, Name, Seq, Source


class Previous(WireModel):
    """Who decided the ratios in force, as that answer gave it."""

    version: Name
    source: Source = "policy"


class KpmRequest(RanReport, kw_only=True):
    """A `ran` report with its sender. `previous` is null where the ratios in force are not the xApp's."""

    policy: Name = "ran"
    node: Name | None = None
    seq: Seq | None = None
    previous: Previous | UnsetType | None = UNSET

    @property
    def follows_a_decision(self) -> bool:
        """Whether the indication was measured under ratios that the xApp set."""
        if self.previous is not UNSET:
            return self.previous is not None
        return any(slice_.min_prb_ratio is not None or slice_.max_prb_ratio is not None for slice_ in self.slices)


class KpmMonitor(Collector):
    """Takes each indication as the KPI of the decision before it, so that a cell need not send KPIs of its own."""

    def __init__(
        self,
        engine: Engine,
        take_kpis: Callable[[list[Kpi]], None],
        judge_targets: Callable[[BatchResult], None],
        record: Callable[[BatchResult], None],
    ) -> None:
        self._engine, self._take_kpis, self._judge_targets = engine, take_kpis, judge_targets
        self._record = record
        self._call_soon = asyncio.get_running_loop().call_soon
        self._labels: set[str] = set()
        self._ratios: defaultdict[tuple[str, str], Mean] = defaultdict(Mean)
        self._ignored: Counter[str] = Counter()
        self._left_out = Counter(dict.fromkeys(LEFT_OUT_KINDS, 0))

    def decided(self, result: BatchResult) -> None:
        """Count a batch of `KpmRequest`s, once its replies have gone."""
        self._call_soon(self._count, result)

    def collect(self) -> Iterator[Metric]:
        ratios = SummaryMetricFamily(
            "xapp_kpm_prb_percent", "Ratios commanded, beside the downlink use observed.", labels=["slice", "kind"]
        )
        for labels, mean in self._ratios.items():
            ratios.add_metric(labels, mean.count, mean.total)
        yield ratios
        for name, meaning, label, counts in (
            ("ignored_controls", "Indications whose PRB use contradicts the ratios in force.", "slice", self._ignored),
            ("left_out", "What indications held, or lacked, that could not be used.", "kind", self._left_out),
        ):
            counter = CounterMetricFamily(f"xapp_kpm_{name}", meaning, labels=[label])
            for value, count in counts.items():
                counter.add_metric([value], count)
            yield counter

    def _count(self, result: BatchResult) -> None:
        self._judge_targets(result)  # A sample could miss, for a whole window, the one cell of many that falls short.
        if result.origin.trusted and result.origin.transport == "kpm":
            self._record(result)
        for request, cell, decision in zip(result.inputs, result.reports, result.messages, strict=True):
            for kind, left_out in decision.left_out.items():
                self._left_out[kind] += left_out.count
            if result.origin.trusted and cell.measured and request.follows_a_decision:
                self._count_use(request, cell, decision)
                if decision.kpis:
                    self._attribute(request, decision.kpis)

    def _count_use(self, request: KpmRequest, cell: Cell, decision: RanDecision) -> None:
        for name, slice_, load in zip(request.labels, request.slices, cell.links[0].slices, strict=True):
            if len(self._labels) < MAX_SLICES:
                self._labels.add(name)
            label = name if name in self._labels else "other"
            percents = {"min": slice_.min_prb_ratio, "max": slice_.max_prb_ratio, "observed": load.share * DATA_PRBS}
            for kind, percent in percents.items():
                if percent is not None:
                    self._ratios[label, kind].add(percent)
            self._ignored[label] += name in decision.ignored

    def _attribute(self, request: KpmRequest, kpis: RanKpis) -> None:
        """Attribute the KPIs to the version that set the ratios in force."""
        seq, previous = None if request.seq is None else request.seq - 1, request.previous
        if not isinstance(previous, Previous):
            rollout = self._engine.rollouts.get(request.policy)
            # Where versions take turns by the clock, whose turn that was cannot be told.
            if rollout is None or (seq is None and rollout.trial and rollout.trial.split == "blocks"):
                return
            previous = Previous(rollout.choose(request.node, seq).policy.version)
        kpi = Kpi(
            policy=request.policy,
            version=previous.version,
            node=request.node,
            seq=seq,
            source=previous.source,
            score=kpis.score,
            satisfaction=kpis.satisfaction,
        )
        self._take_kpis([kpi])
