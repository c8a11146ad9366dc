"""Draw one replay as an SVG picture."""

import math
import warnings
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from simulator.replay.compare import Replay
from simulator.traces import printable
from xapp.problems.arrays import Floats

_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#8c6d31")
_MAX_LABEL = 24
_MAX_POINTS = 400


# Names stay text, which the viewer draws in its own fonts.
@matplotlib.rc_context({"svg.fonttype": "none", "text.parse_math": False, "svg.hashsalt": "replay", "axes.grid": True})
def plot(played: Replay, path: Path) -> None:
    """Draw the demand, the first method's ratios, and every method's SLA misses so far."""
    trace, misses = played.trace, {}
    name, first = next(iter(played.methods.items()))
    for label, method in played.methods.items():
        each = method.weighted_misses(played.scenario)
        so_far = 100 * np.nancumsum(each) / max(int(np.count_nonzero(~np.isnan(each))), 1)
        misses[f"{label} {so_far[-1]:.1f}"] = so_far
    panels = {
        "Demand, Mbit/s": dict(zip(trace.slices, trace.offered_bps.T / 1e6, strict=True)),
        f"Minimum ratio under {name}, % of PRBs": dict(zip(trace.slices, first.min_ratio.T, strict=True)),
        f"Maximum ratio under {name}, % of PRBs": dict(zip(trace.slices, first.max_ratio.T, strict=True)),
        "SLA misses so far, % of all reports": misses,
    }
    duration_s = len(trace.time_s) * trace.period_s
    figure = Figure(figsize=(10, 9.5))
    figure.suptitle(printable(trace.name[-100:]))
    figure.subplots_adjust(left=0.07, right=0.77, top=0.92, bottom=0.06, hspace=0.3)
    for axes, (title, lines) in zip(figure.subplots(len(panels), sharex=True), panels.items(), strict=True):
        axes.set_prop_cycle(color=_COLOURS)
        drawn = [axes.plot(*_points(line, duration_s), linewidth=1)[0] for line in lines.values()]
        labels = [printable(label[-_MAX_LABEL:]) for label in lines][: len(_COLOURS)]
        axes.legend(drawn[: len(labels)], labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        axes.set(title=printable(title), ylim=(-2, 102) if "ratio under" in title else (0, None), xmargin=0)
    axes.set_xlabel("Seconds, with gaps cut out")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(path, format="svg", metadata={"Date": None})


def _points(line: Floats, duration_s: float) -> tuple[Floats, Floats]:
    """The times and values to draw. A long line becomes its means over equal spans, so that it can be read."""
    first = np.arange(0, len(line), math.ceil(len(line) / _MAX_POINTS))
    means = np.add.reduceat(line, first) / np.diff(first, append=len(line))
    return first * duration_s / len(line), means.round(9)
