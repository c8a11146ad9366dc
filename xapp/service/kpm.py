"""KPM indications through the engine: the version in force decides, and the metrics and the guard hear the results."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from typing import cast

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
from xapp.service.decider import Decided, Plan, Received
from xapp.service.engine import Group
from xapp.service.metrics import MAX_SLICES, Mean
from xapp.service.routing import Route
from xapp.service.service import Service
from xapp.wire import Kpi

UNTRUSTED_LABELS = 8


class _Received(KpmRequest, kw_only=True, gc=False):
    indication: msgspec.Raw


_read_request = Reader(_Received)


class Kpm(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._call_soon = asyncio.get_running_loop().call_soon
        self._labels: set[str] = set()
        self._ratios: defaultdict[tuple[str, str], Mean] = defaultdict(Mean)
        self._ignored: defaultdict[str, int] = defaultdict(int)
        self._left_out = dict.fromkeys(KINDS, 0)
        service.metrics.registry.register(self)

    def answer(self, body: bytes, trusted: bool) -> KpmAnswer:
        """`trusted` is whether the caller has the KPI token. Raises XappError."""
        service, request = self._service, _read_request(body)
        route = service.engine.route(request.policy)
        decider = route.choose(request.node, request.seq)
        if (problem := decider.policy.problem) is not PROBLEM:
            raise BadInput(f'policy: {quoted(request.policy)} decides problem "{problem.name}", but /kpm needs "cell"')
        steering = Steering(request)
        decision, reason, made = None, None, None
        if steering.blind:
            reason = steering.notes[0]
        else:
            plan = decider.plan_report(steering.report)
            made = plan, (decided := plan.decide([steering.report]))
            decision, reason = cast(CellDecision, decided.decisions[0]), decided.reasons.get(0)
        quotas = steering.quotas(decision, service.engine.targets)
        if service.engine.targets:
            service.findings.note(quotas.outcomes)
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
            if made:
                self._note(steering, *made)
            if achieved and uses is not None:
                labels = {name: self._label(name, place, trusted) for place, name in enumerate(steering.names)}
                self._credit(route, request, achieved, labels, trusted)
                self._watch(uses, labels)

        self._call_soon(after_the_reply)
        return KpmAnswer(
            node=request.node,
            seq=request.seq,
            policy=decider.name,
            version=decider.policy.version,
            source="policy" if reason is None else "fallback",
            reason=reason,
            quotas=quotas.dl,
            ul_quotas=quotas.ul,
            ue_quotas=quotas.ues,
            kpis=achieved,
            notes=steering.notes,
            left_out=steering.omissions.by_kind,
        )

    def _note(self, steering: Steering, plan: Plan, decided: Decided) -> None:
        """As if the report had come to /decide, which is how a shadow reads it."""
        request, report = steering.request, steering.report
        received = Received(request.policy, request.node, request.seq, report=msgspec.Raw(msgspec.json.encode(report)))
        self._service.afterwork.note(Group(plan, [0], [received], [report]), decided)

    def _credit(
        self, route: Route, request: KpmRequest, achieved: Achieved, labels: dict[str, str], trusted: bool
    ) -> None:
        """To the version that the request names, or else the one that this node's last report would have met."""
        seq = None if request.seq is None else request.seq - 1
        previous = request.previous
        if not isinstance(previous, Previous):
            previous = Previous(route.choose(request.node, seq).policy.version)
            # Where versions take turns by the clock, whose turn that was cannot be told.
            trusted &= seq is not None or route.trial is None or route.trial.split != "blocks"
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
        self._service.take_kpis([kpi], trusted=trusted)

    def _watch(self, uses: list[Use], labels: dict[str, str]) -> None:
        for use in uses:
            label = labels[use.name]
            for kind, pct in (("min", use.least), ("max", use.most), ("observed", use.observed)):
                if pct >= 0:
                    self._ratios[label, kind].add(pct)
            self._ignored[label] += use.ignored

    def _label(self, name: str, place: int, trusted: bool) -> str:
        """Only a caller with the token names slices. Any other's go by their place in its list."""
        if not trusted:
            return f"slice{place + 1}" if place < UNTRUSTED_LABELS else "other"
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
