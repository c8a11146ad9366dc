"""The `xapp-train` command."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from typer import Argument, Exit, Option

from simulator.replay import options
from simulator.traces import printable, read_slices, read_traces
from trainer import evaluation, methods, tables
from trainer.settings import described, read_pairs
from xapp import commands, plugins
from xapp.client import Client
from xapp.errors import BadInput, XappError
from xapp.parsing import quoted, suggest
from xapp.policy.policy import Policy
from xapp.policy.resolve import resolve_policy
from xapp.policy.shipped import shipped_files
from xapp.problems import all_problems, get_problem
from xapp.problems.scenario_file import load_scenario

app = commands.command_group("Train policies for the xApp, and score them.")

_PROBLEMS = ", ".join(plugins.names(plugins.PROBLEMS, installed_only=True))
_ScenarioFile = Annotated[Path | None, Option(help="A TOML file of scenario keys.")]
_Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
_Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting. `xapp-train recipes NAME` lists them. Repeatable."),
]
_Rounds = Annotated[int | None, Option(min=1, help="How long to train. Each recipe has its own default.")]
_Budget = Literal["default", "paper"]
_KEPT = "Stopped. The finished runs are kept: run the same command to go on."
_RESULTS = Path("results")
_Folder = Annotated[Path, Option(metavar="DIR", help="The report's folder. Finished runs are kept in it.")]
_Jobs = Annotated[int | None, Option(min=1, max=1024, help="Runs at a time. The default is one a core.")]
_Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
_Json = Annotated[bool, Option("--json", help="Print the scores as JSON.")]


@app.command()
def run(
    problem: Annotated[str, Argument(help=_PROBLEMS)],
    out: Annotated[Path, Option(help="The policy file to write. The learning curve and checkpoint go beside it.")],
    recipe: Annotated[str | None, Option(help="`xapp-train recipes` lists them.", show_default="tuned")] = None,
    pairs: _Settings = None,
    start: Annotated[
        str | None,
        Option("--from", metavar="FILE", help="Go on from this policy, by default with its recipe and scenario."),
    ] = None,
    scenario: _ScenarioFile = None,
    trace: Annotated[list[Path] | None, Option(help="Learn from this recording or folder. Repeat it.")] = None,
    slices: options.SlicesOption = None,
    needs: options.NeedsOption = None,
    delays: options.DelaysOption = None,
    weights: options.WeightsOption = None,
    offers: options.OffersOption = None,
    prbs: options.PrbsOption = None,
    seed: _Seed = 0,
    rounds: _Rounds = None,
    push: Annotated[str | None, Option(metavar="URL", help="Send the policy to a running xApp, as a canary.")] = None,
    name: Annotated[str | None, Option(help="The policy's name in that xApp. The default is the problem's.")] = None,
    as_json: _Json = False,
) -> None:
    """Train, evaluate and export a policy. After Ctrl-C or a crash, the same command goes on from where it stopped."""
    _need_extra("training", "onnxscript", "tensorboard")
    from trainer import run as runs
    from trainer.ran import own_cell

    if not trace and (slices or needs or delays or weights or offers or prbs):
        raise BadInput("--slice, --need, --delay, --weight, --offer and --prbs describe a trace: add --trace")
    if trace and problem != "ran":
        raise BadInput(f'--trace: traces train problem "ran", not {quoted(problem)}. Use: xapp-train run ran --trace')
    client = Client(push) if push else None  # It refuses a malformed URL now, and connects only when used.
    name = name or problem
    content = _policy_content(start)
    traces = read_traces(trace, read_slices(slices or []), prbs) if trace else []
    traces, later = own_cell.split(traces, options.read_slas(traces, needs, delays, weights, offers))
    if traces:
        content, rounds = content or own_cell.live_or_shipped(client, name), rounds or own_cell.ROUNDS
    job = runs.plan_job(problem, recipe, read_pairs(pairs or ()), scenario, seed, rounds, content)
    for each in traces:
        for note in (*each.notes, *["has one slice, so nothing to learn"] * (len(each.slices) == 1)):
            print(printable(f"note: {each.name}: {note}"), file=sys.stderr)
    job = replace(job, traces=runs.digest(traces))
    if runs.checkpoint_path(out).exists():
        print(f"Resuming from {runs.checkpoint_path(out)}", file=sys.stderr)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[latest]}"))
    bar = Progress(*columns, console=Console(stderr=True), refresh_per_second=2)
    with _resumable("Stopped. Run the same command to go on from here."), bar:
        task = bar.add_task(f"{problem} {job.recipe}", total=job.rounds, latest="")
        scores = runs.run(job, out, lambda done, row: bar.update(task, completed=done, latest=_latest(row)), traces)

    held_out = own_cell.judge(later, Policy(content), Policy(out.read_bytes())) if traces else None
    if held_out:
        scores.results[0].about["held_out"] = asdict(held_out)
    _print(scores, as_json)
    notes = sys.stderr if as_json else sys.stdout
    print(tables.verdict(scores.results[0]), file=notes)
    print(f"Wrote {out}, with its curve in {runs.curve_path(out)} and {runs.tensorboard_path(out)}.", file=notes)
    if held_out:
        print(f"Those scores are on modelled cells. {held_out}", file=notes)
    if client and held_out and not held_out.wins:
        print(f"It was not pushed to {push}.", file=notes)
    elif client:
        print(f'Pushed it to {push}, where it is {_push(client, name, out)} of "{name}".', file=notes)


@app.command()
def evaluate(
    names: Annotated[list[str], Argument(metavar="NAME|FILE|module:callable...", help="What to score.")],
    scenario: _ScenarioFile = None,
    problem: Annotated[
        str | None, Option(help=f"{_PROBLEMS}. The default is the first policy's, or the first.")
    ] = None,
    networks: Annotated[int, Option(min=30, max=10_000, help="Each runs one episode.")] = evaluation.NETWORKS,
    seed: _Seed = evaluation.SEED,
    as_json: _Json = False,
    csv: Annotated[Path | None, Option(help="Also write the scores to this CSV file.")] = None,
) -> None:
    """Score each method alone, with no fallback, beside the rule and the optimum, on the same periods.

    Without --scenario, the scenario is the first policy's own.
    """
    sources = {name: methods.find(name) for name in names}
    first = next((source for source in sources.values() if isinstance(source, Policy)), None)
    kind = get_problem(problem or (first.problem.name if first else plugins.names(plugins.PROBLEMS)[0]))
    settings = first.scenario if first and first.problem is kind and not scenario else load_scenario(kind, scenario)
    for source in sources.values():
        if isinstance(source, Policy) and source.problem is kind:
            settings = source.codec.simulated(settings)
    prepared = {name: methods.prepare(name, source, kind, settings) for name, source in sources.items()}
    scores = evaluation.evaluate(kind.name, settings, prepared, networks, seed)
    for result, source in zip(scores.results, sources.values(), strict=False):
        result.about = methods.about(source, settings)
    _print(scores, as_json)
    if csv:
        tables.write_results(scores, csv)


@app.command()
def recipes(
    name: Annotated[str | None, Argument(help="A recipe, to list its settings, or a problem.")] = None,
    problem: Annotated[str | None, Option(help="Only this problem's.")] = None,
    ablations: Annotated[bool, Option("--ablations", help="Also list the papers' methods less an ingredient.")] = False,
) -> None:
    """List each problem's recipes, or the settings of one."""
    _need_extra("training", "onnxscript")
    from trainer.recipe import get_recipes

    problems = [get_problem(problem)] if problem else all_problems()
    listed = {each.name: get_recipes(each.name) for each in problems}
    if name is None or name in listed:
        for heading in [name] if name else listed:
            shown = ((key, each.summary) for key, each in listed[heading].items() if ablations or not each.ablation)
            tables.show_list(heading, shown)
        return
    alike = defaultdict(list)
    for each, table in listed.items():
        if recipe := table.get(name):
            alike[recipe.summary, recipe.rounds, tuple(described(recipe.config))].append(each)
    if not alike:
        raise BadInput(f"there is no recipe {quoted(name)}. {suggest(name, set(listed).union(*listed.values()))}")
    for (summary, rounds, settings), names in alike.items():
        tables.show_list(f"{name} on {', '.join(names)}, for {rounds} rounds: {summary}", settings)


