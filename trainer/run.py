"""One training run: rounds, checkpoints, the learning curve, and the export."""

import hashlib
import pickle
import signal
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from simulator.traces import Trace
from trainer.curves import tensorboard_log
from trainer.evaluation import Evaluation, check_scenario, evaluate
from trainer.export import export, with_evaluation
from trainer.methods import about, unaided
from trainer.recipe import Config, Row, Training, get_recipe, get_recipes
from trainer.settings import as_text, changed, keys
from trainer.tables import write_csv
from trainer.warm_start import load_weights
from xapp.errors import BadInput, XappError
from xapp.files import write_atomically
from xapp.policy.metadata import Metadata, version_of
from xapp.policy.policy import Policy
from xapp.policy.writing import scenario_keys
from xapp.problems import get_codec, get_problem
from xapp.problems.base import ScenarioConfig
from xapp.problems.scenario_file import load_scenario

CHECKPOINT_EVERY_S = 20.0


@dataclass(frozen=True)
class Job:
    """The settings that fix a run's outcome."""

    problem: str
    recipe: str
    scenario: ScenarioConfig
    seed: int
    rounds: int
    traces: str = ""
    """The `digest` of the traces that it trains on."""
    config: Config | None = None
    """The hyperparameters, in place of the recipe's own."""
    start: bytes = b""
    """The policy file that it goes on from, if any."""

    @property
    def changes(self) -> list[str]:
        """The hyperparameters that differ from the recipe's own, as `--set` takes them."""
        usual, used = vars(get_recipe(self.problem, self.recipe).config), vars(self.hyperparameters)
        return [f"{key}={as_text(value)}" for key, value in used.items() if value != usual[key]]

    @property
    def hyperparameters(self) -> Config:
        """Those that it trains with."""
        return self.config or get_recipe(self.problem, self.recipe).config


@dataclass
class RunState:
    """A run between two rounds. A checkpoint is its pickle, with the state of torch's generator."""

    job: Job
    training: Training
    curve: list[Row] = field(default_factory=list)
    seconds: float = 0.0
    """Spent in the rounds so far, by the clock. `cpu_s` is their CPU time."""
    cpu_s: float = 0.0


def plan_job(
    problem: str,
    recipe: str | None,
    settings: Mapping[str, Any],
    scenario_file: Path | None,
    seed: int,
    rounds: int | None,
    start: bytes = b"",
) -> Job:
    """Return the job that a command asks for. What it leaves open comes from the file `start`, or else the recipe."""
    kind, scenario, recorded = get_problem(problem), None, {}
    if start:
        policy = Policy(start)
        if policy.problem is not kind:
            raise BadInput(f'the policy to start from decides "{policy.problem.name}", not "{problem}"')
        scenario = policy.scenario
        if recipe in (None, policy.metadata.recipe) and policy.metadata.recipe in get_recipes(problem):
            recipe, recorded = policy.metadata.recipe, policy.metadata.settings
    chosen = get_recipe(problem, recipe := recipe or "tuned")
    config = changed(
        chosen.config, {key: recorded[key] for key in keys(chosen.config) if key in recorded} | {**settings}
    )
    if scenario_file or not scenario:
        scenario = load_scenario(kind, scenario_file, chosen.scenario)
    return Job(problem, recipe, scenario, seed, rounds or chosen.rounds, config=config, start=start)


def digest(traces: Sequence[Trace]) -> str:
    """Return a hash of the traces' contents, or an empty string if there are none."""
    hashed = hashlib.sha256()
    for trace in traces:
        for array in (trace.prbs, trace.slice_of, trace.present, trace.demand_prbs, trace.bps_per_prb):
            hashed.update(np.asarray(array).tobytes())
        hashed.update(repr(trace.slas).encode())
    return hashed.hexdigest() if traces else ""


def checkpoint_path(out: Path) -> Path:
    """Return where an unfinished run of this policy file is kept."""
    return out.with_name(f"{out.name}.checkpoint")


def curve_path(out: Path) -> Path:
    """Return where this policy file's learning curve is written."""
    return out.with_name(f"{out.stem}.curve.csv")


def tensorboard_path(out: Path) -> Path:
    """Return the folder that has the same curve for TensorBoard."""
    return out.with_name(f"{out.stem}.tensorboard")


def train(job: Job, traces: Sequence[Trace] = (), resumed: RunState | None = None) -> Iterator[RunState]:
    """Train to the job's last round. Yield the state at the start, and again after each round. It touches no file."""
    torch.set_num_threads(1)  # Sums depend on the number of threads, and a seed must repeat.
    with _blaming_settings(job):
        state = resumed or RunState(job, _start(job, traces))
    yield state
    while len(state.curve) < job.rounds:
        began, began_cpu = time.monotonic(), time.thread_time()
        try:
            with _blaming_settings(job):
                row = state.training.advance()
        finally:  # If the actor's NaN broke the round, this is the cause to name.
            if not all(weights.isfinite().all() for weights in state.training.artifact.actor.parameters()):
                raise XappError(f"training diverged in round {len(state.curve) + 1}. Try a lower learning rate.")
        state.seconds += time.monotonic() - began
        state.cpu_s += time.thread_time() - began_cpu
        state.curve.append(row | {"seconds": round(state.seconds, 3)})
        yield state


