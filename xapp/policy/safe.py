"""The one way to decide: run a policy, check its decisions, and fall back on the problem's rule."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from xapp.policy.policy import Policy
from xapp.policy.training_ranges import Violation, untrained
from xapp.problems.arrays import Bools, Floats
from xapp.problems.base import ScenarioConfig, Size
from xapp.problems.targets import NO_TARGETS, Targets

INFEASIBLE = "the model's output is not a feasible decision"


class SafePolicy:
    """A policy for reports of one scenario and size, all of whose decisions are feasible.

    With `in_range_only` off, the actor also decides reports outside its training ranges, to be scored there.
    """

    def __init__(self, policy: Policy, scenario: ScenarioConfig, size: Size, in_range_only: bool = True) -> None:
        self.policy = policy
        self.scenario = scenario
        self.size = size
        self.out_of_range_reason = policy.out_of_range_reason(scenario, size) if in_range_only else None
        """Why the rule decides every report, if it does."""
        self.bounds = policy.bounds(size) if in_range_only and not self.out_of_range_reason else None

    def decide(
        self,
        reports: Any,
        targets: Targets = NO_TARGETS,
        states: Floats | None = None,
        violations: Mapping[int, Violation] | None = None,
    ) -> tuple[Any, dict[int, str]]:
        """Return a batch of decisions, and by row the reason for each one that the rule made.

        A caller that already has the actor's `states`, or their `violations` of `bounds`, may pass them.
        """
        problem, codec = self.policy.problem, self.policy.codec
        has_targets = targets is not NO_TARGETS and bool(targets)
        if has_targets and (amended := problem.with_targets(reports, targets)) is not reports:
            reports, states, violations = amended, None, None
        if self.out_of_range_reason:
            decisions = problem.rule(reports)
            rows = len(decisions[0] if isinstance(decisions, tuple) else decisions)
            reasons = dict.fromkeys(range(rows), self.out_of_range_reason)
        else:
            if states is None:
                states = codec.encode(reports)
            if violations is None:
                violations = self.bounds.violations(states) if self.bounds else {}
            actions, reasons = self._act(states)
            decisions = codec.decode(actions, reports)
            if not all(feasible := problem.feasible(decisions, reports).tolist()):
                reasons = {row: INFEASIBLE for row, valid in enumerate(feasible) if not valid} | reasons
            for row, violation in violations.items():
                reasons[row] = untrained(violation.what, violation.span)
            if self.bounds and (unmeasured := problem.unmeasured(reports)):
                reasons |= unmeasured
            if reasons:
                decisions = replace_rows(decisions, problem.rule(reports), list(reasons))
        return problem.apply_targets(decisions, reports, targets) if has_targets else decisions, reasons

    def _act(self, states: Floats) -> tuple[Floats, dict[int, str]]:
        """Return the actions, and the reason for each row on which the model failed. That row's actions are NaN."""
        try:
            actions = self.policy.act(states)
            if actions.shape == (len(states), *self._action_shape):
                return actions, {}
            error = f"its actions have shape {actions.shape}"
        except Exception as raised:  # onnxruntime's errors share no narrower base.
            error = str(raised).partition("\n")[0]
        if len(states) == 1:
            return np.full((1, *self._action_shape), np.nan, np.float32), {0: f"the model failed: {error}"[:200]}
        # One node's report must not cost the others their decisions.
        alone = [self._act(state[None]) for state in states]
        reasons = {row: failed[0] for row, (_, failed) in enumerate(alone) if failed}
        return np.concatenate([actions for actions, _ in alone]), reasons

    @cached_property
    def _action_shape(self) -> tuple[int, ...]:
        return self.policy.codec.action_shape(self.size)


def rows_of(decisions: Any, rows: slice) -> Any:
    """Return some rows of a batch of decisions."""
    return type(decisions)(*(each[rows] for each in decisions)) if isinstance(decisions, tuple) else decisions[rows]


def replace_rows(decisions: Any, others: Any, rows: list[int] | Bools) -> Any:
    """Return a copy of a batch of decisions, with these rows taken from `others`. A part that is no array stays."""
    if isinstance(decisions, tuple):
        pairs = zip(decisions, others, strict=True)
        return type(decisions)(*(replace_rows(a, b, rows) if isinstance(a, np.ndarray) else a for a, b in pairs))
    merged = decisions.astype(np.result_type(decisions, others))
    merged[rows] = others[rows]
    return merged
