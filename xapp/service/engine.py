"""The one path from request bodies to answers, shared by every transport."""

import logging
from collections.abc import Callable, Mapping, Sequence
from time import perf_counter, thread_time
from typing import Any, NamedTuple

import msgspec

from xapp.errors import BadInput, NotFound, TooLarge, Unavailable, XappError
from xapp.parsing import Reader, quoted, suggest, whole_numbers
from xapp.policy.limits import BATCH
from xapp.problems.targets import NO_TARGETS, Targets
from xapp.service.decider import Decided, Plan, Received, WrongLength
from xapp.service.pacing import TIME_BUDGET_S, Pacer
from xapp.service.routing import Route
from xapp.wire import DEFAULT_POLICY, MAX_REQUEST_BYTES, Answer, Refusal, details_of

MAX_BATCH = BATCH
"""The most bodies that are decided at once. More gain nothing, and would hold up whoever comes next."""

log = logging.getLogger(__name__)
_read_request = Reader(Received)


class Group(NamedTuple):
    """Requests that ran as one batch."""

    plan: Plan
    places: list[int]
    requests: list[Received]
    inputs: list[Any]


class Engine:
    def __init__(self, on_decided: Callable[[Group, Decided], None]) -> None:
        self.routes: Mapping[str, Route] = {}
        self.targets: Targets = NO_TARGETS
        """Like the routes, replaced whole and never changed."""
        self.pacer = Pacer()
        """Whoever has bodies left after `decide_some` waits here before the next call."""
        self.why_unavailable: Callable[[str], str | None] = lambda _: None
        """Returns why a stored policy has no route, if there is such a policy."""
        self._on_decided = on_decided
        self._clear_lengths: tuple[object, set[int]] = (None, set())
        """The routes in force when these lengths of state were found to need no policy's name."""

    def decide(self, body: bytes | msgspec.Raw) -> Answer | Refusal:
        """The result for one body. It never raises."""
        try:
            request, plan, given = self._read(body)
        except XappError as error:
            return refusal(body, error)
        results: list[Any] = [None]
        self._answer(Group(plan, [0], [request], [given]), results)
        result: Answer | Refusal = results[0]
        return result

    def decide_some(self, bodies: Sequence[bytes | msgspec.Raw]) -> list[Answer | Refusal]:
        """Results, in order, for as many of the first bodies as fit in TIME_BUDGET_S: at least one, and at most
        MAX_BATCH. It never raises."""
        if len(bodies) == 1:
            return [self.decide(bodies[0])]
        results: list[Any] = [None] * min(len(bodies), MAX_BATCH)
        groups: dict[Plan, Group] = {}
        # Reading uses up the budget by the clock, and the deciding that is still to come by its estimate.
        deadline_s = perf_counter() + TIME_BUDGET_S
        for place, body in enumerate(bodies[:MAX_BATCH]):
            try:
                request, plan, given = self._read(body)
            except XappError as error:
                results[place] = refusal(body, error)
            else:
                if (group := groups.get(plan)) is None:
                    groups[plan] = Group(plan, [place], [request], [given])
                    deadline_s -= plan.cost.first_s
                else:
                    group.places.append(place)
                    group.requests.append(request)
                    group.inputs.append(given)
                    deadline_s -= plan.cost.further_s
            if perf_counter() > deadline_s:
                del results[place + 1 :]
                break
        for plan, group in groups.items():
            started_s = thread_time()  # By the clock, a busy machine would shrink the batches and so add work.
            self._answer(group, results)
            plan.cost.record(len(group.places), thread_time() - started_s)
        return results

    def route(self, name: str) -> Route:
        if (route := self.routes.get(name)) is None:
            if reason := self.why_unavailable(name):
                raise Unavailable(reason)
            raise NotFound(f"policy: there is no policy {quoted(name)}. {suggest(name, self.routes)}")
        return route

    def _read(self, body: bytes | msgspec.Raw) -> tuple[Received, Plan, Any]:
        if len(body) > MAX_REQUEST_BYTES:
            raise TooLarge(f"a request holds at most {MAX_REQUEST_BYTES} bytes")
        request = _read_request(body)
        has_report = len(request.report) > 4 or bytes(request.report) not in (b"", b"null")
        if has_report is (request.state is not None):
            raise BadInput(f'give either "state" or "report", but the body has {"both" if has_report else "neither"}')
        if (name := request.policy) is None:
            name = DEFAULT_POLICY
            if request.state is not None:
                self._require_one_reading(len(request.state))
        route = self.routes.get(name) or self.route(name)
        decider = route.live if route.trial is None else route.choose(request.node, request.seq)
        try:
            return request, *decider.plan(request)
        except WrongLength as error:
            # A trial must not fail a request that the live version takes.
            if decider is not route.live:
                return request, *route.live.plan(request)
            length = len(request.state or ())
            others = [f' Policy "{n}" takes {length}.' for n, r in self.routes.items() if r.live.state_size(length)]
            raise BadInput(f"{error}.{''.join(others[:2])}") from None

    def _require_one_reading(self, length: int) -> None:
        """Raise BadInput if the default policy takes a state of this length, and so does one with another layout."""
        if self._clear_lengths[0] is not self.routes:
            self._clear_lengths = self.routes, set()
        if length in self._clear_lengths[1]:
            return
        layouts = {name: r.live.policy.codec.vector for name, r in self.routes.items() if r.live.state_size(length)}
        default = layouts.get(DEFAULT_POLICY)
        if default and (others := [name for name, layout in layouts.items() if layout is not default]):
            raise BadInput(
                f'policy: a state of {length} numbers means one thing to "{DEFAULT_POLICY}" and another to '
                f'"{others[0]}". Name the one that you want, as in "policy": "{others[0]}".'
            )
        self._clear_lengths[1].add(length)

    def _answer(self, group: Group, results: list[Any]) -> None:
        plan, places, requests, inputs = group
        try:
            decided = plan.decide(inputs, self.targets)
        except Exception:
            # A fault of ours. Alone, each of the others may still be answered.
            if len(places) > 1:
                for place, request, given in zip(places, requests, inputs, strict=True):
                    self._answer(Group(plan, [place], [request], [given]), results)
                return
            log.exception("no decision", extra={"policy": plan.name, "node": requests[0].node, "seq": requests[0].seq})
            failure = details_of(XappError("the xApp failed on this report; its log has the cause"))
            results[places[0]] = Refusal(node=requests[0].node, seq=requests[0].seq, error=failure)
            return
        name, version = plan.name, plan.policy.version
        for place, request, decision in zip(places, requests, decided.decisions, strict=False):
            results[place] = Answer(
                policy=name, version=version, node=request.node, seq=request.seq, source="policy", decision=decision
            )
        for row, reason in decided.reasons.items():
            answer = results[places[row]]
            answer.source, answer.reason = "fallback", reason
        for row, fault in decided.faults.items():
            results[places[row]] = Refusal(node=requests[row].node, seq=requests[row].seq, error=details_of(fault))
        self._on_decided(group, decided)


class _Sender(msgspec.Struct):
    node: Any = None
    seq: Any = None


_read_sender = Reader(_Sender)


def refusal(body: bytes | msgspec.Raw, error: XappError) -> Refusal:
    """An error addressed to whichever node and seq can be made out in the body."""
    try:
        sender = _read_sender(body) if len(body) <= MAX_REQUEST_BYTES else _Sender()
    except XappError:
        sender = _Sender()
    node = sender.node if isinstance(sender.node, str) else None
    seq = whole_numbers(sender.seq) if type(sender.seq) is float else sender.seq
    return Refusal(node=node, seq=seq if type(seq) is int else None, error=details_of(error))
