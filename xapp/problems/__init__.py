"""The problems that the xApp decides. Each is a package here with a `PROBLEM`, and has namesakes in the simulator and
the trainer."""

from functools import cache
from importlib import import_module

from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.base import AnyProblem

NAMES = ["backhaul", "cell", "aoi"]


@cache
def get_problem(name: str) -> AnyProblem:
    if name not in NAMES:
        raise BadInput(f"there is no problem {quoted(name)}. {suggest(name, NAMES)}")
    problem: AnyProblem = import_module(f"{__name__}.{name}").PROBLEM
    return problem
