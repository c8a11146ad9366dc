"""A policy in a replay, which decides as it would in the service."""

from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.problems.arrays import Floats
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import CellParams
from xapp.problems.cell.batch import Reports


class Served:
    """Decides for one cell. `notes` gives the first reason that the rule had to."""

    def __init__(self, policy: Policy, params: CellParams) -> None:
        self._policy = SafePolicy(policy, params.scenario, (params.slices,)) if params.slices > 1 else None
        self.notes: list[str] = []
        if self._policy is None:
            self.notes.append("there is one slice, so nothing to share. Split its UEs with --slice NAME=UE,UE.")
        elif reason := self._policy.out_of_range_reason:
            self.notes.append(f"the rule decided in the policy's place: {reason}")

    def __call__(self, reports: Reports) -> Floats:
        decisions: Floats
        decisions, reasons = self._policy.decide(reports) if self._policy else (PROBLEM.rule(reports), {})
        if reasons and not self.notes:
            self.notes.append(f"the rule decided some reports in the policy's place: {reasons[min(reasons)]}")
        return decisions
