"""One independent task: train a method if it learns, then test it. It writes no file, so any machine can run it."""

import hashlib
import pickle
from dataclasses import dataclass, field

import msgspec
import numpy as np
import torch

from simulator.ran.baselines import even_minimums, no_quotas
from trainer import methods
from trainer.compare.metrics import EvalSet, Metrics, Result, measure
from trainer.compare.versions import source_version
from trainer.evaluation import RULE, Decide
from trainer.export import TorchPolicy
from trainer.recipe import Artifact, Config, Row
from trainer.run import Job, policy_file, train
from xapp.errors import BadInput, XappError
from xapp.policy.policy import Policy
from xapp.policy.training_ranges import out_of_range_reason
from xapp.problems import get_problem
from xapp.problems.aoi.rule import proportional_fair
from xapp.problems.base import ScenarioConfig

OPTIMUM, FAIR, SHIPPED = "optimum", "proportional-fair", "shipped:"
ACTOR_FILE, TRAINING_FILE, POLICY_FILE = "actor.pickle", "training.json", "policy.onnx"
_BASELINES: dict[str, dict[str, Decide]] = {
    "aoi": {FAIR: proportional_fair},
    "ran": {"no-quotas": no_quotas, "even-minimums": even_minimums},
}


def baselines(problem: str) -> dict[str, Decide | None]:
    """Return the methods that need no training, by name. The optimum is no function of a report."""
    return {RULE: get_problem(problem).rule, OPTIMUM: None, **_BASELINES.get(problem, {})}


@dataclass(frozen=True)
class Run:
    """The settings that fix a method's actor and its test networks. One that is not trained has only the first four."""

    problem: str
    method: str
    """A recipe, a baseline, or the text that names a policy or a function."""
    version: str = ""
    """Of a policy, or of the file that defines a function or a recipe."""
    seed: int = 0
    scenario: ScenarioConfig | None = None
    rounds: int = 0
    config: Config | None = None
    eval_points: tuple[int, ...] = ()
    """The numbers of rounds after which it is tested on `eval_set`, for its learning curve."""
    eval_set: EvalSet | None = None

    @property
    def job(self) -> Job:
        """Its training."""
        assert self.scenario
        return Job(self.problem, self.method, self.scenario, self.seed, self.rounds, config=self.config)

    def __str__(self) -> str:
        words = [f"{self.problem} {self.method}", f"seed {self.seed}"]
        if self.scenario:
            keys = msgspec.to_builtins(self.scenario.brief())
            words += [*self.job.changes, *(f"{key} {value}" for key, value in keys.items())]
        return ", ".join(words)


@dataclass
class TrainingLog:
    """The tests at a run's evaluation points, the recipe's own row for each round, and the rounds' CPU time."""

    curve: list[Metrics]
    rows: list[Row]
    cpu_s: float


@dataclass
class Task:
    """What is still to do for a run. A worker adds the run's `files`, by name, and hands it back."""

    run: Run
    eval_sets: list[EvalSet]
    exports: bool
    files: dict[str, bytes] = field(default_factory=dict)
    error: str | None = None

    @property
    def rounds_left(self) -> int:
        """How many rounds to train: none, if the task has its actor."""
        return 0 if ACTOR_FILE in self.files else self.run.rounds


def settings_key(settings: Run | EvalSet, version: str = "") -> str:
    """Return a hash of the settings. A repr has every key of a scenario, so a changed default changes it too."""
    return hashlib.sha256(f"{settings!r}{version}".encode()).hexdigest()[:12]


def result_file(eval_set: EvalSet) -> str:
    """Return the name of the file that holds a run's test on these networks."""
    return f"test-{settings_key(eval_set)}.json"


def work(task: Task) -> Task:
    """Do a task. A failure comes back as text, with whatever was done before it, so that the other tasks go on."""
    try:
        torch.set_num_threads(1)
        if task.rounds_left:
            task.files |= _train(task.run, task.exports)
        for eval_set in task.eval_sets:
            task.files[result_file(eval_set)] = msgspec.json.encode(_test(task, eval_set))
    except Exception as error:  # A run may fail in any way.
        task.error = str(error) if isinstance(error, XappError) else f"{type(error).__name__}: {error}"
    return task


def curve_point(run: Run, artifact: Artifact) -> Metrics:
    """Test an actor in training. Each metric is at most ten means, since a curve holds many episodes."""
    assert run.eval_set
    metrics = _test_actor(run, artifact, run.eval_set).metrics
    tenths = min(10, len(metrics["score"]))
    return {name: [float(each.mean()) for each in np.array_split(values, tenths)] for name, values in metrics.items()}


def _train(run: Run, exports: bool) -> dict[str, bytes]:
    curve = []
    for state in train(run.job):
        if len(state.curve) in run.eval_points:
            curve.append(curve_point(run, state.training.artifact))
    log = TrainingLog(curve, state.curve, state.cpu_s)
    files = {ACTOR_FILE: pickle.dumps(state.training.artifact), TRAINING_FILE: msgspec.json.encode(log)}
    return ({POLICY_FILE: policy_file(state)[0]} if exports else {}) | files


def _test(task: Task, eval_set: EvalSet) -> Result:
    run, problem = task.run, get_problem(task.run.problem)
    if run.rounds:
        return _test_actor(run, pickle.loads(task.files[ACTOR_FILE]), eval_set)
    if not run.version and run.method in baselines(run.problem):
        return measure(run.problem, eval_set, run.seed, baselines(run.problem)[run.method])
    source = methods.find(run.method.removeprefix(SHIPPED))
    if source_version(run.method, source) != run.version:
        raise BadInput("its file has changed since the command began, or differs on this worker")
    trained = (source.codec, source.metadata.ranges) if isinstance(source, Policy) else None
    decide = methods.prepare(run.method, source, problem, eval_set.scenario)
    return measure(run.problem, eval_set, run.seed, decide, trained)


def _test_actor(run: Run, artifact: Artifact, eval_set: EvalSet) -> Result:
    policy = TorchPolicy(artifact.actor, run.problem, artifact.codec)
    policy.codec = policy.codec.trained_on(run.scenario)
    size = zip(policy.problem.size_names, policy.problem.scenario_size(eval_set.scenario), strict=True)
    if reason := out_of_range_reason(dict(size), artifact.ranges):
        raise BadInput(reason)
    decide = methods.unaided(policy, eval_set.scenario)
    return measure(run.problem, eval_set, run.seed, decide, (policy.codec, artifact.ranges))
