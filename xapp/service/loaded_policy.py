"""One loaded version of a policy, and the runners that decide its requests in batches."""

import math
import struct
from collections.abc import Sequence
from functools import cache
from time import thread_time
from typing import Any

import msgspec
import numpy as np

from xapp.errors import BadInput
from xapp.parsing import DECODE_ERRORS, ReportReader
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.policy.training_ranges import Bounds
from xapp.problems.arrays import Floats
from xapp.problems.base import LARGE_REPORT_BYTES, AnyProblem, ScenarioConfig, Size
from xapp.problems.targets import NO_TARGETS, Targets
from xapp.service.cost import Cost
from xapp.wire import Request

MAX_RUNNERS = 512


class WrongLength(BadInput):
    """A state that this version does not take, though another might."""


class InvalidStates(BadInput):
    """Some states of a batch mean nothing. `faults` has the error for each of their rows."""

    def __init__(self, faults: dict[int, BadInput]) -> None:
        super().__init__(str(next(iter(faults.values()))))
        self.faults = faults


class BatchRunner:
    """Decides reports of one scenario and size. Requests that share a runner form one batch."""

    def __init__(self, name: str, policy: Policy, scenario: ScenarioConfig, size: Size) -> None:
        self.name = name
        self.policy = policy
        self.size = size
        self.cost = Cost(size)
        self._safe = SafePolicy(policy, scenario, size)

    def stack(self, inputs: Sequence[Any]) -> Any:
        """Return the inputs as a batch of reports."""
        return self.policy.problem.stack(inputs)

    def decide(self, inputs: Sequence[Any], targets: Targets = NO_TARGETS) -> tuple[Any, Any, dict[int, str]]:
        """Return the batches of reports and of decisions, and by row the reason for each fallback."""
        reports = self.policy.problem.stack(inputs)
        if targets is not NO_TARGETS:  # The answer's own figures are then against the targets too.
            reports = self.policy.problem.with_targets(reports, targets)
        decisions, reasons = self._safe.decide(reports, targets)
        return reports, decisions, reasons


class StateRunner(BatchRunner):
    """Decides state vectors of one length. `decide` raises InvalidStates."""

    def __init__(self, name: str, policy: Policy, size: Size, length: int) -> None:
        super().__init__(name, policy, policy.scenario, size)
        assert policy.codec.vector
        self._vector = policy.codec.vector
        self._trained = self._safe.bounds if self._vector is policy.codec else None
        """The training ranges, where a caller's state is the actor's own."""
        self._valid = Bounds(self._vector.state_layout(size), {})
        self._pack = struct.Struct(f"{length}f").pack
        self._length = length

    def stack(self, inputs: Sequence[Any]) -> Any:
        return self._vector.read(self._array(inputs), self.policy.scenario, self.size)

    def decide(self, inputs: Sequence[Any], targets: Targets = NO_TARGETS) -> tuple[Any, Any, dict[int, str]]:
        vectors = self._array(inputs)
        violations = self._trained.violations(vectors) if self._trained else None
        # What lies within the training ranges is valid, so the usual state needs one test.
        if violations != {} and (invalid := self._valid.violations(vectors)):
            raise InvalidStates(
                {row: BadInput(f"state[{at}]: {what}, expected {span}") for row, (at, what, span) in invalid.items()}
            )
        reports = self._vector.read(vectors, self.policy.scenario, self.size)
        return reports, *self._safe.decide(reports, targets, vectors if self._trained else None, violations)

    def _array(self, inputs: Sequence[list[float]]) -> Floats:
        # Three times as fast as np.array on lists.
        pack = self._pack
        return np.ndarray((len(inputs), self._length), np.float32, b"".join([pack(*state) for state in inputs]))


class LoadedPolicy:
    """A version of a policy under its name, with a runner for each scenario and size that it has met."""

    def __init__(self, name: str, policy: Policy) -> None:
        self.name = name
        self.policy = policy
        self._read_report = _report_reader(policy.problem)
        self._runners: dict[Any, BatchRunner] = {}
        self.example = Request(name, "node-1", 1, report=policy.problem.example(policy.scenario.brief()))
        self.cost_s = math.inf
        """The least time in which the example was decided."""

    def prepare(self, state: list[float] | None, report: Any, body_bytes: int = 0) -> tuple[BatchRunner, Any]:
        """Return the runner for a state, or else a report, and that runner's input. Raises XappError.

        The report is either JSON or already of the problem's `report_type`. A size need not count all that takes time,
        such as a cell's UEs, so from 4 KiB on each doubling of `body_bytes` has a runner, and so a cost, of its own.
        """
        if state is not None:
            return self._runners.get(len(state)) or self._keep(len(state), self._state_runner(len(state))), state
        problem = self.policy.problem
        if type(report) is msgspec.Raw:
            try:
                large = body_bytes > LARGE_REPORT_BYTES and problem.read_large_report(report)
                report = large or self._read_report.decode(report)
            except DECODE_ERRORS:
                report = self._read_report(report)
        elif not isinstance(report, problem.report_type):
            raise BadInput(f'policy: "{self.name}" decides problem "{problem.name}", which takes another report')
        key = (report.scenario, problem.size(report), body_bytes >= 4096 and body_bytes.bit_length())
        return self._runners.get(key) or self._keep(key, BatchRunner(self.name, self.policy, *key[:2])), report

    def state_size(self, length: int) -> Size | None:
        """Return the size that a state of this length describes, if the policy takes it."""
        vector = self.policy.codec.vector
        size = vector.size_of(length, self.policy.scenario) if vector else None
        return size if size and not self.policy.size_out_of_range_reason(size) else None

    def warm(self) -> None:
        """Decide the example, which also pays for onnxruntime's and NumPy's first-use work."""
        runner, report = self.prepare(None, self.example.report)
        for count in (2, 1, 1, 1, 1):
            started_s = thread_time()
            reports, decisions, _ = runner.decide([report] * count)
            self.policy.problem.write_decisions(decisions, reports)
            self.cost_s = min(self.cost_s, thread_time() - started_s)

    def _state_runner(self, length: int) -> BatchRunner:
        policy = self.policy
        if (vector := policy.codec.vector) is None:
            raise WrongLength(f'state: policy "{self.name}" takes only a report')
        if size := self.state_size(length):
            return StateRunner(self.name, policy, size, length)
        ranges = {name: policy.metadata.ranges[name] for name in policy.problem.size_names}
        takes = str(len(vector.state_layout(policy.size)))
        if spans := [f"{name} from {low:g} to {high:g}" for name, (low, high) in ranges.items() if low != high]:
            takes = f"{vector.length_rule} for {' and '.join(spans)} ({takes} by default)"
        raise WrongLength(f'state has {length} numbers, but policy "{self.name}" takes {takes}')

    def _keep(self, key: Any, runner: BatchRunner) -> BatchRunner:
        if len(self._runners) >= MAX_RUNNERS:
            del self._runners[next(iter(self._runners))]
        self._runners[key] = runner
        return runner


@cache
def _report_reader(problem: AnyProblem) -> ReportReader[Any]:
    return ReportReader(problem.report_type, "report")
