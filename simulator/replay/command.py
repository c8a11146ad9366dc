"""`xapp-sim replay`."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option, echo

from simulator.replay import options
from simulator.replay.slas import with_stated
from simulator.traces import read_slices, read_traces
from xapp.errors import BadInput
from xapp.parsing import quoted
from xapp.policy.policy import Policy

DEFAULT_PLOT = Path("replay.svg")
DEFAULT_POLICY = "ran"


def replay_traces(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Recordings, or Colosseum files or folders.")],
    policies: Annotated[
        list[str] | None,
        Option(
            "--policy",
            metavar="NAME|FILE|module:callable",
            help="A policy of problem ran, or rule, even-split or even-minimums. Repeat it.",
            show_default=DEFAULT_POLICY,
        ),
    ] = None,
    static: options.StaticOption = None,
    slices: options.SlicesOption = None,
    needs: options.NeedsOption = None,
    delays: options.DelaysOption = None,
    weights: options.WeightsOption = None,
    offers: options.OffersOption = None,
    prbs: options.PrbsOption = None,
    load: Annotated[float, Option(min=0.001, max=1000, help="Multiply the recorded demand by this.")] = 1.0,
    report_s: Annotated[
        float | None,
        Option(min=0.01, max=60, help="Seconds from one decision to the next.", show_default="as recorded, or 1"),
    ] = None,
    plot_path: Annotated[
        Path | None, Option("--plot", help="The SVG file to draw.", show_default=f"{DEFAULT_PLOT}, or none with --json")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Show what would have happened: play a recording under policies, static ratios and no quotas."""
    from simulator.replay import compare, methods, results, text  # Here, so that other commands start without numba.

    if math.isnan(load + (report_s or 0)):
        raise BadInput("--load and --report-s take numbers")
    if plot_path and plot_path.suffix.lower() != ".svg":
        raise BadInput(f"--plot: the picture is SVG, so give a name that ends in .svg, not {quoted(plot_path.name)}")
    names = policies or [DEFAULT_POLICY]
    sources = methods.find(names)
    traces = options.with_static(read_traces(paths, read_slices(slices or []), prbs), static)
    stated = options.read_slas(traces, needs, delays, weights, offers)

    summaries, busiest, most_bits = [], None, -1.0
    for trace in traces:
        played = compare.replay(with_stated(trace, stated), sources, report_s, load)
        summaries.append(results.summarise(played))
        if (bits := sum(summaries[-1].offered_bits.values())) > most_bits:
            busiest, most_bits = played, bits
        if not as_json:
            text.show(summaries[-1])
    assert busiest is not None

    total = results.combine(summaries) if len(summaries) > 1 else summaries[0]
    if as_json:
        versions = {label: source.version for label, source in sources.items() if isinstance(source, Policy)}
        about = {"policy": names[0], "version": versions.get(next(iter(sources))), "versions": versions}
        settings = {"load": load, "report_s": busiest.scenario.period_s}
        echo(msgspec.json.encode(about | settings | {"rows": total.rows, "results": total.results, "cells": summaries}))
    elif len(summaries) > 1:
        text.show(total)
    if path := plot_path or (None if as_json else DEFAULT_PLOT):
        from simulator.replay.plot import plot  # Here, so that the other commands start without matplotlib.

        plot(busiest, path)
        echo(f"Drew {'the busiest cell' if len(summaries) > 1 else 'it'} in {path}.", err=as_json)