@app.command()
def compare(
    problem: Annotated[str, Argument(help=_PROBLEMS)],
    texts: Annotated[
        list[str],
        Argument(metavar="METHOD...", help="RECIPE[,KEY=VALUE...], a baseline, a policy, or module:callable."),
    ],
    out: _Folder = _RESULTS,
    seeds: Annotated[int, Option(min=1, max=100, help="Each trains every recipe anew, and has its own tests.")] = 5,
    scenario: Annotated[list[Path] | None, Option(help="A TOML file of scenario keys. Repeatable.")] = None,
    train_on: Annotated[Path | None, Option(help="Train in this scenario alone, and test in each --scenario.")] = None,
    pairs: _Settings = None,
    rounds: _Rounds = None,
    networks: Annotated[int, Option(min=1, max=10_000, help="For each seed's tests. Each runs one episode.")] = 100,
    jobs: _Jobs = None,
    dask: _Dask = None,
) -> None:
    """Train and score methods over seeds, and report their paired differences and curves. Run it again to go on."""
    _check_workers(jobs, dask)
    from trainer.compare import scores, workers
    from trainer.compare.study import Budget

    kind, budget = get_problem(problem), Budget(rounds, seeds, read_pairs(pairs or ()))
    files: list[Any] = scenario or [train_on]
    scenarios = {str(path or "the default scenario"): load_scenario(kind, path) for path in files}
    trained_in = load_scenario(kind, train_on) if train_on else None
    plan = scores.plan_comparison(problem, texts, scenarios, budget, networks, trained_in)
    with _resumable(_KEPT):
        workers.run(f"Methods compared on {problem}", [plan], out, jobs, dask)


