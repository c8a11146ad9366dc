"""The papers' runs as tasks on joblib or Dask, then their report."""

import signal
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import joblib
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from trainer import methods
from trainer.reproduce import d3qn, qgjra, rapo, report
from trainer.reproduce.budget import Budget
from trainer.reproduce.cache import RunCache
from trainer.reproduce.metrics import EvalSet
from trainer.reproduce.plan import ExperimentPlan
from trainer.reproduce.runs import Run, Task, work
from trainer.run import on_stop
from xapp import plugins
from xapp.errors import BadInput, Unavailable, XappError
from xapp.parsing import quoted, suggest
from xapp.policy.policy import Policy

_PAPERS = {"rapo-td3": rapo.PAPER, "qgjra": qgjra.PAPER, "d3qn": d3qn.PAPER}
_ROUND_COST = {"backhaul": 1.0, "cell": 0.8, "aoi": 1.6, "ppo": 0.15, "dnsie": 0.1, "static": 0.1}
"""Relative, by recipe or else by problem. It serves only the estimate of the time left."""
_TEST_COST = 0.5
_CONNECT_S = 10
_LOST = "a worker died, perhaps for lack of memory. The finished runs are kept: run the same command to go on."


def papers(name: str | None, budget: Budget, own: Sequence[str]) -> dict[str, ExperimentPlan]:
    """Plan one paper, or all. Each of the user's `own` methods joins the paper whose problem it decides."""
    if name is not None and name not in _PAPERS:
        raise BadInput(f"there is no paper {quoted(name)}. {suggest(name, _PAPERS)}")
    chosen = {name: _PAPERS[name]} if name else _PAPERS
    by_problem: dict[str, dict[str, methods.Source]] = {paper.problem: {} for paper in chosen.values()}
    for method in own:
        source = methods.find(method)
        if not (name or isinstance(source, Policy)):
            raise BadInput(f"{method} is a function, so name the paper that it is for: {', '.join(_PAPERS)}")
        problem = source.problem.name if isinstance(source, Policy) else next(iter(by_problem))
        if problem not in by_problem:
            raise BadInput(f'{method} decides "{problem}", which is not the problem of {name}')
        by_problem[problem][method] = source
    plans = {name: ExperimentPlan(paper, budget, by_problem[paper.problem]) for name, paper in chosen.items()}
    if unused := set(own) - {run.method for run in needs(plans)}:
        raise BadInput(f"{', '.join(sorted(unused))} takes none of the sizes in the paper's experiments")
    return plans


def run(plans: dict[str, ExperimentPlan], out: Path, cores: int | None = None, dask: str | None = None) -> None:
    """Do what `out` lacks, and report. After a stop or a failed run, the report has the experiments that finished."""
    cache, needed = RunCache(out), needs(plans)
    tasks = [task for run, eval_sets in needed.items() if (task := cache.task(run, eval_sets))]
    print(f"{len(needed) - len(tasks)} of {len(needed)} runs are already finished.", file=sys.stderr)
    stopped, failures = False, []
    try:
        if tasks:
            finished = _on_cluster(tasks, dask) if dask else _on_cores(tasks, cores)
            # SIGTERM acts as Ctrl-C does, so that the workers end too.
            with on_stop(signal.default_int_handler), closing(finished):
                failures = _collect(tasks, finished, cache)
    except KeyboardInterrupt:
        stopped = True
    except BrokenExecutor:
        raise XappError(_LOST) from None
    for plan in plans.values():
        plan.cache = cache
    report.write(plans, out)
    print(f"Wrote {out / 'index.html'}")
    if stopped:
        raise KeyboardInterrupt
    if failures:
        summary = f"{len(failures)} of {len(tasks)} runs failed. The rest are kept, and a rerun tries these:"
        raise XappError("\n  ".join([summary, *failures]))


def needs(plans: dict[str, ExperimentPlan]) -> dict[Run, list[EvalSet]]:
    """Return each run's tests. Runs that train nothing come first, since they are quick, then the headline runs."""
    wanted = [(run, method) for plan in plans.values() for method in plan.methods for run in method.runs]
    eval_sets: dict[Run, dict[EvalSet, None]] = defaultdict(dict)
    for run, method in sorted(wanted, key=lambda pair: (pair[1].learns, -len(pair[1].runs), pair[0].seed)):
        eval_sets[run][method.eval_set] = None
    return {run: list(each) for run, each in eval_sets.items()}


def _cost(task: Task) -> float:
    round_cost = _ROUND_COST.get(task.run.method, _ROUND_COST[task.run.problem])
    return task.rounds_left * round_cost + _TEST_COST * len(task.eval_sets)


def _collect(tasks: list[Task], finished: Iterator[Task], cache: RunCache) -> list[str]:
    failures = []
    costs = {task.run: _cost(task) for task in tasks}
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (TextColumn("{task.description}"), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    # Tasks take minutes, so the speed is judged over the whole command.
    with Progress(*columns, console=console, refresh_per_second=1, speed_estimate_period=1e9) as bar:
        progress = bar.add_task(f"0 of {len(tasks)} runs", total=sum(costs.values()))
        for count, task in enumerate(finished, start=1):
            cache.save(task)
            if task.error:
                failures.append(f"{task.run}: {task.error}")
            bar.update(progress, advance=costs[task.run], description=f"{count} of {len(tasks)} runs")
            console.print(f"{count}/{len(tasks)} {task.run}: {task.error or 'finished'}")
    return failures


def _on_cores(tasks: list[Task], cores: int | None) -> Generator[Task]:
    with joblib.parallel_config("loky", n_jobs=cores or -1, inner_max_num_threads=1):
        parallel = joblib.Parallel(return_as="generator_unordered", batch_size=1)
        yield from parallel(joblib.delayed(work)(task) for task in tasks)


def _on_cluster(tasks: list[Task], address: str) -> Generator[Task]:
    """Yield tasks as Dask finishes them. joblib would run them all in this process if the cluster has one worker."""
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
        futures = (client.submit(partial(work, task), pure=False, priority=-index) for index, task in enumerate(tasks))
        try:
            for future in as_completed(futures):
                yield future.result()
        except KilledWorker:
            raise XappError(_LOST) from None
