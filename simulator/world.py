"""What a simulated network offers. The Gymnasium environments, the emulated nodes and evaluation all build on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from xapp import plugins
from xapp.problems import get_problem
from xapp.problems.arrays import Floats
from xapp.problems.base import AnyProblem, ScenarioConfig


@dataclass
class Outcome:
    """What one period's decisions achieved. Every array is (networks,)."""

    score: Floats
    satisfaction: dict[str, Floats]
    """From 0 to 1, by slice."""
    details: dict[str, Floats]
    """Other figures whose mean is worth reporting, with units in their names."""


type Reward = Callable[[Any], Floats]
"""From a world's own kind of Outcome to a reward for each network."""


def score(outcome: Outcome) -> Floats:
    """Return the reward that is the score itself."""
    return outcome.score


class World[ScenarioT: ScenarioConfig, ReportsT, DecisionsT](ABC):
    """`count` independent networks of one scenario, in step. `reset` comes first.

    What happens to a network (traffic, fading, movement) depends on `rng` alone and never on the decisions, so two
    worlds with one seed put two methods through the same periods.
    """

    problem: ClassVar[AnyProblem]
    rewards: ClassVar[Mapping[str, Reward]]
    """By name. The first is the default."""
    events: ClassVar[Mapping[str, str]] = {}
    """What `trigger` can set off, with a label for each."""
    best_score_name: ClassVar[str] = "optimum"
    """What results call `best_score`: the optimum, or a kind of bound."""
    max_nodes: ClassVar[int] = 100_000
    """The most that `xapp-sim run` emulates, which take a few GB."""
    worst_score: float = 0.0
    """The score of a period in which everything fails."""

    episode_steps: int
    period_s: float

    def __init__(self, scenario: ScenarioT, count: int, rng: np.random.Generator) -> None:
        self.scenario = scenario
        self.count = count
        self.rng = rng

    @abstractmethod
    def reset(self) -> None:
        """Begin a new episode in every network."""

    @abstractmethod
    def reports(self) -> ReportsT:
        """Return what the networks report now. Later steps leave the batch as it is."""

    @abstractmethod
    def outcome(self, decisions: DecisionsT) -> Outcome:
        """Return what these decisions would achieve in this period. It changes nothing."""

    @abstractmethod
    def step(self, decisions: DecisionsT) -> Outcome:
        """Apply the decisions and move to the next period. It may go on past `episode_steps`."""

    @abstractmethod
    def current_allocation(self) -> DecisionsT:
        """Return what each network does in this period if no answer comes: its last allocation."""

    @abstractmethod
    def best_score(self) -> Floats:
        """Return this period's optimum or bound, which no method beats on average."""

    def best_score_sample(self) -> Floats:
        """Return `best_score` for as many of the first networks as can be had quickly: by default, all."""
        return self.best_score()

    def trigger(self, event: str) -> None:
        """Set off one of `events` in every network."""
        raise KeyError(event)


type AnyWorld = World[Any, Any, Any]


def get_world(problem: str) -> type[AnyWorld]:
    """Return a problem's class of world. Raise BadInput if it has none, or if its plug-in cannot be loaded."""
    expected = get_problem(problem)

    def check(world: Any) -> None:
        if not (isinstance(world, type) and issubclass(world, World) and world.problem is expected):
            raise TypeError(f'expected a subclass of World whose `problem` is "{problem}"')
        if missing := world.__abstractmethods__:
            raise TypeError(f"the world lacks {', '.join(sorted(missing))}")

    world: type[AnyWorld] = plugins.load_one(plugins.WORLDS, problem, check)
    return world