@app.command()
def reproduce(
    paper: Annotated[str | None, Argument(help="rapo-td3, qgjra or d3qn. The default is all three.")] = None,
    out: _Folder = _RESULTS,
    seeds: Annotated[int | None, Option(min=1, max=100, help="Seeds for every experiment, sweeps included.")] = None,
    own: Annotated[
        list[str] | None,
        Option("--with", metavar="METHOD", help="A policy's name or file, or module:callable, to compare. Repeatable."),
    ] = None,
    budget: Annotated[_Budget, Option(help="With paper, the sweeps too take the papers' budgets.")] = "default",
    quick: Annotated[bool, Option("--quick", help="A trial of every experiment, in a few minutes.")] = False,
    jobs: _Jobs = None,
    dask: _Dask = None,
) -> None:
    """Run the papers' comparisons, and write a report of their figures and claims. Run it again to go on."""
    _check_workers(jobs, dask)
    if quick and budget == "paper":
        raise BadInput("--quick and --budget paper are two budgets. Choose one.")
    from trainer.compare import workers
    from trainer.reproduce import TITLE, plans

    with _resumable(_KEPT):
        workers.run(TITLE, plans(paper, "quick" if quick else budget, seeds, own or []), out, jobs, dask)


def main() -> None:
    """Run the command."""
    commands.run(app)


def _need_extra(purpose: str, *modules: str) -> None:
    """Refuse a command whose modules are missing, as they are from the base install."""
    if missing := [module for module in ("torch", *modules) if not find_spec(module)]:
        raise BadInput(f"{purpose} needs {', '.join(missing)}. Install the extra: pip install 'slicing-xapp[train]'")


def _check_workers(jobs: int | None, dask: str | None) -> None:
    _need_extra("comparing", "joblib", "onnxscript", "stable_baselines3", "tensorboard")
    if dask and not find_spec("distributed"):
        raise BadInput("--dask needs Dask: pip install 'dask[distributed]'")
    if jobs and dask:
        raise BadInput("--jobs counts this machine's cores, and --dask uses a cluster's. Choose one.")


def _policy_content(name: str | None) -> bytes:
    """Return the checked content of a shipped policy or a file, or nothing for no name."""
    if name is None:
        return b""
    if not resolve_policy(name):
        raise BadInput(f"--from: {quoted(name)} is no file or shipped policy. {suggest(name, shipped_files())}")
    return shipped_files().get(name, Path(name)).read_bytes()


@contextmanager
def _resumable(message: str) -> Iterator[None]:
    """On Ctrl-C, say how to go on, and exit as an interrupted command does."""
    try:
        yield
    except KeyboardInterrupt:
        print(message, file=sys.stderr)
        raise Exit(130) from None


def _latest(row: dict[str, float]) -> str:
    return f"score {row['score']:.3f}" if "score" in row else ""


def _print(scores: evaluation.Evaluation, as_json: bool) -> None:
    if as_json:
        print(msgspec.json.encode(scores).decode())
    else:
        tables.show(scores)


def _push(client: Client, name: str, path: Path) -> str:
    """Push the file, and return what it became. The file that is already live does not become a canary."""
    try:
        with client:
            known = any(policy["name"] == name for policy in client.policies())
            pushed = client.push(name, path.read_bytes(), stage="canary" if known else "live")
    except XappError as error:
        raise XappError(f"{path} is written, but was not pushed (`xapp policy push` can send it): {error}") from None
    return "the live version" if pushed["stage"] == "live" else "a canary"
