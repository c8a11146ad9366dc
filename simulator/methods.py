"""What a command can score: a shipped policy, a policy file, or a Python function."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import numpy as np

from xapp.errors import BadInput
from xapp.parsing import convert, quoted, suggest
from xapp.plugins import import_function
from xapp.policy.policy import Policy
from xapp.policy.resolve import resolve_policy
from xapp.policy.shipped import shipped_files
from xapp.problems.base import AnyProblem, Json, ScenarioConfig

_OUT_OF_RANGE = re.compile(r": expected (float|int) [<>]=? ")

type Source = Policy | Callable[[Json], Any]
"""A loaded policy, or a user's function from one report to one decision."""


def find(name: str, other_names: Iterable[str] = ()) -> Source:
    """Load the shipped policy, policy file or `module:callable` of this name. An error may suggest `other_names`."""
    if policy := resolve_policy(name):
        return policy
    if function := import_function(name):
        return function
    hint = suggest(name, [*shipped_files(), *other_names])
    raise BadInput(f"{quoted(name)} is no shipped policy, file or module:callable. {hint}")


def ask(name: str, function: Callable[[Json], Any], problem: AnyProblem, reports: Any) -> tuple[Any, list[int]]:
    """Return a function's decisions, and the rows in which the rule's stand in for one that is out of range.

    Each report goes to the function as the JSON that `/decide` takes, with every key of the scenario.
    """
    decisions = []
    for report in problem.unstack(reports):
        try:
            answer = function(msgspec.to_builtins(report) | {"scenario": _every_key(report.scenario)})
        except Exception as error:  # A user's function may fail in any way.
            raise BadInput(f"{name} raised {type(error).__name__}: {error}") from None
        decisions.append(_read(answer, problem, f"{name}: decision"))
    if failed_rows := [row for row, decision in enumerate(decisions) if decision is None]:
        stand_ins = problem.write_decisions(problem.rule(reports), reports)
        decisions = [own or stand_in for own, stand_in in zip(decisions, stand_ins, strict=True)]
    try:
        return problem.read_decisions(decisions, reports), failed_rows
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None


def _every_key(value: Any) -> Any:
    """Return a scenario as JSON with its defaults, which msgspec omits, down to those of each slice or node."""
    if isinstance(value, ScenarioConfig):
        return {key: _every_key(item) for key, item in msgspec.structs.asdict(value).items()}
    return [_every_key(item) for item in value] if isinstance(value, tuple) else value


def _read(answer: Any, problem: AnyProblem, what: str) -> Any:
    """Return the decision, or None if a number is outside its range, which is infeasible and not malformed."""
    try:
        return convert(msgspec.to_builtins(answer, enc_hook=_plain), problem.decision_type, what)
    except BadInput as error:
        if _OUT_OF_RANGE.search(str(error)):
            return None
        raise


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
