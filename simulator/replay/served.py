"""A policy in a replay, with the rule in its place for a report out of range or an infeasible action."""

from xapp.policy.envelope import INFEASIBLE, untrained
from xapp.policy.policy import Policy
from xapp.problems.arrays import Floats
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import Grid
from xapp.problems.cell.batch import Reports


class Served:
    """Decides for one cell. `notes` gives the first reason that the rule had to."""

    def __init__(self, policy: Policy, grid: Grid) -> None:
        self._policy = policy
        self.notes: list[str] = []
        if grid.slices == 1:
            self.notes.append("there is one slice, so nothing to share. Split its UEs with --slice NAME=UE,UE.")
        elif objection := policy.objection(grid.scenario, (grid.slices,)):
            self.notes.append(f"the rule decided in the policy's place: {objection}")
        self._trained = None if self.notes else policy.bounds((grid.slices,))

    def __call__(self, reports: Reports) -> Floats:
        if self._trained is None:
            return PROBLEM.rule(reports)
        codec = self._policy.codec
        states = codec.encode(reports)
        decisions: Floats = codec.decode(self._policy.act(states), reports)
        refused, breaches = ~PROBLEM.feasible(decisions, reports), self._trained.breaches(states)
        refused[list(breaches)] = True
        if refused.any():
            decisions[refused] = PROBLEM.rule(Reports(reports.grid, reports.table[refused]))
            reasons = (untrained(what, span) for _, what, span in breaches.values())
            reason = next(reasons, INFEASIBLE)
            self.notes = self.notes or [f"the rule decided some reports in the policy's place: {reason}"]
        return decisions
