"""`xapp-sim replay`."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import Argument, Option, echo

from simulator.cell.plain import grid_of_setup
from simulator.replay.cells import RecordedCell
from simulator.replay.loop import Replay, replay
from simulator.replay.options import PrbsOption, SlicesOption
from simulator.replay.results import Summary, combine, summarise
from simulator.replay.served import Served
from simulator.traces import printable, read_slices, read_traces
from xapp.errors import BadInput
from xapp.oran.messages import DEFAULT_POLICY
from xapp.parsing import quoted, suggest
from xapp.policy.policy import Policy
from xapp.policy.resolve import resolve_policy
from xapp.policy.shipped import shipped_files
from xapp.problems.cell import PROBLEM

DEFAULT_PLOT = Path("replay.svg")
RULE = "rule"
_ANY_WIDTH = 10_000  # To fit a table to the terminal, rich would cut its numbers short.


def replay_traces(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Colosseum files or folders, or recordings.")],
    slices: SlicesOption = None,
    needs: Annotated[
        list[str] | None, Option("--need", metavar="NAME=BPS", help="What one UE of a slice needs. Repeat it.")
    ] = None,
    policy: Annotated[str, Option(metavar="NAME|FILE", help="A policy of problem cell.")] = DEFAULT_POLICY,
    prbs: PrbsOption = None,
    load: Annotated[float, Option(min=0.001, max=1000, help="Multiply the recorded demand by this.")] = 1.0,
    report_s: Annotated[float, Option(min=0.01, max=60, help="Seconds from one decision to the next.")] = 1.0,
    plot_path: Annotated[
        Path | None, Option("--plot", help="The SVG file to draw.", show_default=f"{DEFAULT_PLOT}, or none with --json")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Play recorded demand through a cell, and compare a policy with the rule, fixed splits and what was recorded."""
    if math.isnan(load + report_s):
        raise BadInput("--load and --report-s take numbers")
    if plot_path and plot_path.suffix.lower() != ".svg":
        raise BadInput(f"--plot: the picture is SVG, so give a name that ends in .svg, not {quoted(plot_path.name)}")
    loaded = _load(policy)
    traces = read_traces(paths, read_slices(slices or []), prbs)
    ue_bps = _read_needs(needs or [], {name for trace in traces for name in trace.slices})

    summaries: list[Summary] = []
    busiest: Replay | None = None
    for trace in traces:
        cell = RecordedCell(trace, ue_bps)
        served = Served(loaded, grid_of_setup(cell.setup(load)))
        played = replay(cell, {Path(policy).name: served, RULE: PROBLEM.rule}, report_s, load)
        summaries.append(summarise(played, served.notes))
        if busiest is None or played.offered_bps.sum() > busiest.offered_bps.sum():
            busiest = played

    total = combine(summaries) if len(summaries) > 1 else summaries[0]
    if as_json:
        about = {"policy": policy, "version": loaded.version, "load": load, "report_s": report_s}
        echo(msgspec.json.encode({**about, "rows": total.rows, "results": total.results, "cells": summaries}))
    else:
        for summary in [*summaries, total] if len(summaries) > 1 else summaries:
            _show(summary)
    if busiest and (path := plot_path or (None if as_json else DEFAULT_PLOT)):
        from simulator.replay.plot import plot  # Here, so that the other commands start without matplotlib.

        plot(busiest, path)
        echo(f"Drew {'the busiest cell' if len(summaries) > 1 else 'it'} in {path}.", err=as_json)


def _load(name: str) -> Policy:
    if (policy := resolve_policy(name)) is None:
        raise BadInput(f"--policy: {quoted(name)} is no shipped policy or file. {suggest(name, shipped_files())}")
    if policy.problem is not PROBLEM:
        raise BadInput(f'--policy: {quoted(name)} decides problem "{policy.problem.name}", but a replay needs "cell"')
    return policy


def _read_needs(options: list[str], slices: set[str]) -> dict[str, float]:
    needs = {}
    for option in options:
        name, _, number = option.rpartition("=")
        try:
            needs[name] = float(number)
        except ValueError:
            needs[name] = math.nan
        if not name or not 0 <= needs[name] < math.inf:
            raise BadInput(f"--need: expected NAME=BPS, such as embb=4e6, but got {quoted(option)}")
        if name not in slices:
            raise BadInput(f"--need: there is no slice {quoted(name)}. {suggest(name, slices)}")
    return needs


def _show(summary: Summary) -> None:
    echo(f"{printable(summary.name)}: {summary.rows:,} rows, {summary.seconds:,.0f} s")
    heads = ["unmet demand", *(f"of {printable(name)}" for name in summary.offered_bits), "q"]
    table = Table("", box=box.SIMPLE_HEAD)
    for head in heads:
        table.add_column(Text(head), justify="right")
    for result in summary.results:
        shares = (f"{share:.2%}" for share in (result.unmet, *result.unmet_by_slice.values()))
        table.add_row(Text(printable(result.method)), *shares, f"{result.q:.4f}")
    Console(width=_ANY_WIDTH).print(table)
    for note in summary.notes:
        echo(f"note: {printable(note)}")
