"""Findings from `/decide` and the streams, drawn after the replies have gone."""

import random
import time
from collections.abc import Sequence

from xapp.problems.targets import Targets
from xapp.service.a1.findings import Findings
from xapp.service.decider import Decided, Plan, StatePlan
from xapp.service.engine import Engine, Group

MAX_ROWS = 8
BITE_S = 200e-6


class Sampler:
    def __init__(self, engine: Engine, findings: Findings) -> None:
        self._engine = engine
        self._findings = findings
        self._without_slices: set[str] = set()

    def decided(self, recent: Sequence[tuple[Group, Decided]]) -> None:
        if not (targets := self._engine.targets):
            return
        by_plan: dict[Plan, list[tuple[Group, Decided]]] = {}
        for group, decided in recent:
            if group.plan.policy.problem.name not in self._without_slices:
                by_plan.setdefault(group.plan, []).append((group, decided))
        end_s = time.perf_counter() + BITE_S
        # At random, since cells that report in a fixed order would otherwise hide behind each other.
        for plan in random.sample(list(by_plan), len(by_plan)):
            self._look_at(plan, by_plan[plan], targets)
            if time.perf_counter() > end_s:
                return

    def _look_at(self, plan: Plan, groups: Sequence[tuple[Group, Decided]], targets: Targets) -> None:
        rows = [
            (group.inputs[row], decided.decisions[row])
            for group, decided in _some(groups, MAX_ROWS)
            for row in _some(range(len(group.inputs)), max(MAX_ROWS // len(groups), 1))
            if row not in decided.faults
        ]
        if not rows:
            return
        inputs, served = zip(*rows, strict=True)
        problem, reports = plan.policy.problem, plan.reports(inputs)
        # Honoured again, as a target may be newer than the decision.
        decisions = problem.apply_targets(problem.read_decisions(served, reports), reports, targets)
        if (outcomes := problem.outcomes(decisions, reports, targets)) is None:
            self._without_slices.add(problem.name)
        elif isinstance(plan, StatePlan):
            # A state has no throughputs, so nothing shows whether one is held.
            self._findings.note((target, "unsupported") for target, _ in outcomes)
        else:
            self._findings.note(outcomes)


def _some[T](items: Sequence[T], most: int) -> list[T]:
    return random.sample(items, min(len(items), most))
