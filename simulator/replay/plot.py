"""One replay as an SVG picture. It is drawn here since the base install has no plotting library."""

import math
from collections.abc import Mapping
from itertools import pairwise
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from simulator.replay.loop import Replay
from simulator.traces import printable
from xapp.problems.arrays import Floats

_WIDTH, _LEFT, _RIGHT, _TOP, _PANEL, _GAP = 960, 60, 190, 70, 160, 62
_POINTS = 700
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#8c6d31")
_MAX_LABEL = 24
_ROUNDING = 1e-9  # An axis is not stretched to show less.


def plot(played: Replay) -> str:
    """Demand, the first method's minimums, and every method's unmet demand, over the time that was recorded."""
    trace = played.cell.trace
    name, first = next(iter(played.methods.items()))
    offered_bps = max(float(played.offered_bps.sum()), 1e-9)
    unmet = {
        name: method.unmet_bps.sum(axis=1).cumsum() * (100 / offered_bps) for name, method in played.methods.items()
    }
    shown = _busiest_periods(played.offered_bps.sum(axis=1))
    panels = {
        "Demand, Mbit/s": dict(zip(trace.slices, played.offered_bps[shown].T / 1e6, strict=True)),
        f"Minimum ratio under {name}, % of PRBs": dict(zip(trace.slices, first.min_ratio[shown].T, strict=True)),
        "Unmet demand so far, % of all that is offered": {
            f"{key} {each[-1]:.1f}": each[shown] for key, each in unmet.items()
        },
    }
    height = _TOP + len(panels) * (_PANEL + _GAP) - 10
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {_WIDTH} {height}", width=str(_WIDTH))
    svg.set("style", "font: 13px sans-serif")
    _add(svg, "rect", width=_WIDTH, height=height, fill="white")
    _add(svg, "text", trace.name[-100:], x=_LEFT, y=26, font_size=16, font_weight="bold")
    seconds = played.cell.periods * trace.period_s
    for place, (title, lines) in enumerate(panels.items()):
        _panel(svg, _TOP + place * (_PANEL + _GAP), title, lines, seconds)
    _add(
        svg, "text", "Seconds, with gaps cut out", x=(_WIDTH - _RIGHT + _LEFT) / 2, y=height - 12, text_anchor="middle"
    )
    return tostring(svg, encoding="unicode")


def _panel(svg: Element, top: int, title: str, lines: Mapping[str, Floats], seconds: float) -> None:
    width, bottom = _WIDTH - _LEFT - _RIGHT, top + _PANEL
    highest = max(float(values.max()) for values in lines.values())
    highest = highest if highest > _ROUNDING else 1.0
    step = _round_step(highest / 4)
    highest = math.ceil(highest / step) * step
    _add(svg, "text", title, x=_LEFT, y=top - 12, font_weight="bold")
    for value in np.arange(0, highest + step / 2, step):
        y = bottom - _PANEL * value / highest
        _add(svg, "line", x1=_LEFT, x2=_LEFT + width, y1=y, y2=y, stroke="#ddd")
        _add(svg, "text", f"{value:g}", x=_LEFT - 6, y=y + 4, text_anchor="end")
    for value in np.arange(0, seconds, _round_step(seconds / 8)):
        _add(svg, "text", f"{value:g}", x=_LEFT + width * value / seconds, y=bottom + 17, text_anchor="middle")
    for place, (label, values) in enumerate(lines.items()):
        colour = _COLOURS[place % len(_COLOURS)]
        xs, ys = np.linspace(_LEFT, _LEFT + width, len(values)), bottom - _PANEL * values / highest
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))
        _add(svg, "polyline", points=points, fill="none", stroke=colour, stroke_width=1.3)
        if place < len(_COLOURS):
            _add(svg, "rect", x=_LEFT + width + 14, y=top + 20 * place + 4, width=14, height=4, fill=colour)
            _add(svg, "text", label[-_MAX_LABEL:], x=_LEFT + width + 34, y=top + 20 * place + 10)


def _busiest_periods(offered_bps: Floats) -> list[int]:
    """One from each stretch, so that a short burst still shows. A line needs two."""
    edges = np.linspace(0, len(offered_bps), min(_POINTS, len(offered_bps)) + 1).round().astype(int).tolist()
    periods = [start + int(offered_bps[start:stop].argmax()) for start, stop in pairwise(edges)]
    return periods if len(periods) > 1 else 2 * periods


def _round_step(least: float) -> float:
    decade = 10.0 ** math.floor(math.log10(least))
    return next(factor * decade for factor in (1, 2, 5, 10) if factor * decade >= least)


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> None:
    child = SubElement(parent, tag, {key.replace("_", "-"): str(value) for key, value in attributes.items()})
    child.text = text and printable(text)
