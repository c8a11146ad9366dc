"""One independent job: train a method if it learns, then test it. It touches no file, so any machine can run it."""

import pickle
import time
from dataclasses import dataclass, field

import numpy as np
import torch
from msgspec.structs import asdict
from torch import nn

from trainer import methods
from trainer.evaluation import RULE, Decide
from trainer.recipe import get_recipe
from trainer.reproduce.gauges import Numbers, Trial, measure, measure_yardstick
from xapp.errors import XappError
from xapp.problems import get_problem
from xapp.problems.aoi.rule import proportional_fair
from xapp.problems.base import ScenarioConfig

YARDSTICK = "yardstick"
FAIR = "fair"


@dataclass(frozen=True)
class Run:
    """All that fixes an actor. A method that is not trained here has only the first three."""

    problem: str
    method: str
    """A recipe, or else the rule, the yardstick, proportional fair, or a name that `xapp-train evaluate` takes."""
    fingerprint: str = ""
    """A recipe's hyperparameters, or the version of a policy or a user's function."""
    scenario: ScenarioConfig | None = None
    seed: int = 0
    rounds: int = 0
    looks: tuple[int, ...] = ()
    """After how many rounds it is tested on `look`, for its learning curve."""
    look: Trial | None = None

    def __str__(self) -> str:
        words = [f"{self.problem} {self.method}"]
        if self.scenario:
            keys, usual = asdict(self.scenario), asdict(type(self.scenario)())
            words += [f"seed {self.seed}", *(f"{key} {value}" for key, value in keys.items() if value != usual[key])]
        return ", ".join(words)


@dataclass
class Trained:
    curve: list[Numbers]
    """One for each look."""
    rows: list[dict[str, float]]
    """The recipe's own, one for each round."""
    cpu_s: float


@dataclass
class Job:
    """What is still to do for a run. A worker fills in the rest and hands it back."""

    run: Run
    trials: list[Trial]
    actor: bytes | None = None
    """Pickled. A job that has one trains no more."""
    trained: Trained | None = None
    tested: dict[Trial, Numbers] = field(default_factory=dict)
    error: str | None = None


def work(job: Job) -> Job:
    """A failure comes back as text, with whatever was done before it, so that the other jobs go on."""
    run = job.run
    try:
        torch.set_num_threads(1)
        if run.rounds and job.actor is None:
            job.actor, job.trained = _train(run)
        for trial in job.trials:
            job.tested[trial] = _test(job, trial)
    except XappError as error:
        job.error = str(error)
    except Exception as error:  # A run may fail in any way.
        job.error = f"{type(error).__name__}: {error}"
    return job


def _train(run: Run) -> tuple[bytes, Trained]:
    torch.manual_seed(run.seed)
    training = get_recipe(run.problem, run.method).config.start(run.scenario, run.seed, run.rounds)
    trained = Trained([], [], 0.0)
    for done in range(run.rounds + 1):
        if done:
            began = time.thread_time()
            trained.rows.append({name: float(value) for name, value in training.advance().items()})
            trained.cpu_s += time.thread_time() - began
            if not np.isfinite(list(trained.rows[-1].values())).all():
                raise XappError(f"training diverged in round {done}")
        if run.look and done in run.looks:
            trained.curve.append(_by_look(measure(run.problem, run.look, _deciding(run, training.artifact.actor))))
    return pickle.dumps(training.artifact.actor), trained


def _by_look(numbers: Numbers) -> Numbers:
    """Long episodes are kept as ten means, since a curve has many of them."""
    return {
        name: [float(part.mean()) for part in np.array_split(np.array(values), min(10, len(values)))]
        for name, values in numbers.items()
    }


def _test(job: Job, trial: Trial) -> Numbers:
    run, problem = job.run, get_problem(job.run.problem)
    if job.actor:
        decide = _deciding(run, pickle.loads(job.actor))
    elif run.method == YARDSTICK:
        return measure_yardstick(run.problem, trial)
    elif run.method in (RULE, FAIR):
        decide = problem.rule if run.method == RULE else proportional_fair
    else:
        decide = methods.prepare(run.method, methods.find(run.method), problem, trial.scenario).decide
    return measure(run.problem, trial, decide)


def _deciding(run: Run, actor: nn.Module) -> Decide:
    codec = get_problem(run.problem).codecs[get_recipe(run.problem, run.method).codec]

    def decide(reports: object) -> object:
        with torch.no_grad():
            return codec.decode(actor(torch.from_numpy(codec.encode(reports))).numpy(), reports)

    return decide
