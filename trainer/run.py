"""One training run: rounds, checkpoints, the learning curve, and the export."""

import hashlib
import pickle
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch

from simulator.traces import Trace
from trainer.evaluation import Evaluation, check_scenario, evaluate
from trainer.export import export, with_evaluation
from trainer.methods import prepare
from trainer.recipe import Training, get_recipe
from trainer.writing import write_csv, write_whole
from xapp.errors import BadInput
from xapp.policy.metadata import Metadata, version_of
from xapp.policy.policy import Policy
from xapp.policy.writing import scenario_keys
from xapp.problems.base import ScenarioConfig

CHECKPOINT_EVERY_S = 20.0


@dataclass(frozen=True)
class Job:
    """All that fixes a run's outcome."""

    problem: str
    recipe: str
    scenario: ScenarioConfig
    seed: int
    rounds: int
    traces: str = ""
    """The `digest` of those that it trains on."""


def digest(traces: Sequence[Trace]) -> str:
    hashed = hashlib.sha256()
    for trace in traces:
        for part in (trace.prbs, trace.slice_of, trace.present, trace.demand_prbs, trace.bps_per_prb):
            hashed.update(np.asarray(part).tobytes())
    return hashed.hexdigest() if traces else ""


@dataclass
class _Checkpoint:
    job: Job
    training: Training
    generator: torch.Tensor
    curve: list[dict[str, float]] = field(default_factory=list)


def checkpoint_path(out: Path) -> Path:
    return out.with_name(f"{out.name}.checkpoint")


def curve_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}.curve.csv")


def run(
    job: Job,
    out: Path,
    on_round: Callable[[int, dict[str, float]], None] = lambda done, row: None,
    traces: Sequence[Trace] = (),
) -> Evaluation:
    """Train, or go on from the checkpoint beside `out`, and write the policy file there."""
    if out.is_dir():
        raise BadInput(f"{out} is a folder. Give --out a file name, such as {out / 'policy.onnx'}.")
    check_scenario(job.problem, job.scenario)
    out.parent.mkdir(parents=True, exist_ok=True)
    state = _train(job, out, on_round, traces)
    artifact = state.training.artifact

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
    content = export(artifact.actor, metadata, [job.scenario, *artifact.check_scenarios])
    policy = Policy(content)
    method = prepare("policy", policy, policy.problem, job.scenario)
    evaluation = evaluate(job.problem, job.scenario, {"policy": method.decide})
    content = with_evaluation(content, asdict(evaluation))
    evaluation.results[0].about = method.about | {"version": version_of(content)}
    write_whole(out, content)
    checkpoint_path(out).unlink()
    return evaluation


def _train(
    job: Job, out: Path, on_round: Callable[[int, dict[str, float]], None], traces: Sequence[Trace]
) -> _Checkpoint:
    recipe = get_recipe(job.problem, job.recipe)
    torch.set_num_threads(1)  # Sums depend on the number of threads, and a seed must repeat.
    if checkpoint_path(out).exists():
        state = _resume(job, checkpoint_path(out))
    else:
        torch.manual_seed(job.seed)
        if not traces:
            training = recipe.config.start(job.scenario, job.seed, job.rounds)
        elif hasattr(recipe.config, "start_on_traces"):
            training = recipe.config.start_on_traces(job.scenario, job.seed, job.rounds, traces)
        else:
            raise BadInput(f'recipe "{job.recipe}" of {job.problem} cannot train on traces. Use: cell --recipe quota')
        state = _Checkpoint(job, training, torch.get_rng_state())
        _save(state, out)  # A folder that cannot be written fails now, and not after the training.

    saved_at = time.monotonic()
    with _deferred_stop() as stops:
        while len(state.curve) < job.rounds and not stops:
            began = time.monotonic()
            row = state.training.advance()
            seconds = (state.curve[-1]["seconds"] if state.curve else 0.0) + time.monotonic() - began
            state.curve.append(row | {"seconds": round(seconds, 3)})
            on_round(len(state.curve), row)
            if time.monotonic() - saved_at > CHECKPOINT_EVERY_S:
                _save(state, out)
                saved_at = time.monotonic()
        _save(state, out)
    if stops:
        raise KeyboardInterrupt
    return state


def _resume(job: Job, path: Path) -> _Checkpoint:
    try:
        state: _Checkpoint = pickle.loads(path.read_bytes())
        same = state.job == job
    except Exception:  # Unpickling fails in many ways.
        raise BadInput(f"{path} is damaged, or from another release. Delete it to start again.") from None
    if not same:
        differing = ", ".join(key for key, value in vars(job).items() if value != getattr(state.job, key))
        raise BadInput(f"{path} is an unfinished run with another {differing}. Delete it, or choose another --out.")
    torch.set_rng_state(state.generator)
    return state


def _save(state: _Checkpoint, out: Path) -> None:
    state.generator = torch.get_rng_state()
    write_whole(checkpoint_path(out), pickle.dumps(state))
    write_csv(state.curve, curve_path(out))


@contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Collects Ctrl-C and SIGTERM, so that a run stops between rounds, where its state is whole."""
    stops: list[int] = []
    before = {
        number: signal.signal(number, lambda received, _: stops.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield stops
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
