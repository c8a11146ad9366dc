"""One version of a policy at work: it reads requests, runs them in batches, and checks every decision."""

import math
import struct
from collections.abc import Sequence
from functools import cache
from time import thread_time
from typing import Any

import msgspec
import numpy as np

from xapp.errors import BadInput
from xapp.parsing import Reader
from xapp.policy.policy import Policy
from xapp.policy.safe import INFEASIBLE
from xapp.policy.training_ranges import Bounds, untrained
from xapp.problems.base import AnyProblem, ScenarioConfig, Size, WireModel
from xapp.problems.targets import Targets
from xapp.service.cost import Cost
from xapp.wire import Request

MAX_PLANS = 512


class Received(Request, gc=False):
    """A request whose report is still JSON, since its type depends on the policy."""

    report: msgspec.Raw = msgspec.Raw()


class Decided(msgspec.Struct, gc=False):
    """One decision for each input. A row has a reason where the rule decided it, and a fault where nothing could."""

    decisions: list[WireModel]
    reasons: dict[int, str]
    faults: dict[int, BadInput]


class Plan:
    """How one policy decides for reports of one scenario and size. Inputs with one plan run as one batch."""

    def __init__(self, name: str, policy: Policy, scenario: ScenarioConfig, size: Size) -> None:
        self.name = name
        self.policy = policy
        self.scenario = scenario
        self.size = size
        self.cost = Cost(size)
        self._objection = policy.out_of_range_reason(scenario, size)
        self._trained = None if self._objection else policy.bounds(size)

    def reports(self, inputs: Sequence[Any]) -> Any:
        return self.policy.problem.stack(inputs)

    def decide(self, inputs: Sequence[Any], targets: Targets | None = None) -> Decided:
        reports = self.reports(inputs)
        if self._trained is None:
            return Decided(
                self._by_rule(reports, targets), dict.fromkeys(range(len(inputs)), self._objection or ""), {}
            )
        states = self.policy.codec.encode(reports)
        return self._run(inputs, reports, states, self._trained.violations(states), targets)

    def _run(
        self, inputs: Sequence[Any], reports: Any, states: Any, violations: dict[int, Any], targets: Targets | None
    ) -> Decided:
        policy = self.policy
        problem = policy.problem
        reasons: dict[int, str] = {}
        try:
            batch = policy.codec.decode(policy.act(states), reports)
            feasible = problem.feasible(batch, reports).tolist()
            if targets:
                batch = problem.apply_targets(batch, reports, targets)
            decisions = list(problem.write_decisions(batch, reports))
        except Exception as error:  # onnxruntime's errors share no narrower base, and the node needs an answer.
            if len(inputs) > 1:  # One node's report must not cost the others their decisions.
                alone = [self.decide([one], targets) for one in inputs]
                reasons = {row: one.reasons[0] for row, one in enumerate(alone) if one.reasons}
                return Decided([one.decisions[0] for one in alone], reasons, {})
            reason = f"the model failed: {error}".partition("\n")[0][:200]
            return Decided(self._by_rule(reports, targets), {0: reason}, {})
        if not all(feasible):
            reasons = {row: INFEASIBLE for row, ok in enumerate(feasible) if not ok}
        for row, (_, what, span) in violations.items():
            reasons[row] = untrained(what, span)
        if reasons:
            for row, decision in zip(
                reasons, self._by_rule(self.reports([inputs[r] for r in reasons]), targets), strict=True
            ):
                decisions[row] = decision
        return Decided(decisions, reasons, {})

    def _by_rule(self, reports: Any, targets: Targets | None) -> list[WireModel]:
        problem = self.policy.problem
        batch = problem.rule(reports)
        return list(
            problem.write_decisions(problem.apply_targets(batch, reports, targets) if targets else batch, reports)
        )


