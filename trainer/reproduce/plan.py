"""Where a paper's experiments ask for the runs that they need, and read their metrics. Equal requests share a run."""

import hashlib
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trainer.evaluation import RULE
from trainer.methods import Source, find
from trainer.recipe import get_recipe
from trainer.reproduce.budget import BUDGETS, Budget, RunBudget
from trainer.reproduce.cache import RunCache
from trainer.reproduce.findings import Findings
from trainer.reproduce.metrics import EvalSet
from trainer.reproduce.runs import OPTIMUM, TRAINING_FILE, Run, metrics_file
from trainer.reproduce.styles import Style, own_style, style_of
from xapp.policy.policy import Policy
from xapp.problems import get_problem
from xapp.problems.arrays import Floats
from xapp.problems.base import ScenarioConfig

type Methods = dict[str, Method]
"""By recipe, or by "tuned", "rule", "optimum" or "own N"."""


class Unfinished(Exception):
    """A run has no metrics yet."""


@dataclass
class Paper:
    """A paper's experiments, by heading.

    Each is called twice: to learn which runs it needs, and again once they have finished. The first call ends where
    it first reads a metric, so an experiment must ask for all its methods before that.
    """

    title: str
    problem: str
    experiments: Mapping[str, Callable[[ExperimentPlan], Findings]]
    departures: Sequence[str]
    describe_budget: Callable[[RunBudget, RunBudget], str]
    """Maps our budget and the paper's to a sentence."""
    monitored: Collection[ScenarioConfig]
    """Runs on these are tested as they train: evenly, and after each of the first `early_eval_points` rounds."""
    early_eval_points: int = 0


@dataclass
class Method:
    """One method's runs, one for each seed, on one set of networks. The first axis of each array is the seeds."""

    style: Style
    runs: list[Run]
    eval_set: EvalSet
    plan: ExperimentPlan

    @property
    def learns(self) -> bool:
        """Whether it is trained here."""
        return bool(self.runs[0].rounds)

    def periods(self, metric: str) -> Floats:
        """Return the final test, as (seeds, periods). A metric that the method lacks is NaN."""
        return np.array([metrics.get(metric, [np.nan]) for metrics in self._read(metrics_file(self.eval_set))])

    def mean(self, metric: str) -> Floats:
        """Return the final test's mean over its periods."""
        return np.asarray(self.periods(metric).mean(axis=1))

    def history(self, metric: str) -> Floats:
        """Return the tests in training, as (seeds, evaluation points, parts of an episode).

        A method that is not trained here has its final test at every point.
        """
        if not self.learns:
            return self.periods(metric)[:, None].repeat(len(self.plan.eval_points), axis=1)
        return np.array([[point[metric] for point in log.curve] for log in self._read(TRAINING_FILE)])

    def curve(self, metric: str) -> Floats:
        """Return the learning curve, as (seeds, evaluation points)."""
        return np.asarray(self.history(metric).mean(axis=2))

    def cpu_s(self) -> Floats:
        """Return the CPU time of the training."""
        return np.array([log.cpu_s for log in self._read(TRAINING_FILE)] if self.learns else [np.nan])

    def _read(self, name: str) -> list[Any]:
        found = [self.plan.cache and self.plan.cache.read(run, name) for run in self.runs]
        if None in found:
            raise Unfinished
        return found


class ExperimentPlan:
    """The `methods` that one paper's experiments compare at one budget. They read their metrics from `cache`."""

    def __init__(self, paper: Paper, budget: Budget, own: Mapping[str, Source]) -> None:
        self.paper, self.budget, problem = paper, budget, paper.problem
        self.ours, self.theirs = budget.by_problem[problem], BUDGETS["paper"].by_problem[problem]
        even = {-(-self.ours.rounds * point // budget.eval_points) for point in range(budget.eval_points + 1)}
        self.eval_points = tuple(sorted(even.union(range(min(paper.early_eval_points, self.ours.rounds) + 1))))
        self._given = [("tuned", problem, style_of("tuned", problem), find(problem))]
        self._given += [(f"own {index}", name, own_style(name, index), own[name]) for index, name in enumerate(own)]
        self._versions = {name: _version(source) for _, name, _, source in self._given}
        self.methods: list[Method] = []
        self.cache: RunCache | None = None
        for experiment in paper.experiments.values():
            with suppress(Unfinished):
                list(experiment(self))

    def train(
        self,
        recipes: Sequence[str],
        scenario: ScenarioConfig,
        *,
        test: ScenarioConfig | None = None,
        networks: int | None = None,
        sweep: bool = False,
    ) -> Methods:
        """Return each recipe trained on `scenario`, and tested on `test` or the same."""
        problem, seeds = self.paper.problem, range(self.ours.sweep_seeds if sweep else self.ours.seeds)
        curve = (self.eval_points, self._eval_set(scenario)) if scenario in self.paper.monitored else ((), None)
        methods = {}
        for name in recipes:
            settings = repr(get_recipe(problem, name).config)
            runs = [Run(problem, name, settings, scenario, seed, self.ours.rounds, *curve) for seed in seeds]
            methods[name] = self._add(style_of(name, problem), runs, test or scenario, networks)
        return methods

    def fixed(self, name: str, scenario: ScenarioConfig, networks: int | None = None, style: str = "") -> Method:
        """Return the rule, the optimum or proportional fair, tested on `scenario`."""
        problem = self.paper.problem
        return self._add(style_of(style or name, problem), [Run(problem, name)], scenario, networks)

    def references(self, scenario: ScenarioConfig, networks: int | None = None) -> Methods:
        """Return what stands in every comparison: our policy, the user's own methods, the rule and the optimum."""
        problem, given = get_problem(self.paper.problem), {}
        for key, name, style, source in self._given:
            if not (isinstance(source, Policy) and source.size_out_of_range_reason(problem.scenario_size(scenario))):
                given[key] = self._add(style, [Run(problem.name, name, self._versions[name])], scenario, networks)
        return given | {name: self.fixed(name, scenario, networks) for name in (RULE, OPTIMUM)}

    def _eval_set(self, scenario: ScenarioConfig, networks: int | None = None) -> EvalSet:
        return EvalSet(scenario, networks or self.budget.networks, self.budget.periods)

    def _add(self, style: Style, runs: list[Run], scenario: ScenarioConfig, networks: int | None) -> Method:
        self.methods.append(Method(style, runs, self._eval_set(scenario, networks), self))
        return self.methods[-1]


def _version(source: Source) -> str:
    """Return a policy's version, or a hash of the file that defines a function."""
    if isinstance(source, Policy):
        return source.version
    path = getattr(inspect.getmodule(source), "__file__", None)
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12] if path else ""
