"""The methods that `--policy` names."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simulator import methods
from simulator.replay.loop import Method, Schedule
from xapp.errors import BadInput
from xapp.parsing import quoted
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy, replace_rows
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.batch import Decisions, Reports
from xapp.problems.ran.scenario import Scenario

BASELINES = ("rule", "even-split", "even-minimums")

type Source = methods.Source | str
"""A loaded policy, a user's function, or the name of a baseline."""


def find(names: Sequence[str]) -> dict[str, Source]:
    """Load each method, under the name of its row: a file's is its last part, unless two would then be alike."""
    names = list(dict.fromkeys(names))
    labels = [name.replace("-", " ") if name in BASELINES else Path(name).name for name in names]
    return {
        label if labels.count(label) == 1 else name: name if name in BASELINES else _load(name)
        for name, label in zip(names, labels, strict=True)
    }


def prepare(label: str, source: Source, scenario: Scenario, reasons: list[str]) -> Method:
    """Return a method that decides as the xApp would. Each time that the rule stands in, it adds why to `reasons`."""
    slices = len(scenario.slices)
    if isinstance(source, str):
        ratios = (0, 100 // slices) if source == "even-split" else (100 // slices, 100)
        return PROBLEM.rule if source == "rule" else Schedule(np.full((slices, 2), ratios, float))

    if isinstance(source, Policy):
        safe = SafePolicy(source, scenario, (slices,))

        def by_policy(reports: Reports) -> Decisions:
            decisions, fallbacks = safe.decide(reports)
            reasons.extend(reason for row, reason in fallbacks.items() if reports[row].measured)
            return Decisions(*decisions)

        return by_policy

    def by_function(reports: Reports) -> Decisions:
        decisions, failed_rows = methods.ask(label, source, PROBLEM, reports)
        if rows := sorted({*failed_rows, *np.flatnonzero(~PROBLEM.feasible(decisions, reports)).tolist()}):
            reasons.extend(["its decision is not feasible"] * len(rows))
            decisions = replace_rows(decisions, PROBLEM.rule(reports), rows)
        return Decisions(*decisions)

    return by_function


def _load(name: str) -> methods.Source:
    source = methods.find(name, BASELINES)
    if isinstance(source, Policy) and source.problem is not PROBLEM:
        raise BadInput(f'--policy: {quoted(name)} decides problem "{source.problem.name}", but a replay needs "ran"')
    return source
