"""Where a study's experiments ask for the runs that they need, and read their metrics. Equal requests share a run."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from trainer.compare.cache import RunCache
from trainer.compare.findings import FLAG, Claim, Figure, Style, Table, numbered_style
from trainer.compare.methods import Candidate
from trainer.compare.metrics import EvalSet
from trainer.compare.runs import TRAINING_FILE, Run, result_file
from trainer.compare.study import Study
from trainer.evaluation import check_scenario
from xapp.errors import BadInput
from xapp.problems.arrays import Floats
from xapp.problems.base import ScenarioConfig

type Methods = dict[str, Method]
"""By the text that names each."""


class Unfinished(Exception):
    """A run has no metrics yet."""


@dataclass
class Method:
    """One method's runs, one for each seed, on one scenario. The first axis of each array is the seeds."""

    plain_style: Style
    runs: list[Run]
    eval_set: EvalSet
    sweep: bool
    cache: RunCache | None

    @property
    def learns(self) -> bool:
        """Whether it is trained here."""
        return bool(self.runs[0].rounds)

    @property
    def outside_ranges(self) -> str | None:
        """Why the service would not let its policy decide in this scenario."""
        return next(filter(None, (result.outside_ranges for result in self._results())), None)

    @property
    def style(self) -> Style:
        """Its style, with a flag on the label if it was scored outside its ranges."""
        return self.plain_style._replace(label=self.plain_style.label + FLAG * bool(self.outside_ranges))

    def metrics(self) -> list[str]:
        """Return the names of what its test measured."""
        return list(self._results()[0].metrics)

    def periods(self, metric: str) -> Floats:
        """Return the final test, as (seeds, periods). A metric that the method lacks is NaN."""
        return np.array([result.metrics.get(metric, [np.nan]) for result in self._results()])

    def mean(self, metric: str) -> Floats:
        """Return the final test's mean over its periods."""
        return np.asarray(self.periods(metric).mean(axis=1))

    def history(self, metric: str) -> Floats:
        """Return the tests in training, as (seeds, evaluation points, parts of an episode).

        A method that is not trained here has one point: its final test.
        """
        if not self.learns:
            return self.periods(metric)[:, None]
        return np.array([[point[metric] for point in log.curve] for log in self._read(TRAINING_FILE)])

    def curve(self, metric: str) -> Floats:
        """Return the learning curve, as (seeds, evaluation points)."""
        return np.asarray(self.history(metric).mean(axis=2))

    def rounds(self, unit: float = 1) -> Floats:
        """Return the rounds of training at each evaluation point, times `unit`."""
        return np.array([rounds * unit for rounds in self.runs[0].eval_points], float)

    def steps(self) -> Floats:
        """Return the steps of the environment, in all its networks, at each evaluation point of the first seed."""
        rows = [{"steps": 0}, *self._read(TRAINING_FILE)[0].rows]
        return np.array([rows[rounds]["steps"] for rounds in self.runs[0].eval_points], float)

    def cpu_s(self) -> Floats:
        """Return the CPU time of the training."""
        return np.array([log.cpu_s for log in self._read(TRAINING_FILE)] if self.learns else [np.nan])

    def _results(self) -> list[Any]:
        return self._read(result_file(self.eval_set))

    def _read(self, name: str) -> list[Any]:
        found = [self.cache and self.cache.read(run, name) for run in self.runs]
        if None in found:
            raise Unfinished
        return found


class Plan:
    """The `methods` that a study's experiments compare."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.candidate = cache(partial(Candidate, study.problem))
        self.methods: list[Method] = []
        self.styles: dict[str, Style] = {}
        """Of the methods that were asked for, by their text."""
        self._asked = self.methods
        self._cache: RunCache | None = None
        self._most_seeds = study.budget.seeds
        for experiment in study.experiments.values():
            with suppress(Unfinished):
                list(experiment(self))

    def compare(
        self,
        texts: Sequence[str],
        scenario: ScenarioConfig,
        *,
        test: ScenarioConfig | None = None,
        networks: int | None = None,
        sweep: bool = False,
        references: bool = True,
    ) -> Methods:
        """Return these methods and the study's references, trained on `scenario` and tested on `test` or the same."""
        study, methods = self.study, {}
        budget = study.sweep_budget if sweep and study.sweep_budget else study.budget
        eval_set = EvalSet(test or scenario, networks or study.networks, study.periods)
        check_scenario(study.problem, eval_set.scenario, eval_set.networks)
        for text in dict.fromkeys([*texts, *(study.references if references else ())]):
            if reason := self.candidate(text).refusal(eval_set.scenario):
                if text in texts:
                    raise BadInput(f"{text}: {reason}")
                continue
            run = self.candidate(text).run(scenario, budget)
            if run.rounds and scenario in study.monitored:
                points = {-(-run.rounds * point // study.eval_points) for point in range(study.eval_points + 1)}
                points |= set(range(min(study.early_rounds, run.rounds) + 1))
                own_set = EvalSet(scenario, study.networks, study.periods)
                run = replace(run, eval_points=tuple(sorted(points)), eval_set=own_set)
            runs = [replace(run, seed=seed) for seed in range(min(budget.seeds, self._most_seeds))]
            style = study.styles.get(text) or numbered_style(
                text, len(self.styles.keys() - study.styles), bool(run.rounds)
            )
            methods[text] = Method(self.styles.setdefault(text, style), runs, eval_set, sweep, self._cache)
        self._asked += methods.values()
        return methods

    def findings(self, heading: str, cache: RunCache) -> tuple[list[Figure | Table | Claim], list[Method]]:
        """Return what an experiment found and the methods that it asked for, on the seeds that all have finished."""
        self._cache = cache
        for self._most_seeds in range(self.study.budget.seeds, 0, -1):  # noqa: B020
            self._asked = []
            with suppress(Unfinished):
                return list(self.study.experiments[heading](self)), self._asked
        raise Unfinished
