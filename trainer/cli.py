"""The `xapp-train` command."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn
from typer import Argument, Exit, Option

from simulator.replay.options import PrbsOption, SlicesOption
from simulator.traces import printable, read_slices, read_traces
from trainer import evaluation, methods, tables
from trainer.extra import need_extra
from trainer.reproduce.command import reproduce
from xapp import commands, plugins
from xapp.client import Client
from xapp.errors import BadInput, XappError
from xapp.oran.messages import DEFAULT_POLICY as QUOTA
from xapp.parsing import quoted
from xapp.policy.policy import Policy
from xapp.problems import all_problems, get_problem
from xapp.problems.scenario_file import load_scenario

app = commands.command_group("Train policies for the xApp, and score them.")

_PROBLEMS = ", ".join(plugins.names(plugins.PROBLEMS, installed_only=True))
_ScenarioFile = Annotated[Path | None, Option(help="A TOML file of scenario keys.")]
_Seed = Annotated[int, Option(min=0, max=2**32 - 1)]
_Json = Annotated[bool, Option("--json", help="Print the scores as JSON.")]


@app.command()
def run(
    problem: Annotated[str, Argument(help=_PROBLEMS)],
    out: Annotated[Path, Option(help="The policy file to write. The learning curve and checkpoint go beside it.")],
    recipe: Annotated[
        str | None,
        Option(help="The method. `xapp-train recipes` lists them.", show_default="tuned, or quota with --trace"),
    ] = None,
    scenario: _ScenarioFile = None,
    trace: Annotated[list[Path] | None, Option(help="Train on this recorded trace or folder too. Repeat it.")] = None,
    slices: SlicesOption = None,
    prbs: PrbsOption = None,
    seed: _Seed = 0,
    rounds: Annotated[int | None, Option(min=1, help="How long to train. Each recipe has its own default.")] = None,
    push: Annotated[str | None, Option(metavar="URL", help="Send the policy to a running xApp, as a canary.")] = None,
    name: Annotated[
        str | None, Option(help="The policy's name in that xApp. The default is the problem's, or quota.")
    ] = None,
    as_json: _Json = False,
) -> None:
    """Train, evaluate and export a policy. After Ctrl-C or a crash, the same command goes on from where it stopped."""
    need_extra("training", "onnxscript")
    from trainer import run as runs
    from trainer.recipe import get_recipe

    if not trace and (slices or prbs):
        raise BadInput("--slice and --prbs describe a trace, but there is no --trace")
    if trace and problem != "cell":
        raise BadInput(f'--trace: traces are of problem "cell", not {quoted(problem)}')
    client = Client(push) if push else None  # It refuses a malformed URL now, and connects only when used.
    recipe = recipe or (QUOTA if trace else "tuned")
    name = name or (QUOTA if recipe == QUOTA else problem)
    chosen = get_recipe(problem, recipe)
    traces = read_traces(trace, read_slices(slices or []), prbs) if trace else []
    for each in traces:
        for note in (*each.notes, *["has one slice, so nothing to learn"] * (len(each.slices) == 1)):
            print(printable(f"note: {each.name}: {note}"), file=sys.stderr)
    settings = (
        chosen.scenario if scenario is None and chosen.scenario else load_scenario(get_problem(problem), scenario)
    )
    job = runs.Job(problem, recipe, settings, seed, rounds or chosen.rounds, runs.digest(traces))
    if runs.checkpoint_path(out).exists():
        print(f"Resuming from {runs.checkpoint_path(out)}", file=sys.stderr)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TextColumn("{task.fields[latest]}"))
    try:
        with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
            task = bar.add_task(f"{problem} {recipe}", total=job.rounds, latest="")
            scores = runs.run(job, out, lambda done, row: bar.update(task, completed=done, latest=_latest(row)), traces)
    except KeyboardInterrupt:
        print("Stopped. Run the same command to go on from here.", file=sys.stderr)
        raise Exit(130) from None

    _print(scores, as_json)
    notes = sys.stderr if as_json else sys.stdout
    print(tables.verdict(scores.results[0]), f"Wrote {out} and {runs.curve_path(out)}.", sep="\n", file=notes)
    if traces:
        print(f"Those scores are on modelled cells. For your traces: xapp-sim replay PATH --policy {out}", file=notes)
    if client:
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
    prepared = {name: methods.prepare(name, source, kind, settings) for name, source in sources.items()}
    scores = evaluation.evaluate(
        kind.name, settings, {name: method.decide for name, method in prepared.items()}, networks, seed
    )
    for result, method in zip(scores.results, prepared.values(), strict=False):
        result.about = method.about
    _print(scores, as_json)
    if csv:
        tables.write_results(scores, csv)


@app.command()
def recipes() -> None:
    """List each problem's recipes."""
    need_extra("training", "onnxscript")
    from trainer.recipe import get_recipes

    for problem in all_problems():
        print(problem.name)
        for name, recipe in get_recipes(problem.name).items():
            print(f"  {name:<18}{recipe.summary}")


app.command()(reproduce)


def main() -> None:
    commands.run(app)


def _latest(row: dict[str, float]) -> str:
    return f"score {row['score']:.3f}" if "score" in row else ""


def _print(scores: evaluation.Evaluation, as_json: bool) -> None:
    if as_json:
        print(msgspec.json.encode(scores).decode())
    else:
        tables.show(scores)


def _push(client: Client, name: str, path: Path) -> str:
    """What it is there now. The file that is already live does not become a canary."""
    try:
        with client:
            known = any(policy["name"] == name for policy in client.policies())
            pushed = client.push(name, path.read_bytes(), stage="canary" if known else "live")
    except XappError as error:
        raise XappError(f"{path} is written, but was not pushed (`xapp policy push` can send it): {error}") from None
    return "the live version" if pushed["stage"] == "live" else "a canary"
