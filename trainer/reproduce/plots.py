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

from trainer.reproduce.findings import Figure, Panel, Series
from xapp.problems.arrays import Floats

_LOOK: dict[Any, Any] = {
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
    panels = figure.panels
    columns = 1 if panels[0].bars else min(len(panels), 2)
    rows = -(-len(panels) // columns)
    with matplotlib.rc_context(_LOOK), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        canvas = Canvas(figsize=(9, 2.8 * rows + (1.8 if len(panels) == 1 else 0.9)), layout="constrained")
        legend: dict[str, Artist] = {}
        for place, panel in enumerate(panels, start=1):
            legend |= _panel(canvas.add_subplot(rows, columns, place), panel)
        canvas.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
        if trial:
            canvas.suptitle("Trial run: not a result", color="#b00020", fontsize=10)
        for suffix in ("png", "pdf"):
            canvas.savefig(folder / f"{figure.name}.{suffix}", dpi=110)


def _panel(axes: Axes, panel: Panel) -> dict[str, Artist]:
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label, title=panel.title, axisbelow=True)
    axes.grid(axis="y" if panel.bars else "both", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    shown = [series for series in panel.series if not np.isnan(series.samples).all()]
    if panel.bars:
        return {each.style.label: _bars(axes, each, place, len(shown)) for place, each in enumerate(shown)}
    if panel.log:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter(FormatStrFormatter("%g"))
        axes.yaxis.set_minor_formatter(NullFormatter())
    return {each.style.label: _line(axes, each) for each in shown}


def _spread(series: Series) -> Floats:
    """The mean, the least and the most over the seeds."""
    samples = np.ma.masked_invalid(series.samples)
    spread: Floats = np.ma.stack((samples.mean(axis=0), samples.min(axis=0), samples.max(axis=0))).filled(np.nan)
    return spread


def _line(axes: Axes, series: Series) -> Artist:
    mean, least, most = _spread(series)
    style, few = series.style, len(series.x) <= _MARKED_POINTS
    marker = "o" if few and style.dashes == "-" else ""
    (line,) = axes.plot(series.x, mean, color=style.colour, linestyle=style.dashes, marker=marker, markersize=3.5)
    if len(series.samples) > 1:
        axes.fill_between(series.x, least, most, color=style.colour, alpha=0.15, linewidth=0)
    if few:
        axes.set_xticks(series.x)
    return line


def _bars(axes: Axes, series: Series, place: int, count: int) -> Artist:
    mean, least, most = _spread(series)
    groups, width = np.arange(len(series.x)), 0.84 / count
    middles = groups + (place - (count - 1) / 2) * width
    axes.set_xticks(groups, series.x)
    axes.vlines(middles, least, most, color="black", linewidth=1)
    bar: Artist = axes.bar(middles, mean, width, color=series.style.colour)[0]
    return bar
