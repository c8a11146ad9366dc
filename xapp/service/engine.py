"""The one path from requests to answers, shared by every transport."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from time import perf_counter, thread_time
from typing import Any

import msgspec

from xapp.errors import BadInput, NotFound, TooLarge, Unavailable, XappError
from xapp.parsing import Reader, quoted, suggest, whole_numbers
from xapp.policy.limits import BATCH
from xapp.problems.base import LARGE_REPORT_BYTES
from xapp.problems.targets import NO_TARGETS, Targets
from xapp.service.batches import BatchResult, Origin, SkimmedRequest, read_request, skim_request
from xapp.service.loaded_policy import BatchRunner, InvalidStates, WrongLength
from xapp.service.pacing import TIME_BUDGET_S, Pacer
from xapp.service.routing import Rollout
from xapp.wire import DEFAULT_POLICY, MAX_REQUEST_BYTES, Answer, Refusal, Request, Result, details_of

MAX_BATCH = BATCH
"""The most requests that are decided at once. More gain nothing, and would hold up whoever comes next."""

log = logging.getLogger(__name__)

type Body = bytes | msgspec.Raw | Request
"""Bytes for the origin to read, or a request that a transport has already parsed."""


class RequestBatch(msgspec.Struct, gc=False):
    """Requests that run together. `indices` says where each one's result belongs."""

    runner: BatchRunner
    origin: Origin
    indices: list[int]
    requests: list[Request]
    inputs: list[Any]

    def only(self, rows: Sequence[int]) -> RequestBatch:
        """Return the batch of these rows."""
        columns: tuple[list[Any], ...] = (self.indices, self.requests, self.inputs)
        return RequestBatch(self.runner, self.origin, *([column[row] for row in rows] for column in columns))


