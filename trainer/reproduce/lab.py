"""Where a paper asks for the runs that it needs, and later reads their numbers. Equal requests share one run."""

import hashlib
import inspect
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from trainer import methods
from trainer.evaluation import RULE
from trainer.recipe import get_recipe
from trainer.reproduce.budget import Budget
from trainer.reproduce.gauges import Numbers, Trial
from trainer.reproduce.runs import YARDSTICK, Run, Trained
from trainer.reproduce.store import Store
from trainer.reproduce.styles import Style, own_style, style_of
from xapp.policy.policy import Policy
from xapp.problems.arrays import Floats
from xapp.problems.base import ScenarioConfig


class Unfinished(Exception):
    """A run has no numbers yet."""


@dataclass
class Arm:
    """One method on one trial. The first axis of each array is the seeds."""

    style: Style
    runs: list[Run]
    trial: Trial
    tests: list[Numbers | None] = field(default_factory=list)
    trainings: list[Trained | None] = field(default_factory=list)

    @property
    def learns(self) -> bool:
        return bool(self.runs[0].rounds)

    def load(self, store: Store) -> None:
        self.tests = [store.tested(run, self.trial) for run in self.runs]
        self.trainings = [store.trained(run) for run in self.runs]

    def periods(self, gauge: str) -> Floats:
        """(seeds, periods). A gauge that the method lacks is NaN."""
        return np.array([numbers.get(gauge, [np.nan]) for numbers in _all(self.tests)])

    def mean(self, gauge: str) -> Floats:
        means: Floats = self.periods(gauge).mean(axis=1)
        return means

    def looks(self, gauge: str) -> Floats:
        """(seeds, looks, tenths of an episode)."""
        return np.array([[look[gauge] for look in trained.curve] for trained in _all(self.trainings)])

    def curve(self, gauge: str) -> Floats:
        means: Floats = self.looks(gauge).mean(axis=2)
        return means

    def cpu_s(self) -> Floats:
        return np.array([trained.cpu_s for trained in _all(self.trainings)] if self.learns else [np.nan])


type Arms = dict[str, Arm]
"""By recipe, or by "tuned", "rule", "yardstick" or "own N"."""


class Lab:
    def __init__(
        self,
        problem: str,
        budget: Budget,
        own: dict[str, methods.Source],
        followed: Collection[ScenarioConfig],
        early_looks: int = 0,
    ) -> None:
        """Runs on the `followed` scenarios are tested as they train: evenly, and after each of the first `early_looks`
        rounds."""
        self.problem = problem
        self.budget = budget
        self.effort = budget.efforts[problem]
        even = {-(-self.effort.rounds * n // budget.looks) for n in range(budget.looks + 1)}
        self.looks = tuple(sorted(even.union(range(min(early_looks, self.effort.rounds) + 1))))
        self.arms: list[Arm] = []
        self._followed = followed
        self._given = {"tuned": (problem, style_of("tuned", problem), methods.find(problem))} | {
            f"own {place}": (name, own_style(name, place), source) for place, (name, source) in enumerate(own.items())
        }

    def train(
        self,
        recipes: Sequence[str],
        scenario: ScenarioConfig,
        *,
        test: ScenarioConfig | None = None,
        networks: int | None = None,
        sweep: bool = False,
    ) -> Arms:
        """Each recipe trained on `scenario`, and tested on `test` or the same."""
        seeds = range(self.effort.sweep_seeds if sweep else self.effort.seeds)
        trial = self._trial(test or scenario, networks)
        curve = (self.looks, self._trial(scenario)) if scenario in self._followed else ((), None)
        arms = {}
        for name in recipes:
            settings = repr(get_recipe(self.problem, name).config)
            runs = [Run(self.problem, name, settings, scenario, seed, self.effort.rounds, *curve) for seed in seeds]
            arms[name] = self._arm(style_of(name, self.problem), runs, trial)
        return arms

    def fixed(self, name: str, scenario: ScenarioConfig, networks: int | None = None, label: str | None = None) -> Arm:
        """A method that is not trained here."""
        return self._arm(
            style_of(label or name, self.problem), [Run(self.problem, name)], self._trial(scenario, networks)
        )

    def references(self, scenario: ScenarioConfig, networks: int | None = None) -> Arms:
        """What stands in every comparison: the user's own methods, our policy, the rule and the yardstick."""
        arms = {}
        for key, (name, style, source) in self._given.items():
            if not (
                isinstance(source, Policy) and source.size_out_of_range_reason(source.problem.scenario_size(scenario))
            ):
                run = Run(self.problem, name, _version(source))
                arms[key] = self._arm(style, [run], self._trial(scenario, networks))
        return arms | {name: self.fixed(name, scenario, networks) for name in (RULE, YARDSTICK)}

    def _trial(self, scenario: ScenarioConfig, networks: int | None = None) -> Trial:
        return Trial(scenario, networks or self.budget.networks, self.budget.periods)

    def _arm(self, style: Style, runs: list[Run], trial: Trial) -> Arm:
        self.arms.append(Arm(style, runs, trial))
        return self.arms[-1]


def _version(source: methods.Source) -> str:
    """A function's is that of the file that defines it."""
    if isinstance(source, Policy):
        return source.version
    path = getattr(inspect.getmodule(source), "__file__", None)
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12] if path else ""


def _all[T](items: Sequence[T | None]) -> list[T]:
    if any(item is None for item in items):
        raise Unfinished
    return [item for item in items if item is not None]
