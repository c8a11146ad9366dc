"""One training run: rounds, checkpoints, the learning curve, and the export."""

import hashlib
import pickle
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from simulator.traces import Trace
from trainer.evaluation import Evaluation, check_scenario, evaluate
from trainer.export import export, with_evaluation
from trainer.methods import about, unaided
from trainer.recipe import Row, Training, get_recipe
from trainer.tables import write_csv
from xapp.errors import BadInput
from xapp.files import write_atomically
from xapp.policy.metadata import Metadata, version_of
from xapp.policy.writing import scenario_keys
from xapp.problems.base import ScenarioConfig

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


@dataclass
class RunState:
    """A run between two rounds. A checkpoint is its pickle, with the state of torch's generator."""

    job: Job
    training: Training
    curve: list[Row] = field(default_factory=list)
    seconds: float = 0.0
    """Spent in the rounds so far, by the clock. `cpu_s` is their CPU time."""
    cpu_s: float = 0.0


def digest(traces: Sequence[Trace]) -> str:
    """Return a hash of the traces' contents, or an empty string if there are none."""
    hashed = hashlib.sha256()
    for trace in traces:
        for array in (trace.prbs, trace.slice_of, trace.present, trace.demand_prbs, trace.bps_per_prb):
            hashed.update(np.asarray(array).tobytes())
    return hashed.hexdigest() if traces else ""


def checkpoint_path(out: Path) -> Path:
    """Return where an unfinished run of this policy file is kept."""
    return out.with_name(f"{out.name}.checkpoint")


def curve_path(out: Path) -> Path:
    """Return where this policy file's learning curve is written."""
    return out.with_name(f"{out.stem}.curve.csv")


def train(job: Job, traces: Sequence[Trace] = (), resumed: RunState | None = None) -> Iterator[RunState]:
    """Train to the job's last round. Yield the state at the start, and again after each round. It touches no file."""
    torch.set_num_threads(1)  # Sums depend on the number of threads, and a seed must repeat.
    state = resumed or RunState(job, _start(job, traces))
    yield state
    while len(state.curve) < job.rounds:
        began, began_cpu = time.monotonic(), time.thread_time()
        row = state.training.advance()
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
    with on_stop(lambda number, _: stops.append(number)):
        for state in rounds:
            on_round(len(state.curve), state.curve[-1])
            if stops:
                break
            if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                saved_at = _save(state, out)
        _save(state, out)
    if stops:
        raise KeyboardInterrupt
    content, evaluation = _policy_file(state)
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


def _start(job: Job, traces: Sequence[Trace]) -> Training:
    config = get_recipe(job.problem, job.recipe).config
    torch.manual_seed(job.seed)
    if not traces:
        return config.start(job.scenario, job.seed, job.rounds)
    if not hasattr(config, "start_on_traces"):
        raise BadInput(f'recipe "{job.recipe}" of {job.problem} cannot train on traces. Use: ran --recipe tuned')
    training: Training = config.start_on_traces(job.scenario, job.seed, job.rounds, traces)
    return training


def _policy_file(state: RunState) -> tuple[bytes, Evaluation]:
    """Export the actor and score the exported graph. Return the file, whose metadata holds those scores, and them."""
    job, artifact = state.job, state.training.artifact
    recipe = get_recipe(job.problem, job.recipe)
    metadata = Metadata(
        problem=job.problem,
        codec=recipe.codec,
        ranges=artifact.ranges,
        scenario=scenario_keys(job.scenario),
        recipe=job.recipe,
        seed=job.seed,
        reward=recipe.reward,
        departures=list(recipe.departures),
        settings=vars(recipe.config) | artifact.settings | {"steps": state.curve[-1]["steps"], "rounds": job.rounds},
        checks=[],
    )
    content, policy = export(artifact.actor, metadata, [job.scenario, *artifact.check_scenarios])
    evaluation = evaluate(job.problem, job.scenario, {"policy": unaided(policy, job.scenario)})
    content = with_evaluation(content, policy.metadata, asdict(evaluation))
    evaluation.results[0].about = about(policy, job.scenario) | {"version": version_of(content)}
    return content, evaluation


def _resume(job: Job, path: Path) -> RunState | None:
    if not path.exists():
        return None
    try:
        state, generator = cast(tuple[RunState, torch.Tensor], pickle.loads(path.read_bytes()))
        differing = ", ".join(key for key, value in vars(job).items() if value != getattr(state.job, key))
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
