"""The problems that the xApp decides, ours and plug-ins' alike, and their codecs."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import msgspec

from xapp import plugins
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.base import COMPOSED, AnyCodec, AnyProblem, Codec, Problem

_ATTRIBUTES = ("name", "summary", "scenario_type", "report_type", "decision_type", "size_names", "codecs")


@cache
def get_problem(name: str) -> AnyProblem:
    """Return the problem of this name. Raise BadInput if there is none, or if its plug-in cannot be loaded."""

    def check(problem: Any) -> None:
        if not isinstance(problem, Problem):
            raise TypeError("expected an instance of Problem")
        if missing := [attribute for attribute in _ATTRIBUTES if not getattr(problem, attribute, None)]:
            raise TypeError(f"the problem lacks {', '.join(missing)}")
        if problem.name != name:
            raise ValueError(f"the problem calls itself {quoted(problem.name)}")
        # A type with no schema would break the API's description for every problem.
        msgspec.json.schema_components([problem.report_type, problem.decision_type])

    problem: AnyProblem = plugins.load_one(plugins.PROBLEMS, name, check)
    return problem


def all_problems() -> list[AnyProblem]:
    """Return every problem that loads, ours first and the others by name. One that fails is logged."""
    problems = []
    for name in plugins.names(plugins.PROBLEMS):
        try:
            problems.append(get_problem(name))
        except BadInput as error:
            plugins.warn(str(error))
    return problems


def get_codec(
    problem: AnyProblem, name: str | None = None, features: Sequence[str] | None = None, action: str | None = None
) -> AnyCodec:
    """Return a problem's codec of this name, or the one made of these features and this action form, or else its first.

    Features may also be one text, with commas between them.
    """
    if features is not None or action is not None:
        if name is not None:
            raise BadInput("give either a codec, or features and an action form, not both")
        if features is not None:
            features = (features if isinstance(features, str) else ",".join(features)).replace(",", " ").split()
        return problem.compose_codec(features, action)
    if name is None:
        return next(iter(problem.codecs.values()))
    if name in problem.codecs:
        return problem.codecs[name]
    if COMPOSED in name:
        return get_codec(problem, None, *name.split(COMPOSED, 1))
    if name not in (codecs := all_codecs(problem)):
        raise BadInput(f'problem "{problem.name}" has no codec {quoted(name)}. {suggest(name, codecs)}')
    if getattr(codecs[name], "name", None) != name:
        raise BadInput(f"the codec that is listed as {quoted(name)} must have that as its `name`")
    return codecs[name]


def all_codecs(problem: AnyProblem) -> dict[str, AnyCodec]:
    """Return a problem's own codecs by name, then those that plug-ins add."""
    return {**problem.codecs, **plugins.load_table(plugins.CODECS, problem.name, Codec), **problem.codecs}
