"""Draws backhaul.png beside this file, from the shipped policy."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from simulator.backhaul import WORLD
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario

POLICY = Policy(shipped_files()["backhaul"].read_bytes())
COLOURS = {"eMBB": "#0072b2", "URLLC": "#d55e00", "mMTC": "#009e73"}


def draw_split(axes):
    reports = PROBLEM.stack([PROBLEM.example(Scenario())])
    reports.demand_bps[0, 1, 1] *= 5
    stale = replace(reports, scenario=Scenario(report_correlation=0.95))
    for shift, batch, alpha in ((-0.2, reports, 1.0), (0.2, stale, 0.5)):
        megahertz = POLICY.decide(batch)[0] / 1e6
        for (name, colour), row, top in zip(COLOURS.items(), megahertz, megahertz.cumsum(axis=0), strict=True):
            label = name if batch is reports else None
            axes.bar(np.arange(4) + shift, row, 0.36, top - row, color=colour, alpha=alpha, label=label)
    axes.set_xticks(
        range(4), [f"gain {gain}" + "\nin a surge" * (haa == 1) for haa, gain in enumerate(reports.gain[0])]
    )
    axes.set(ylabel="MHz", title="One report, fresh (dark) and at correlation 0.95 (pale)")
    axes.legend(frameon=False, loc="upper left")


def draw_staleness(axes, fleets):
    correlations, scores = np.array([1, 0.999, 0.995, 0.99, 0.98, 0.95, 0.9, 0.85, 0.8]), []
    for correlation in correlations.tolist():
        world = WORLD(Scenario(report_correlation=correlation), fleets, np.random.default_rng(0))
        world.reset()
        scores.append([world.outcome(decide(world.reports())).score.mean() for decide in (POLICY.decide, PROBLEM.rule)])
    for label, colour, line in zip(("policy backhaul", "rule"), ("#222", "#999"), np.transpose(scores), strict=True):
        axes.plot(correlations, line, "o-", color=colour, label=label, markersize=4)
    axes.set(xlabel="report_correlation", ylabel="score, of 3", title="As reports grow stale")
    axes.invert_xaxis()
    axes.legend(frameon=False)


def main(fleets=50_000):
    figure = Figure((10.5, 3.6), dpi=110, layout="constrained")
    split, staleness = figure.subplots(1, 2)
    draw_split(split)
    draw_staleness(staleness, fleets)
    for axes in (split, staleness):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(Path(__file__).with_name("backhaul.png"))


if __name__ == "__main__":
    main()
