"""The runs of some studies as tasks on joblib or Dask, and then their report."""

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

from trainer.compare import report
from trainer.compare.cache import RunCache
from trainer.compare.metrics import EvalSet
from trainer.compare.plan import Plan
from trainer.compare.runs import Run, Task, work
from trainer.run import on_stop
from xapp import plugins
from xapp.errors import BadInput, Unavailable, XappError

_CONNECT_S = 10
_LOST = "a worker died, perhaps for lack of memory. The finished runs are kept: run the same command to go on."


def run(title: str, plans: Sequence[Plan], out: Path, cores: int | None = None, dask: str | None = None) -> None:
    """Do what `out` lacks, and report. After a stop or a failed run, the report has the seeds that finished."""
    cache = RunCache(out)
    tasks, total = pending(plans, cache), len(needs(plans))
    print(f"{total - len(tasks)} of {total} runs are already finished.", file=sys.stderr)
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
    report.write(title, plans, cache, out)
    print(f"Wrote {out / 'index.html'}")
    if stopped:
        raise KeyboardInterrupt
    if failures:
        summary = f"{len(failures)} of {len(tasks)} runs failed. The rest are kept, and a rerun tries these:"
        raise XappError("\n  ".join([summary, *failures]))


def needs(plans: Sequence[Plan]) -> dict[Run, list[EvalSet]]:
    """Return each run's tests. The runs go seed by seed, so that whatever has finished is balanced, and sweeps last."""
    wanted = [(run, method) for plan in plans for method in plan.methods for run in method.runs]
    eval_sets: dict[Run, dict[EvalSet, None]] = defaultdict(dict)
    for run, method in sorted(wanted, key=lambda pair: (pair[1].sweep, pair[0].seed, pair[1].learns)):
        eval_sets[run][method.eval_set] = None
    return {run: list(each) for run, each in eval_sets.items()}


def pending(plans: Sequence[Plan], cache: RunCache) -> list[Task]:
    """Return what is left to do."""
    exports = any(plan.study.exports for plan in plans)
    return [task for run, eval_sets in needs(plans).items() if (task := cache.task(run, eval_sets, exports))]


def _collect(tasks: list[Task], finished: Iterator[Task], cache: RunCache) -> list[str]:
    failures = []
    costs = {task.run: task.rounds_left + len(task.eval_sets) for task in tasks}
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
