"""A shadow sees live reports after their replies have gone."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from prometheus_client.core import CounterMetricFamily, Metric, SummaryMetricFamily
from prometheus_client.registry import Collector

from xapp.errors import XappError
from xapp.problems.targets import Targets
from xapp.service.afterwork import PAUSE_S
from xapp.service.decider import Decided, Decider, Plan
from xapp.service.engine import Engine, Group

MAX_ROWS = 8
"""For each policy, each time that afterwork runs: 160 reports a second."""


class ShadowTally(msgspec.Struct):
    version: str
    reports: int = 0
    failures: int = 0
    """Reports that the shadow would have refused or left to the rule."""
    last_failure: str | None = None
    mean_difference: float = 0.0
    """The share of the resources that it would give out differently, where it decides."""
    max_difference: float = 0.0

    def fail(self, count: int, reason: str) -> None:
        self.reports += count
        self.failures += count
        self.last_failure = reason

    def differ(self, share: float) -> None:
        self.reports += 1
        self.mean_difference += (share - self.mean_difference) / (self.reports - self.failures)
        self.max_difference = max(self.max_difference, share)


class Shadows(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tallies: dict[str, ShadowTally] = {}

    def tally(self, name: str) -> ShadowTally | None:
        """This replica's findings on the policy's shadow, if it has one."""
        route = self._engine.routes.get(name)
        if route is None or route.shadow is None:
            self._tallies.pop(name, None)
            return None
        version = route.shadow.policy.version
        if name not in self._tallies or self._tallies[name].version != version:
            self._tallies[name] = ShadowTally(version)
        return self._tallies[name]

    def decided(self, recent: Sequence[tuple[Group, Decided]]) -> None:
        shadows = {name: route.shadow for name, route in self._engine.routes.items() if route.shadow}
        for turn, (name, shadow) in enumerate(shadows.items()):
            groups = [(group, decided) for group, decided in recent if group.plan.name == name]
            if groups and (tally := self.tally(name)):
                # Inputs with one plan make one batch. The latest group's plan is a fair draw among them.
                plan = groups[-1][0].plan
                rows = [
                    (group.requests[row], group.inputs[row], decided.decisions[row])
                    for group, decided in groups[-MAX_ROWS:]
                    if group.plan is plan
                    for row in range(0, len(group.inputs), -(-len(group.inputs) // MAX_ROWS))
                    if row not in decided.faults
                ]
                if rows:
                    work = partial(
                        _decide,
                        shadow,
                        rows[-min(MAX_ROWS, plan.cost.reports_in_budget()) :],
                        self._engine.targets,
                        tally,
                    )
                    asyncio.get_running_loop().call_later(2 * PAUSE_S * turn, work)

    def collect(self) -> Iterator[Metric]:
        failures = CounterMetricFamily("xapp_shadow_failures", "Reports that a shadow failed on.", labels=["policy"])
        difference = SummaryMetricFamily("xapp_shadow_difference", "Share given out differently.", labels=["policy"])
        for name in list(self._tallies):
            if tally := self.tally(name):
                decided = tally.reports - tally.failures
                failures.add_metric([name], tally.failures)
                difference.add_metric([name], decided, tally.mean_difference * decided)
        yield failures
        yield difference


def _decide(shadow: Decider, rows: Sequence[tuple[Any, Any, Any]], targets: Targets, tally: ShadowTally) -> None:
    requests, inputs, served = zip(*rows, strict=True)
    try:
        plan, _ = shadow.plan(requests[0])
    except XappError as error:
        tally.fail(len(rows), str(error))
        return
    own = plan.decide(inputs, targets)
    failed = {**own.reasons, **{row: str(fault) for row, fault in own.faults.items()}}
    for reason in failed.values():
        tally.fail(1, reason)
    if sound := [row for row in range(len(rows)) if row not in failed]:
        given, first, second = ([column[row] for row in sound] for column in (inputs, served, own.decisions))
        asyncio.get_running_loop().call_later(PAUSE_S, _compare, plan, given, first, second, tally)


def _compare(plan: Plan, inputs: list[Any], served: list[Any], own: list[Any], tally: ShadowTally) -> None:
    problem, reports = plan.policy.problem, plan.reports(inputs)
    try:
        first, second = (problem.read_decisions(decisions, reports) for decisions in (served, own))
    except XappError as error:
        # A state is read with each version's own scenario, and these may not fit each other.
        tally.fail(len(inputs), str(error))
        return
    for share in problem.difference(first, second, reports).tolist():
        tally.differ(share)
