"""KPM indications through the engine: the version in force decides, and the metrics and the guard hear the results."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec
from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from xapp.errors import BadInput
from xapp.oran.indication import KINDS
from xapp.oran.messages import Achieved, KpmAnswer, KpmRequest, Previous
from xapp.oran.steering import Steering
from xapp.parsing import Reader, quoted
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.messages import CellDecision
from xapp.service.decider import Decider, Received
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
        decision, reason = (None, steering.notes[0]) if steering.blind else self._decide(decider, steering)
        quotas = steering.quotas(decision, service.engine.targets)
        if service.engine.targets:
            service.findings.note(quotas.outcomes)

        achieved = steering.achieved()
        for kind, left_out in steering.omissions.by_kind.items():
            self._left_out[kind] += left_out.count
        if achieved and _follows_a_quota(request):
            labels = {name: self._label(name, place, trusted) for place, name in enumerate(steering.names)}
            self._credit(route, request, achieved, labels, trusted)
            self._watch(steering, labels)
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

    def _decide(self, decider: Decider, steering: Steering) -> tuple[CellDecision, str | None]:
        request, report = steering.request, steering.report
        plan = decider.plan_report(report)
        decided = plan.decide([report])
        # As if it had come to /decide, which is how a shadow reads it.
        received = Received(request.policy, request.node, request.seq, report=msgspec.Raw(msgspec.json.encode(report)))
        self._service.afterwork.note(Group(plan, [0], [received], [report]), decided)
        [decision] = decided.decisions
        assert isinstance(decision, CellDecision)
        return decision, decided.reasons.get(0)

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

    def _watch(self, steering: Steering, labels: dict[str, str]) -> None:
        for use in steering.uses():
            label = labels[use.name]
            for kind, pct in (("min", use.least), ("max", use.most), ("observed", use.observed)):
                if pct >= 0:
                    self._ratios[label, kind].add(pct)
            self._ignored[label] += use.ignored
            if use.ignored:
                steering.notes.append(
                    f"slice {use.name} used {use.observed:.0f}% of the PRBs, "
                    "which the ratios in force rule out: the gNB may have ignored the control"
                )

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