class StatePlan(Plan):
    """The same for state vectors of one length."""

    def __init__(self, name: str, policy: Policy, size: Size, length: int) -> None:
        super().__init__(name, policy, policy.scenario, size)
        assert policy.codec.vector
        assert self._trained
        self._bounds = self._trained
        self._vector = policy.codec.vector
        self._valid = Bounds(self._vector.state_layout(size), {})
        self._pack = struct.Struct(f"{length}f").pack
        self._length = length

    def reports(self, inputs: Sequence[Any]) -> Any:
        return self._vector.read(self._table(inputs), self.scenario, self.size)

    def decide(self, inputs: Sequence[Any], targets: Targets | None = None) -> Decided:
        vectors = self._table(inputs)
        own_layout = self._vector is self.policy.codec
        violations = self._bounds.violations(vectors) if own_layout else {}
        # What lies within the trained ranges is valid, so the usual state needs one test.
        if (violations or not own_layout) and (invalid := self._valid.violations(vectors)):
            return self._refuse(inputs, invalid, targets)
        reports = self._vector.read(vectors, self.scenario, self.size)
        if own_layout:
            return self._run(inputs, reports, vectors, violations, targets)
        states = self.policy.codec.encode(reports)
        return self._run(inputs, reports, states, self._bounds.violations(states), targets)

    def _table(self, inputs: Sequence[list[float]]) -> Any:
        # Three times as fast as np.array on lists.
        pack = self._pack
        return np.ndarray((len(inputs), self._length), np.float32, b"".join([pack(*state) for state in inputs]))

    def _refuse(self, inputs: Sequence[Any], invalid: dict[int, Any], targets: Targets | None) -> Decided:
        faults = {row: BadInput(f"state[{at}]: {what}, expected {span}") for row, (at, what, span) in invalid.items()}
        rows = [row for row in range(len(inputs)) if row not in faults]
        decisions = [WireModel()] * len(inputs)
        if not rows:
            return Decided(decisions, {}, faults)
        rest = self.decide([inputs[row] for row in rows], targets)
        for row, decision in zip(rows, rest.decisions, strict=True):
            decisions[row] = decision
        return Decided(decisions, {rows[place]: reason for place, reason in rest.reasons.items()}, faults)


class Decider:
    def __init__(self, name: str, policy: Policy) -> None:
        self.name = name
        self.policy = policy
        self._read_report = _report_reader(policy.problem)
        self._plans: dict[Any, Plan] = {}
        self.example = Request(name, "node-1", 1, report=policy.problem.example(policy.scenario.brief()))
        self.cost_s = math.inf
        """The least time in which the example was decided."""

    def plan(self, request: Received) -> tuple[Plan, Any]:
        """The plan for a request, and its input: the state, or the report once read. Raises XappError."""
        if (state := request.state) is None:
            report = self._read_report(request.report)
            return self.plan_report(report), report
        return self._plans.get(len(state)) or self._keep(len(state), self._state_plan(len(state))), state

    def plan_report(self, report: Any) -> Plan:
        key = (report.scenario, self.policy.problem.size(report))
        return self._plans.get(key) or self._keep(key, Plan(self.name, self.policy, *key))

    def state_size(self, length: int) -> Size | None:
        """The size of a state of this length, if the policy takes it."""
        vector = self.policy.codec.vector
        size = vector.size_of(length, self.policy.scenario) if vector else None
        return size if size and not self.policy.size_out_of_range_reason(size) else None

    def warm(self) -> None:
        """Run the example, which also pays for onnxruntime's and NumPy's first-use work."""
        report = self.example.report
        for count in (2, 1, 1, 1, 1):
            started_s = thread_time()
            self.plan_report(report).decide([report] * count)
            self.cost_s = min(self.cost_s, thread_time() - started_s)

    def _state_plan(self, length: int) -> Plan:
        policy = self.policy
        if (vector := policy.codec.vector) is None:
            raise WrongLength(f'state: policy "{self.name}" takes only a report')
        if size := self.state_size(length):
            return StatePlan(self.name, policy, size, length)
        ranges = {name: policy.metadata.ranges[name] for name in policy.problem.size_names}
        takes = str(len(vector.state_layout(policy.size)))
        if spans := [f"{name} from {low:g} to {high:g}" for name, (low, high) in ranges.items() if low != high]:
            takes = f"{vector.length_rule} for {' and '.join(spans)} ({takes} by default)"
        raise WrongLength(f'state has {length} numbers, but policy "{self.name}" takes {takes}')

    def _keep(self, key: Any, plan: Plan) -> Plan:
        if len(self._plans) >= MAX_PLANS:
            del self._plans[next(iter(self._plans))]
        self._plans[key] = plan
        return plan


class WrongLength(BadInput):
    """A state that this version does not take, though another might."""


@cache
def _report_reader(problem: AnyProblem) -> Reader[Any]:
    return Reader(problem.report_type, "report")
