"""A recipe: one named way to train an actor. `trainer/<problem>/__init__.py` lists a problem's own as `RECIPES`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from torch import nn

from simulator.traces import Trace
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems import get_problem


class Training(ABC):
    """A run in progress. A checkpoint pickles it whole, with torch's global generator, so it holds no lambda, no open
    file and no global state of its own."""

    @abstractmethod
    def advance(self) -> dict[str, float]:
        """Train for one round, of a second or so, and give its row of the learning curve, with `steps` so far."""

    @abstractmethod
    def actor(self) -> nn.Module:
        """The actor to export: from a codec's states to its actions, with input scaling and projection inside."""

    @abstractmethod
    def ranges(self) -> dict[str, tuple[float, float]]:
        """What it is trained for: each size name, each condition, and any quantities of the state layout."""

    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """Its hyperparameters, as JSON for the policy's metadata."""

    def check_scenarios(self) -> Sequence[Any]:
        """Scenarios of other sizes that the export is checked at, where the actor takes more than one size."""
        return ()


@dataclass(frozen=True)
class Recipe:
    summary: str
    codec: str
    reward: str
    departures: tuple[str, ...]
    """Each way in which it differs from its paper, in a sentence."""
    rounds: int
    start: Callable[[Any, int, int], Training]
    """From a scenario, a seed and the number of rounds. torch's global generator is already seeded."""
    scenario: Any = None
    """What it trains on when no file is given. None is the problem's default."""
    start_on_traces: Callable[[Any, int, int, Sequence[Trace]], Training] | None = None
    """`start` with recorded traces too, where it can learn from them."""


def get_recipes(problem: str) -> Mapping[str, Recipe]:
    recipes: Mapping[str, Recipe] = import_module(f"trainer.{get_problem(problem).name}").RECIPES
    return recipes


def get_recipe(problem: str, name: str) -> Recipe:
    recipes = get_recipes(problem)
    if name not in recipes:
        raise BadInput(f'problem "{problem}" has no recipe {quoted(name)}. {suggest(name, recipes)}')
    return recipes[name]
