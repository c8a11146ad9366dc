"""What an experiment finds: figures, tables and claims, each holding every seed's numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trainer.evaluation import half_width
from xapp.problems.arrays import Floats

type Findings = Iterator[Figure | Table | Claim]

FLAG = " †"
"""After the label of a policy that was scored outside its ranges."""
REPRODUCED = 0.9
"""An effect is reproduced where ours is at least this much of the paper's."""
NO_SIZE = math.nan
"""The size of an effect of which the paper gives only the sign."""
_COLOURS = (
    "#d81b8c",
    "#1f77b4",
    "#ff7f0e",
    "#17a589",
    "#7b52ab",
    "#8c564b",
    "#9a9a1c",
    "#d62728",
    "#45b8e0",
    "#333333",
)


class Style(NamedTuple):
    """How a method is named and drawn, which is the same throughout a report."""

    label: str
    colour: str
    linestyle: str = "-"


def numbered_style(label: str, index: int, learns: bool) -> Style:
    """Return the style of a user's method."""
    return Style(label, _COLOURS[index % len(_COLOURS)], "-" if learns else "--")


@dataclass
class Estimate:
    """One number for each seed. It prints as their mean and its interval, in the format `spec`."""

    samples: Floats
    spec: str = ".3f"

    def exceeds(self, threshold: float) -> bool | None:
        """Return whether the whole interval is above `threshold`, or None if it straddles it or there is one seed."""
        mean, width = self.samples.mean(), half_width(self.samples)
        return True if mean - width > threshold else False if mean + width <= threshold else None

    def __str__(self) -> str:
        mean, width = self.samples.mean(), half_width(self.samples)
        if np.isnan(mean):
            return "–"
        return f"{mean:{self.spec}}" + ("" if math.isnan(width) else f" ± {width:{self.spec.lstrip('+')}}")


@dataclass
class Claim:
    """A paper's claim that `ours` is above `threshold`, or with `below`, under it.

    With an `effect`, the claim is of a difference that has this size in the paper.
    """

    text: str
    measure: str
    ours: Estimate
    threshold: float = 0.0
    below: bool = False
    effect: float | None = None

    @property
    def paper(self) -> str:
        """What the paper has, as text."""
        if self.effect and not math.isnan(self.effect):
            return f"{self.effect:{self.ours.spec}}"
        return f"{'<' if self.below else '>'} {self.threshold:{self.ours.spec.lstrip('+') if self.threshold else 'g'}}"

    @property
    def verdict(self) -> str:
        """Whether it holds, in words."""
        sign = -1 if self.below else 1
        margins = Estimate(sign * (self.ours.samples - self.threshold))
        passes = margins.exceeds(0)
        large_enough = passes if self.effect is None else margins.exceeds(REPRODUCED * abs(self.effect))
        if large_enough:
            return "holds"
        if passes:
            return "only the sign holds" if large_enough is False else "the sign holds"
        if passes is False or large_enough is False:
            return "does not hold"
        if np.isnan(margins.samples).any():
            return "not settled: it could not be measured"
        if len(margins.samples) == 1:
            return "not settled: one seed"
        return f"not settled: {np.count_nonzero(margins.samples > 0)} of {len(margins.samples)} agree"


@dataclass
class Table:
    """A table of the report. `name` is that of its files."""

    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Estimate]]


@dataclass
class Series:
    """One method's line or bars, with `samples` of (seeds, x). NaN marks a point that a seed lacks."""

    style: Style
    x: Sequence[Any] | Floats
    samples: Floats

    def row(self, spec: str = ".3f") -> list[str | Estimate]:
        """Return it as a row of a table."""
        columns = (column if np.isnan(column).all() else column[~np.isnan(column)] for column in self.samples.T)
        return [self.style.label, *(Estimate(column, spec) for column in columns)]


@dataclass
class Subplot:
    """One pair of axes."""

    x_label: str
    y_label: str
    series: list[Series]
    title: str = ""
    bars: bool = False
    log: bool = False


@dataclass
class Figure:
    """A figure of the report. `name` is that of its files."""

    name: str
    caption: str
    subplots: list[Subplot]
