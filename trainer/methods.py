"""What `xapp-train evaluate` can score: a shipped policy, a policy file, or a Python function."""

import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from trainer.evaluation import Decide
from xapp.errors import BadInput
from xapp.parsing import convert, quoted, suggest
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.base import AnyProblem, Json, Settings

_FUNCTION = re.compile(r"([A-Za-z_][\w.]*):(\w+)")

Source = Policy | Callable[[Json], Any]


@dataclass
class Method:
    decide: Decide
    about: dict[str, Any] = field(default_factory=dict)


def find(name: str) -> Source:
    shipped = shipped_files()
    if (path := shipped.get(name, Path(name))).is_file():
        try:
            return Policy(path.read_bytes())
        except BadInput as error:
            raise BadInput(f"{name}: {error}") from None
    if not (found := _FUNCTION.fullmatch(name)):
        raise BadInput(f"{quoted(name)} is no shipped policy, file or module:callable. {suggest(name, shipped)}")
    if os.curdir not in sys.path:
        sys.path.append(os.curdir)
    try:
        function: Source | None = getattr(import_module(found[1]), found[2], None)
    except Exception as error:  # A user's module may fail in any way.
        raise BadInput(f"{name}: cannot import it: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise BadInput(f'{name}: module "{found[1]}" has no function "{found[2]}"')
    return function


def prepare(name: str, source: Source, problem: AnyProblem, scenario: Settings) -> Method:
    if not isinstance(source, Policy):
        return Method(lambda reports: _ask(name, source, problem, reports))
    if source.problem is not problem:
        raise BadInput(f'{name} decides "{source.problem.name}", not "{problem.name}". Evaluate one problem at a time.')
    size = problem.scenario_size(scenario)
    if reason := source.size_objection(size):
        raise BadInput(f"{name}: {reason}")
    about = {"version": source.version} | {
        key: getattr(source.metadata, key) for key in ("recipe", "reward", "departures")
    }
    if reason := source.objection(scenario, size):
        about["outside_ranges"] = reason
    return Method(source.decide, about)


def _ask(name: str, function: Callable[[Json], Any], problem: AnyProblem, reports: Any) -> Any:
    """Each report goes to the function as the JSON that `/decide` takes, with every key of the scenario."""
    decisions = []
    for report in problem.unstack(reports):
        asked = msgspec.to_builtins(report) | {"scenario": msgspec.to_builtins(msgspec.structs.asdict(report.scenario))}
        try:
            answer = function(asked)
        except Exception as error:  # A user's function may fail in any way.
            raise BadInput(f"{name} raised {type(error).__name__}: {error}") from None
        decisions.append(
            convert(msgspec.to_builtins(answer, enc_hook=_plain), problem.decision_type, f"{name}: decision")
        )
    return problem.read_decisions(decisions, reports)


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
