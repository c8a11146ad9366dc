"""What an experiment finds: figures, tables and claims, each holding every seed's numbers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trainer.evaluation import half_width
from trainer.reproduce.styles import Style
from xapp.problems.arrays import Floats

type Findings = Iterator[Figure | Table | Claim]


@dataclass
class Estimate:
    """One number for each seed. It prints as their mean and its interval, in the format `spec`."""

    samples: Floats
    spec: str = ".3f"

    def __str__(self) -> str:
        mean, width = self.samples.mean(), half_width(self.samples)
        if np.isnan(mean):
            return "–"
        return f"{mean:{self.spec}}" + ("" if math.isnan(width) else f" ± {width:{self.spec.lstrip('+')}}")


@dataclass
class Claim:
    """A paper's claim. It holds if the whole interval of `ours` is above `threshold`, or with `below`, under it."""

    text: str
    paper: str
    measure: str
    ours: Estimate
    threshold: float = 0.0
    below: bool = False

    @property
    def test(self) -> str:
        """The inequality, as text."""
        return f"{self.measure} {'<' if self.below else '>'} {self.threshold:{self.ours.spec.lstrip('+')}}"

    def verdict(self, short_budget: bool) -> str:
        """Return whether it holds, in words. `short_budget` is whether we trained for less than the paper."""
        margins = (self.ours.samples - self.threshold) * (-1 if self.below else 1)
        mean, width = margins.mean(), half_width(margins)
        if np.isnan(mean):
            return "not settled: it could not be measured"
        if len(margins) == 1:
            return f"not settled: one seed, which {'agrees' if mean > 0 else 'disagrees'}"
        if mean - width > 0:
            return "holds"
        if mean + width <= 0:
            return "does not hold" + " at this budget" * short_budget
        return f"not settled: {np.count_nonzero(margins > 0)} of {len(margins)} seeds agree"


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
