"""KPM indications through the engine: the version in force decides, and the metrics and the guard hear the results."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any, cast

import msgspec
from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from xapp.errors import BadInput
from xapp.oran.indication import KINDS
from xapp.oran.messages import Achieved, KpmAnswer, KpmRequest, Previous
from xapp.oran.steering import Steering, Use
from xapp.parsing import Reader, quoted
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.messages import CellDecision
from xapp.service.batches import Origin
from xapp.service.engine import Engine
from xapp.service.metrics import MAX_SLICES, Mean
from xapp.service.routing import Rollout
from xapp.wire import Answer, Kpi, Request

UNTRUSTED_LABELS = 8


class _Received(KpmRequest, kw_only=True, gc=False):
    indication: msgspec.Raw


_read_request = Reader(_Received)


class Kpm(Collector):
    def __init__(self, engine: Engine, take_kpis: Callable[[list[Kpi]], None], observe: Callable[[Any], None]) -> None:
        self._engine, self._take_kpis, self._observe = engine, take_kpis, observe
        self._call_soon = asyncio.get_running_loop().call_soon
        self._labels: set[str] = set()
        self._ratios: defaultdict[tuple[str, str], Mean] = defaultdict(Mean)
        self._ignored: defaultdict[str, int] = defaultdict(int)
        self._left_out = dict.fromkeys(KINDS, 0)

    def answer(self, body: bytes, trusted: bool) -> KpmAnswer:
        """`trusted` is whether the caller has the KPI token. Raises XappError."""
        request = _read_request(body)
        rollout = self._engine.rollout(request.policy)
        loaded = rollout.choose(request.node, request.seq)
        if (problem := loaded.policy.problem) is not PROBLEM:
            raise BadInput(f'policy: {quoted(request.policy)} decides problem "{problem.name}", but /kpm needs "cell"')
        steering = Steering(request)
        decision, reason = None, None
        if steering.blind:
            reason = steering.notes[0]
        else:
            parsed = Request(request.policy, request.node, request.seq, report=steering.report)
            decided = cast(Answer, self._engine.decide(parsed, Origin("kpm", trusted=False)))
            decision, reason = cast(CellDecision, decided.decision), decided.reason
        quotas = steering.quotas(decision, self._engine.targets)
        if self._engine.targets and trusted:
            self._observe(quotas.outcomes)
        achieved = steering.achieved()
        uses = steering.uses() if achieved and _follows_a_quota(request) else None
        steering.notes += [
            f"slice {use.name} used {use.observed:.0f}% of the PRBs, which the ratios in force rule out: "
            "the gNB may have ignored the control"
            for use in uses or ()
            if use.ignored
        ]

        def after_the_reply() -> None:
            for kind, left_out in steering.omissions.by_kind.items():
                self._left_out[kind] += left_out.count
            if achieved and uses is not None:
                labels = {name: self._label(name, index, trusted) for index, name in enumerate(steering.names)}
                self._credit(rollout, request, achieved, labels, trusted)
                self._watch(uses, labels)

        self._call_soon(after_the_reply)
        return KpmAnswer(
            node=request.node,
            seq=request.seq,
            policy=loaded.name,
            version=loaded.policy.version,
            source="policy" if reason is None else "fallback",
            reason=reason,
            quotas=quotas.dl,
            ul_quotas=quotas.ul,
            ue_quotas=quotas.ues,
            kpis=achieved,
            notes=steering.notes,
            left_out=steering.omissions.by_kind,
        )

    def _credit(
        self, rollout: Rollout, request: KpmRequest, achieved: Achieved, labels: dict[str, str], trusted: bool
    ) -> None:
        """To the version that the request names, or else the one that this node's last report would have met."""
        seq = None if request.seq is None else request.seq - 1
        previous = request.previous
        if not isinstance(previous, Previous):
            previous = Previous(rollout.choose(request.node, seq).policy.version)
            # Where versions take turns by the clock, whose turn that was cannot be told.
            trusted &= seq is not None or rollout.trial is None or rollout.trial.split != "blocks"
        satisfaction = {labels[name]: value for name, value in achieved.satisfaction.items()}
        kpi = Kpi(
            policy=request.policy,
            version=previous.version,
            node=request.node,
            seq=seq,
            source=previous.source,
            score=achieved.score,
            satisfaction=satisfaction,
        )
        if trusted:
            self._take_kpis([kpi])

    def _watch(self, uses: list[Use], labels: dict[str, str]) -> None:
        for use in uses:
            label = labels[use.name]
            for kind, pct in (("min", use.least), ("max", use.most), ("observed", use.observed)):
                if pct >= 0:
                    self._ratios[label, kind].add(pct)
            self._ignored[label] += use.ignored

    def _label(self, name: str, index: int, trusted: bool) -> str:
        """Only a caller with the token names slices. Any other's go by their place in its list."""
        if not trusted:
            return f"slice{index + 1}" if index < UNTRUSTED_LABELS else "other"
        if len(self._labels) < MAX_SLICES:
            self._labels.add(name)
        return name if name in self._labels else "other"

    def collect(self) -> Iterator[Metric]:
        ratios = SummaryMetricFamily(
            "xapp_kpm_prb_percent", "Downlink ratios commanded, beside the use observed.", labels=["slice", "kind"]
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


def _follows_a_quota(request: KpmRequest) -> bool:
    if request.previous is not msgspec.UNSET:
        return request.previous is not None
    return any(part.min_prb_ratio is not None or part.max_prb_ratio is not None for part in request.slices)