class Engine:
    """Picks each request's version, decides requests in batches, and hands every batch to `on_decided`."""

    def __init__(self, on_decided: Callable[[BatchResult], None]) -> None:
        self.rollouts: Mapping[str, Rollout] = {}
        self.targets: Targets = NO_TARGETS
        """Like the rollouts, replaced whole and never changed."""
        self.pacer = Pacer()
        """Whoever has bodies left after `decide_some` waits here before the next call."""
        self.why_unavailable: Callable[[str], str | None] = lambda _: None
        """Returns why a stored policy is not in force, if there is such a policy."""
        self._on_decided = on_decided
        self._clear_lengths: tuple[object, set[int]] = (None, set())
        """The rollouts in force when these lengths of state were found to need no policy's name."""

    def decide(self, body: Body, origin: Origin, send: Callable[[Result], None] | None = None) -> Result:
        """Return the result for one body. `send` gets it ahead of the listeners, and nothing else may raise."""
        results: list[Any] = [None]
        try:
            request, runner, given = self._read(body, origin)
        except XappError as error:
            results[0], decided = refusal(body, error), None
        else:
            decided = self._answer(RequestBatch(runner, origin, [0], [request], [given]), results)
        result: Result = results[0]
        if send:
            send(result)
        self._tell(decided)
        return result

    def decide_some(self, bodies: Sequence[Body], origins: Iterable[Origin]) -> list[Result]:
        """Return results, in order, for as many of the first bodies as fit in TIME_BUDGET_S: at least one, and at most
        MAX_BATCH. It never raises."""
        if len(bodies) == 1:
            return [self.decide(bodies[0], next(iter(origins)))]
        results: list[Any] = [None] * min(len(bodies), MAX_BATCH)
        batches: dict[tuple[BatchRunner, Origin], RequestBatch] = {}
        batch = None
        # Reading uses up the budget by the clock, and the deciding that is still to come by its estimate.
        deadline_s = perf_counter() + TIME_BUDGET_S
        for index, body, origin in zip(range(MAX_BATCH), bodies, origins, strict=False):
            try:
                request, runner, given = self._read(body, origin)
            except XappError as error:
                results[index] = refusal(body, error)
            else:
                if batch is None or batch.runner is not runner or batch.origin is not origin:
                    batch = batches.get((runner, origin))
                if batch is None:
                    batch = batches[runner, origin] = RequestBatch(runner, origin, [index], [request], [given])
                    deadline_s -= runner.cost.first_s
                else:
                    batch.indices.append(index)
                    batch.requests.append(request)
                    batch.inputs.append(given)
                    deadline_s -= runner.cost.further_s
            if perf_counter() > deadline_s:
                del results[index + 1 :]
                break
        for batch in batches.values():
            started_s = thread_time()  # By the clock, a busy machine would shrink the batches and so add work.
            self._tell(self._answer(batch, results))
            batch.runner.cost.record(len(batch.indices), thread_time() - started_s)
        return results

    def rollout(self, name: str) -> Rollout:
        """Return the versions in force under a policy's name, or raise XappError."""
        if (rollout := self.rollouts.get(name)) is None:
            if reason := self.why_unavailable(name):
                raise Unavailable(reason)
            raise NotFound(f"policy: there is no policy {quoted(name)}. {suggest(name, self.rollouts)}")
        return rollout

    def _read(self, body: Body, origin: Origin) -> tuple[Request, BatchRunner, Any]:
        if type(body) is not bytes and isinstance(body, Request):
            request, body_bytes = body, 0
        elif (body_bytes := len(body)) <= LARGE_REPORT_BYTES:
            request = origin.read(body)
        elif body_bytes <= MAX_REQUEST_BYTES:
            request = (origin.read is read_request and skim_request(body)) or origin.read(body)
        else:
            raise TooLarge(f"a request holds at most {MAX_REQUEST_BYTES} bytes")
        if (name := request.policy) is None:
            name = DEFAULT_POLICY
            if request.state is not None:
                self._require_one_reading(len(request.state))
        try:
            rollout = self.rollouts.get(name) or self.rollout(name)
            loaded = rollout.live if rollout.trial is None else rollout.choose(request.node, request.seq)
            runner, given = loaded.prepare(request.state, request.report, body_bytes)
            return request, runner, given
        except WrongLength as error:
            # A trial must not fail a request that the live version takes.
            if loaded is not rollout.live:
                return request, *rollout.live.prepare(request.state, request.report)
            length = len(request.state or ())
            others = [f' Policy "{n}" takes {length}.' for n, r in self.rollouts.items() if r.live.state_size(length)]
            raise BadInput(f"{error}.{''.join(others[:2])}") from None
        except XappError:
            if isinstance(request, SkimmedRequest):
                return self._read(origin.read(body), origin)
            raise

    def _require_one_reading(self, length: int) -> None:
        """Raise BadInput if the default policy takes a state of this length, and so does one with another layout."""
        if self._clear_lengths[0] is not self.rollouts:
            self._clear_lengths = self.rollouts, set()
        if length in self._clear_lengths[1]:
            return
        layouts = {name: r.live.policy.codec.vector for name, r in self.rollouts.items() if r.live.state_size(length)}
        default = layouts.get(DEFAULT_POLICY)
        if default and (others := [name for name, layout in layouts.items() if layout is not default]):
            raise BadInput(
                f'policy: a state of {length} numbers means one thing to "{DEFAULT_POLICY}" and another to '
                f'"{others[0]}". Name the one that you want, as in "policy": "{others[0]}".'
            )
        self._clear_lengths[1].add(length)

    def _answer(self, batch: RequestBatch, results: list[Any]) -> BatchResult | None:
        """Put a batch's results in their places, and return what the listeners are still to be told."""
        runner, origin, indices, requests, inputs = msgspec.structs.astuple(batch)
        policy, name, targets = runner.policy, runner.name, self.targets
        try:
            reports, decisions, reasons = runner.decide(inputs, targets)
            if origin.on_chosen:
                origin.on_chosen(reports, decisions, reasons)
            messages = policy.problem.write_decisions(decisions, reports)
        except Exception as error:
            self._answer_apart(batch, results, error)
            return None
        version = policy.version
        for row, message in enumerate(messages):
            request = requests[row]
            results[indices[row]] = Answer(
                policy=name, version=version, node=request.node, seq=request.seq, source="policy", decision=message
            )
        for row, reason in reasons.items():
            answer = results[indices[row]]
            answer.source, answer.reason = "fallback", reason
        return BatchResult(runner, origin, targets, requests, inputs, reports, decisions, messages, reasons)

    def _tell(self, decided: BatchResult | None) -> None:
        if decided:
            self._on_decided(decided)
            if decided.origin.on_decided:
                decided.origin.on_decided(decided)

    def _answer_apart(self, batch: RequestBatch, results: list[Any], error: Exception) -> None:
        """Refuse the requests on which a batch failed, and answer the others."""
        rows = range(len(batch.indices))
        if isinstance(error, InvalidStates):
            for row, fault in error.faults.items():
                results[batch.indices[row]] = refusal(batch.requests[row], fault)
            if valid := [row for row in rows if row not in error.faults]:
                self._tell(self._answer(batch.only(valid), results))
        elif len(rows) > 1:
            for row in rows:
                self._tell(self._answer(batch.only([row]), results))
        else:
            [request] = batch.requests
            log.exception("no decision", extra={"policy": batch.runner.name, "node": request.node, "seq": request.seq})
            failure = XappError("the xApp failed on this report; its log has the cause")
            results[batch.indices[0]] = refusal(request, failure)


class _Sender(msgspec.Struct):
    node: Any = None
    seq: Any = None


_read_sender = Reader(_Sender)


def refusal(body: Body, error: XappError) -> Refusal:
    """Return an error addressed to whichever node and seq can be made out in the body."""
    if isinstance(body, Request):
        return Refusal(node=body.node, seq=body.seq, error=details_of(error))
    try:
        sender = _read_sender(body) if len(body) <= MAX_REQUEST_BYTES else _Sender()
    except XappError:
        sender = _Sender()
    node = sender.node if isinstance(sender.node, str) else None
    seq = whole_numbers(sender.seq) if type(sender.seq) is float else sender.seq
    return Refusal(node=node, seq=seq if type(seq) is int else None, error=details_of(error))
