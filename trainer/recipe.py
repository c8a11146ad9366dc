"""Recipes: named ways to train an actor. The entry points in `xapp.recipes` list each problem's."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from torch import nn

from trainer.settings import as_text
from xapp import plugins
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems import get_problem

type Ranges = dict[str, tuple[float, float]]
type Row = dict[str, float]
"""One row of a learning curve, by column."""


@dataclass
class Artifact:
    """What a training gives to the export."""

    actor: nn.Module
    """Maps a codec's states to its actions, with input scaling and projection inside."""
    ranges: Ranges
    """The training ranges: of each size, each number of the operating point, and any quantity of the state."""
    check_scenarios: Sequence[Any] = ()
    """Scenarios of other sizes at which the export is checked, if the actor takes more than one size."""
    settings: dict[str, Any] = field(default_factory=dict)
    """JSON for the policy's metadata, beyond the hyperparameters."""
    codec: str = ""
    reward: str = ""
    """These two stand in for the recipe's, where a setting chooses them."""


class Training(ABC):
    """A training in progress, which keeps its `artifact` up to date.

    A checkpoint pickles it whole, with torch's global generator. So it must hold no lambda, no open file and no global
    state of its own.
    """

    artifact: Artifact

    @abstractmethod
    def advance(self) -> Row:
        """Train for one round, of a second or so, and return its row of the curve, with the `steps` so far."""

    def on_warm_start(self) -> None:  # noqa: B027
        """Called before the first round, if a policy file's weights have been loaded into the actor."""


class GradientTraining(Training):
    """A training whose rounds are `round_steps` gradient steps, each after a step in `num_envs` environments."""

    def __init__(self, artifact: Artifact, rounds: int, round_steps: int, num_envs: int = 1) -> None:
        self.artifact = artifact
        self.steps = 0
        self._rounds, self._round_steps, self._num_envs = rounds, round_steps, num_envs

    @property
    def progress(self) -> float:
        """The share of the training that is done, from 0 to 1."""
        return self.steps / (self._rounds * self._round_steps)

    @abstractmethod
    def step(self) -> Mapping[str, Any]:
        """Take one gradient step. Return numbers or arrays, whose means over the round become the curve's columns."""

    def advance(self) -> Row:
        rows = []
        for _ in range(self._round_steps):
            rows.append(self.step())
            self.steps += 1
        return {"steps": self.steps * self._num_envs} | mean_row(rows)


def mean_row(rows: Sequence[Mapping[str, Any]]) -> Row:
    """Return the mean of each column."""
    return {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}


def widened(ranges: Mapping[str, tuple[float, float]], values: Mapping[str, Sequence[float]]) -> Ranges:
    """Return training ranges that also hold these values. A value with no range is ignored."""
    spans = {name: (*ends, *values.get(name, ())) for name, ends in ranges.items()}
    return {name: (min(span), max(span)) for name, span in spans.items()}


class Config(Protocol):
    """A recipe's hyperparameters: a flat, frozen dataclass of JSON values, which the policy file records.

    `--set` reads a value as its field's type, and `xapp-train recipes` shows the docstring under a field. One that can
    learn from recordings also has `start_on_traces(scenario, seed, rounds, traces)`.
    """

    def start(self, scenario: Any, seed: int, rounds: int) -> Training:
        """Begin a training. torch's global generator is already seeded."""


@dataclass(frozen=True)
class Recipe:
    """A method with its hyperparameters, and what a policy file says about it."""

    summary: str
    codec: str
    reward: str
    departures: tuple[str, ...]
    """Each way in which it differs from its paper, in a sentence."""
    rounds: int
    """How long it trains by default."""
    config: Config
    scenario: Any = None
    """What it trains on, but for the keys in a scenario file. None is the problem's default."""
    paper_settings: Mapping[str, Any] = field(default_factory=dict)
    """The paper's value of each hyperparameter that it gives, and of `rounds`. Any other value is a departure."""
    ablation: bool = False
    """Whether it is another recipe less an ingredient, which is listed only when asked for."""

    def departures_of(self, settings: Mapping[str, Any]) -> list[str]:
        """Return every way in which a run with these settings differs from the paper."""
        differing = [key for key, value in self.paper_settings.items() if settings.get(key, value) != value]
        values = ((key, as_text(settings[key]), as_text(self.paper_settings[key])) for key in differing)
        return [*self.departures, *(f"{key} is {ours}, where the paper has {theirs}." for key, ours, theirs in values)]


def get_recipes(problem: str) -> Mapping[str, Recipe]:
    """Return a problem's recipes by name, ours first, and then the learners whose names none of those has."""
    from trainer.learners import learners  # They are built on this module.

    own = plugins.load_table(plugins.RECIPES, get_problem(problem).name, Recipe)
    return own | {name: recipe for name, recipe in learners(problem).items() if name not in own}


def get_recipe(problem: str, name: str) -> Recipe:
    """Return one recipe, or raise BadInput with the nearest name."""
    recipes = get_recipes(problem)
    if name not in recipes:
        raise BadInput(f'problem "{problem}" has no recipe {quoted(name)}. {suggest(name, recipes)}')
    return recipes[name]
