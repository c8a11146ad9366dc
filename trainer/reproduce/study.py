"""The papers' runs as jobs on joblib or Dask, then their report."""

import signal
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import joblib
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from trainer import methods
from trainer.reproduce import d3qn, qgjra, rapo, report
from trainer.reproduce.budget import Budget
from trainer.reproduce.findings import Paper
from trainer.reproduce.gauges import Trial
from trainer.reproduce.runs import Job, Run, work
from trainer.reproduce.store import Store
from xapp import plugins
from xapp.errors import BadInput, Unavailable, XappError
from xapp.parsing import quoted, suggest
from xapp.policy.policy import Policy

_PAPERS = {
    "rapo-td3": (rapo.PROBLEM, rapo.paper),
    "qgjra": (qgjra.PROBLEM, qgjra.paper),
    "d3qn": (d3qn.PROBLEM, d3qn.paper),
}
_ROUND_COST = {"backhaul": 1.0, "cell": 0.8, "aoi": 1.6, "ppo": 0.15, "dnsie": 0.1, "static": 0.1}
"""Relative, by recipe or else by problem. It serves only the estimate of the time left."""
_TRIAL_COST = 0.5
_CONNECT_S = 10
_LOST = "a worker died, perhaps for lack of memory. The finished runs are kept: run the same command to go on."


def papers(name: str | None, budget: Budget, own: Sequence[str]) -> dict[str, Paper]:
    """One paper, or all. Each of the user's `own` methods joins the paper whose problem it decides."""
    if name is not None and name not in _PAPERS:
        raise BadInput(f"there is no paper {quoted(name)}. {suggest(name, _PAPERS)}")
    chosen = {name: _PAPERS[name]} if name else _PAPERS
    by_problem: dict[str, dict[str, methods.Source]] = {problem: {} for problem, _ in chosen.values()}
    for method in own:
        source = methods.find(method)
        if not (name or isinstance(source, Policy)):
            raise BadInput(f"{method} is a function, so name the paper that it is for: {', '.join(_PAPERS)}")
        problem = source.problem.name if isinstance(source, Policy) else next(iter(by_problem))
        if problem not in by_problem:
            raise BadInput(f'{method} decides "{problem}", which is not the problem of {name}')
        by_problem[problem][method] = source
    made = {name: make(budget, by_problem[problem]) for name, (problem, make) in chosen.items()}
    if unused := set(own) - {arm.runs[0].method for paper in made.values() for arm in paper.lab.arms}:
        raise BadInput(f"{', '.join(sorted(unused))} takes none of the sizes in the paper's experiments")
    return made


def run(papers: dict[str, Paper], out: Path, cores: int | None = None, dask: str | None = None) -> None:
    """Do what `out` lacks, and report. After a stop or a failed run, the report has the experiments that finished."""
    store = Store(out)
    needed = needs(papers)
    jobs = [job for run, trials in needed.items() if (job := store.job(run, trials))]
    print(f"{len(needed) - len(jobs)} of {len(needed)} runs are already finished.", file=sys.stderr)
    stopped, failures = False, []
    try:
        if jobs:
            with _stop_on_sigterm(), closing(_on_cluster(jobs, dask) if dask else _on_cores(jobs, cores)) as finished:
                failures = _collect(jobs, finished, store)
    except KeyboardInterrupt:
        stopped = True
    for paper in papers.values():
        for arm in paper.lab.arms:
            arm.load(store)
    report.write(papers, out)
    print(f"Wrote {out / 'index.html'}")
    if stopped:
        raise KeyboardInterrupt
    if failures:
        listed = "".join(f"\n  {failure}" for failure in failures)
        raise XappError(
            f"{len(failures)} of {len(jobs)} runs failed. The rest are kept, and a rerun tries these:{listed}"
        )


def needs(papers: dict[str, Paper]) -> dict[Run, list[Trial]]:
    """Each run once. Those that train nothing come first, since they are quick, then the headline runs."""
    trials: dict[Run, dict[Trial, None]] = defaultdict(dict)
    seeds: dict[Run, int] = defaultdict(int)
    for paper in papers.values():
        for arm in paper.lab.arms:
            for run in arm.runs:
                trials[run][arm.trial] = None
                seeds[run] = max(seeds[run], len(arm.runs))
    return {run: list(trials[run]) for run in sorted(trials, key=lambda run: (run.rounds > 0, -seeds[run], run.seed))}


def _cost(job: Job) -> float:
    run = job.run
    rounds = 0 if job.actor else run.rounds
    return rounds * _ROUND_COST.get(run.method, _ROUND_COST[run.problem]) + _TRIAL_COST * len(job.trials)


def _collect(jobs: list[Job], finished: Iterator[Job], store: Store) -> list[str]:
    failures = []
    costs = {job.run: _cost(job) for job in jobs}
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    # Jobs take minutes, so the speed is judged over the whole command.
    with Progress(*columns, console=console, refresh_per_second=1, speed_estimate_period=1e9) as bar:
        task = bar.add_task(f"0 of {len(jobs)} runs", total=sum(costs.values()))
        for count, job in enumerate(finished, start=1):
            store.keep(job)
            if job.error:
                failures.append(f"{job.run}: {job.error}")
            bar.update(task, advance=costs[job.run], description=f"{count} of {len(jobs)} runs")
            console.print(f"{count}/{len(jobs)} {job.run}: {job.error or 'finished'}")
    return failures


def _on_cores(jobs: list[Job], cores: int | None) -> Generator[Job]:
    with joblib.parallel_config("loky", n_jobs=cores or -1, inner_max_num_threads=1):
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        try:
            yield from parallel(joblib.delayed(work)(job) for job in jobs)
        except BrokenExecutor:
            raise XappError(_LOST) from None


def _on_cluster(jobs: list[Job], address: str) -> Generator[Job]:
    """Not through joblib, which runs everything in this process when the cluster has one worker."""
    from distributed import Client, KilledWorker, as_completed

    try:
        client = Client(address, timeout=_CONNECT_S)
    except (OSError, ValueError) as error:
        raise Unavailable(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        # Runs seed torch's global generator, so two in one process would not repeat.
        if set(client.nthreads().values()) - {1}:
            raise BadInput("each Dask worker must have one thread. Start them with --nthreads 1 --nworkers N.")
        client.run(plugins.use, plugins.modules_in_use())
        futures = (client.submit(partial(work, job), pure=False, priority=-place) for place, job in enumerate(jobs))
        try:
            for future in as_completed(futures):
                yield future.result()
        except KilledWorker:
            raise XappError(_LOST) from None


@contextmanager
def _stop_on_sigterm() -> Iterator[None]:
    """As on Ctrl-C, so that the workers end too."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