def run(
    job: Job, out: Path, on_round: Callable[[int, Row], None] = lambda done, row: None, traces: Sequence[Trace] = ()
) -> Evaluation:
    """Train, or go on from the checkpoint beside `out`. Write the policy file there, and return its scores."""
    if out.is_dir():
        raise BadInput(f"{out} is a folder. Give --out a file name, such as {out / 'policy.onnx'}.")
    check_scenario(job.problem, job.scenario)
    out.parent.mkdir(parents=True, exist_ok=True)
    rounds = train(job, traces, _resume(job, checkpoint_path(out)))
    state, stops = next(rounds), []
    saved_at = _save(state, out)  # A folder that cannot be written fails now, and not after the training.
    # A signal only takes effect between rounds, where the state is whole.
    with tensorboard_log(tensorboard_path(out), state.curve) as log, on_stop(lambda number, _: stops.append(number)):
        for state in rounds:
            log(state.curve[-1])
            on_round(len(state.curve), state.curve[-1])
            if stops:
                break
            if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                saved_at = _save(state, out)
        _save(state, out)
    if stops:
        raise KeyboardInterrupt
    content, evaluation = policy_file(state)
    write_atomically(out, content)
    checkpoint_path(out).unlink()
    return evaluation


@contextmanager
def on_stop(handler: Callable[[int, Any], Any]) -> Iterator[None]:
    """Handle SIGINT and SIGTERM with `handler` inside the block."""
    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, handler))
        yield


@contextmanager
def _blaming_settings(job: Job) -> Iterator[None]:
    """Turn a failure into one line where a user changed the hyperparameters, since some do not go together."""
    try:
        yield
    except Exception as error:
        if isinstance(error, XappError) or not job.changes:
            raise
        raise BadInput(f"training fails with {' '.join(job.changes)}: {type(error).__name__}: {error}") from error


def _start(job: Job, traces: Sequence[Trace]) -> Training:
    config = job.hyperparameters
    torch.manual_seed(job.seed)
    if not traces:
        training = config.start(job.scenario, job.seed, job.rounds)
    elif hasattr(config, "start_on_traces"):
        training = config.start_on_traces(job.scenario, job.seed, job.rounds, traces)
    else:
        raise BadInput(f'recipe "{job.recipe}" of {job.problem} cannot train on traces. Use: --from ran --recipe tuned')
    training.artifact.codec = training.artifact.codec or get_recipe(job.problem, job.recipe).codec
    if job.start:
        load_weights(training.artifact.actor, job.start, job.problem, training.artifact.codec)
        training.artifact.settings["started_from"] = version_of(job.start)
        training.on_warm_start()
    return training


def policy_file(state: RunState) -> tuple[bytes, Evaluation]:
    """Export the actor and score the exported graph. Return the file, whose metadata holds those scores, and them."""
    job, artifact = state.job, state.training.artifact
    recipe = get_recipe(job.problem, job.recipe)
    scenario = get_codec(get_problem(job.problem), artifact.codec).simulated(job.scenario)
    settings = vars(job.hyperparameters) | artifact.settings | {"steps": state.curve[-1]["steps"], "rounds": job.rounds}
    metadata = Metadata(
        problem=job.problem,
        codec=artifact.codec,
        ranges=artifact.ranges,
        scenario=scenario_keys(scenario),
        recipe=job.recipe,
        seed=job.seed,
        reward=artifact.reward or recipe.reward,
        departures=recipe.departures_of(settings),
        settings=settings,
        checks=[],
    )
    content, policy = export(artifact.actor, metadata, [scenario, *artifact.check_scenarios])
    evaluation = evaluate(job.problem, scenario, {"policy": unaided(policy, scenario)})
    content = with_evaluation(content, policy.metadata, asdict(evaluation))
    evaluation.results[0].about = about(policy, scenario) | {"version": version_of(content)}
    return content, evaluation


def _resume(job: Job, path: Path) -> RunState | None:
    if not path.exists():
        return None
    try:
        state, generator = cast(tuple[RunState, torch.Tensor], pickle.loads(path.read_bytes()))
        differing = ", ".join(key for key, value in vars(job).items() if value != getattr(state.job, key))
        differing = differing.replace("config", "--set").replace("start", "--from")
    except Exception:  # Unpickling fails in many ways.
        raise BadInput(f"{path} is damaged, or from another release. Delete it to start again.") from None
    if differing:
        raise BadInput(f"{path} is an unfinished run with another {differing}. Delete it, or choose another --out.")
    torch.set_rng_state(generator)
    return state


def _save(state: RunState, out: Path) -> float:
    """Write the checkpoint and the curve, and return the time."""
    write_atomically(checkpoint_path(out), pickle.dumps((state, torch.get_rng_state())))
    write_csv(state.curve, curve_path(out))
    return time.monotonic()
