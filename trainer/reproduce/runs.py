"""One independent task: train a method if it learns, then test it. It touches no file, so any machine can run it."""

import hashlib
import pickle
from dataclasses import dataclass, field

import msgspec
import numpy as np
import torch
from torch import nn

from trainer import methods
from trainer.evaluation import RULE, Decide
from trainer.export import TorchPolicy
from trainer.recipe import Row, get_recipe
from trainer.reproduce.metrics import EpisodeMetrics, EvalSet, measure
from trainer.run import Job, train
from xapp.errors import XappError
from xapp.problems import get_problem
from xapp.problems.aoi.rule import proportional_fair
from xapp.problems.base import ScenarioConfig

OPTIMUM, FAIR = "optimum", "fair"
ACTOR_FILE, TRAINING_FILE = "actor.pickle", "training.json"


@dataclass(frozen=True)
class Run:
    """The settings that fix an actor. A method that is not trained here has only the first three."""

    problem: str
    method: str
    """A recipe, or else the rule, the optimum, proportional fair, or a name that `xapp-train evaluate` takes."""
    fingerprint: str = ""
    """A recipe's hyperparameters, or the version of a policy or a user's function."""
    scenario: ScenarioConfig | None = None
    seed: int = 0
    rounds: int = 0
    eval_points: tuple[int, ...] = ()
    """The numbers of rounds after which it is tested on `eval_set`, for its learning curve."""
    eval_set: EvalSet | None = None

    def __str__(self) -> str:
        words = [f"{self.problem} {self.method}"]
        if self.scenario:
            keys, usual = map(msgspec.structs.asdict, (self.scenario, type(self.scenario)()))
            words += [f"seed {self.seed}", *(f"{key} {value}" for key, value in keys.items() if value != usual[key])]
        return ", ".join(words)


@dataclass
class TrainingLog:
    """The tests at a run's evaluation points, the recipe's own row for each round, and the rounds' CPU time."""

    curve: list[EpisodeMetrics]
    rows: list[Row]
    cpu_s: float


@dataclass
class Task:
    """What is still to do for a run. A worker adds the run's `files`, by name, and hands it back."""

    run: Run
    eval_sets: list[EvalSet]
    files: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None

    @property
    def rounds_left(self) -> int:
        """How many rounds to train: none, if the task has its actor."""
        return 0 if ACTOR_FILE in self.files else self.run.rounds


def settings_key(settings: Run | EvalSet) -> str:
    """Return a hash of the settings. A repr has every key of a scenario, so a changed default changes it too."""
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:12]


def metrics_file(eval_set: EvalSet) -> str:
    """Return the name of the file that holds a run's test on these networks."""
    return f"test-{settings_key(eval_set)}.json"


def work(task: Task) -> Task:
    """Do a task. A failure comes back as text, with whatever was done before it, so that the other tasks go on."""
    try:
        torch.set_num_threads(1)
        if task.rounds_left:
            task.files |= _train(task.run)
        for eval_set in task.eval_sets:
            metrics = measure(task.run.problem, eval_set, _method(task, eval_set.scenario))
            task.files[metrics_file(eval_set)] = msgspec.json.encode(metrics)
    except Exception as error:  # A run may fail in any way.
        task.error = str(error) if isinstance(error, XappError) else f"{type(error).__name__}: {error}"
    return task


def _train(run: Run) -> dict[str, bytes]:
    assert run.scenario
    curve = []
    for state in train(Job(run.problem, run.method, run.scenario, run.seed, run.rounds)):
        if state.curve and not np.isfinite(list(state.curve[-1].values())).all():
            raise XappError(f"training diverged in round {len(state.curve)}")
        if run.eval_set and len(state.curve) in run.eval_points:
            decide = _actor_method(run, state.training.artifact.actor, run.scenario)
            curve.append(_in_tenths(measure(run.problem, run.eval_set, decide)))
    log = TrainingLog(curve, state.curve, state.cpu_s)
    return {ACTOR_FILE: pickle.dumps(state.training.artifact.actor), TRAINING_FILE: msgspec.json.encode(log)}


def _in_tenths(metrics: EpisodeMetrics) -> EpisodeMetrics:
    """Return each metric as at most ten means, since a curve holds many episodes."""
    tenths = min(10, len(metrics["score"]))
    return {name: [float(each.mean()) for each in np.array_split(values, tenths)] for name, values in metrics.items()}


def _method(task: Task, scenario: ScenarioConfig) -> Decide | None:
    run, problem = task.run, get_problem(task.run.problem)
    if run.rounds:
        return _actor_method(run, pickle.loads(task.files[ACTOR_FILE]), scenario)
    built_in: dict[str, Decide | None] = {RULE: problem.rule, FAIR: proportional_fair, OPTIMUM: None}
    if run.method in built_in:
        return built_in[run.method]
    return methods.prepare(run.method, methods.find(run.method), problem, scenario)


def _actor_method(run: Run, actor: nn.Module, scenario: ScenarioConfig) -> Decide:
    return methods.unaided(TorchPolicy(actor, run.problem, get_recipe(run.problem, run.method).codec), scenario)
