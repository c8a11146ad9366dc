"""Figures as PNG and PDF."""

import warnings
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from trainer.compare.findings import Figure, Series, Subplot
from xapp.problems.arrays import Floats

_RC_PARAMS: dict[Any, Any] = {
    "font.size": 10,
    "axes.titlesize": 10,
    "text.parse_math": False,  # A user's method may have a $ in its name.
    "axes.formatter.useoffset": False,
    "pdf.fonttype": 42,
    # The layout makes no room for a label longer than its axis, or a legend wider than the figure.
    "savefig.bbox": "tight",
}
_MARKED_POINTS = 10


def draw(figure: Figure, folder: Path, trial: bool) -> None:
    """Write a figure's PNG and PDF. With `trial`, it says that it is from one."""
    subplots = figure.subplots
    columns = 1 if subplots[0].bars else min(len(subplots), 2)
    rows = -(-len(subplots) // columns)
    with matplotlib.rc_context(_RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(figsize=(9, 2.8 * rows + (1.8 if len(subplots) == 1 else 0.9)), layout="constrained")
        legend: dict[str, Artist] = {}
        for index, subplot in enumerate(subplots, start=1):
            legend |= _subplot(canvas.add_subplot(rows, columns, index), subplot)
        canvas.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
        if trial:
            canvas.suptitle("Trial run: not a result", color="#b00020", fontsize=10)
        for suffix in ("png", "pdf"):
            canvas.savefig(folder / f"{figure.name}.{suffix}", dpi=110)


def _subplot(axes: Axes, subplot: Subplot) -> dict[str, Artist]:
    axes.set(xlabel=subplot.x_label, ylabel=subplot.y_label, title=subplot.title, axisbelow=True)
    axes.grid(axis="y" if subplot.bars else "both", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    shown = [series for series in subplot.series if not np.isnan(series.samples).all()]
    if subplot.bars:
        return {each.style.label: _bars(axes, each, index, len(shown)) for index, each in enumerate(shown)}
    if subplot.log:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    few = max((len(each.x) for each in shown), default=0) <= _MARKED_POINTS
    lines = {each.style.label: _line(axes, each, few) for each in shown}
    if few and len(ticks := {tuple(each.x) for each in shown}) == 1:
        axes.set_xticks(ticks.pop())
    return lines


def _mean_and_range(series: Series) -> Floats:
    """Return the mean, the minimum and the maximum over the seeds."""
    samples = np.ma.masked_invalid(series.samples)
    return np.ma.filled(np.ma.stack((samples.mean(axis=0), samples.min(axis=0), samples.max(axis=0))), np.nan)


def _line(axes: Axes, series: Series, few: bool) -> Artist:
    mean, low, high = _mean_and_range(series)
    style = series.style
    marker = "o" if few and style.linestyle == "-" else ""
    (line,) = axes.plot(series.x, mean, color=style.colour, linestyle=style.linestyle, marker=marker, markersize=3.5)
    if len(series.samples) > 1:
        axes.fill_between(series.x, low, high, color=style.colour, alpha=0.15, linewidth=0)
    return line


def _bars(axes: Axes, series: Series, index: int, count: int) -> Artist:
    mean, low, high = _mean_and_range(series)
    groups, width = np.arange(len(series.x)), 0.84 / count
    middles = groups + (index - (count - 1) / 2) * width
    axes.set_xticks(groups, series.x)
    axes.vlines(middles, low, high, color="black", linewidth=1)
    bar: Artist = axes.bar(middles, mean, width, color=series.style.colour)[0]
    return bar
