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

from simulator.replay.options import DelaysOption, NeedsOption, PrbsOption, SlicesOption, WeightsOption, read_slas
from simulator.replay.results import Summary, combine, summarise
from simulator.replay.slas import scenario_of
from simulator.traces import printable, read_slices, read_traces
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.policy.policy import Policy
from xapp.policy.resolve import resolve_policy
from xapp.policy.shipped import shipped_files
from xapp.problems.ran import PROBLEM

DEFAULT_PLOT = Path("replay.svg")
_ANY_WIDTH = 10_000  # To fit a table to the terminal, rich would cut its numbers short.


def replay_traces(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Colosseum files or folders, or recordings.")],
    slices: SlicesOption = None,
    needs: NeedsOption = None,
    delays: DelaysOption = None,
    weights: WeightsOption = None,
    policy: Annotated[str, Option(metavar="NAME|FILE", help="A policy of problem ran.")] = "ran",
    prbs: PrbsOption = None,
    load: Annotated[float, Option(min=0.001, max=1000, help="Multiply the recorded demand by this.")] = 1.0,
    report_s: Annotated[float, Option(min=0.01, max=60, help="Seconds from one decision to the next.")] = 1.0,
    plot_path: Annotated[
        Path | None, Option("--plot", help="The SVG file to draw.", show_default=f"{DEFAULT_PLOT}, or none with --json")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Play recorded demand through a cell, and compare a policy with the rule, fixed splits and what was recorded."""
    from simulator.replay.loop import Replay, replay  # Here, so that the other commands start without numba.

    if math.isnan(load + report_s):
        raise BadInput("--load and --report-s take numbers")
    if plot_path and plot_path.suffix.lower() != ".svg":
        raise BadInput(f"--plot: the picture is SVG, so give a name that ends in .svg, not {quoted(plot_path.name)}")
    loaded = _load(policy)
    traces = read_traces(paths, read_slices(slices or []), prbs)
    stated = read_slas(traces, needs, delays, weights)

    summaries: list[Summary] = []
    busiest: Replay | None = None
    for trace in traces:
        played = replay(trace, scenario_of(trace, stated, report_s, load), Path(policy).name, loaded, load)
        summaries.append(summarise(played))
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
        raise BadInput(f'--policy: {quoted(name)} decides problem "{policy.problem.name}", but a replay needs "ran"')
    return policy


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
