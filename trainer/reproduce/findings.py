"""What an experiment finds: figures, tables and claims, each holding every seed's numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import stdtrit

from trainer.reproduce.lab import Arm, Arms, Lab
from trainer.reproduce.styles import Style
from xapp.problems.arrays import Floats


def half_width(samples: Floats) -> Floats:
    """Of Student's 95% interval for the mean over the first axis. One seed gives NaN."""
    if (count := len(samples)) < 2:
        return np.full(samples.shape[1:], np.nan)
    width: Floats = stdtrit(count - 1, 0.975) * samples.std(axis=0, ddof=1) / math.sqrt(count)
    return width


@dataclass
class Estimate:
    """One number for each seed."""

    samples: Floats
    form: str = ".3f"

    def __str__(self) -> str:
        mean, width = self.samples.mean(), float(half_width(self.samples))
        if np.isnan(mean):
            return "–"
        return f"{mean:{self.form}}" + ("" if math.isnan(width) else f" ± {width:{self.form.lstrip('+')}}")


@dataclass
class Claim:
    """It holds if the whole interval of `ours` is above `threshold`, or with `below`, under it."""

    text: str
    paper: str
    measure: str
    ours: Estimate
    threshold: float = 0.0
    below: bool = False

    @property
    def test(self) -> str:
        return f"{self.measure} {'<' if self.below else '>'} {self.threshold:{self.ours.form.lstrip('+')}}"

    def verdict(self, short_budget: bool) -> str:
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


type Cell = str | Estimate


@dataclass
class Table:
    name: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass
class Series:
    style: Style
    x: Sequence[Any] | Floats
    samples: Floats
    """(seeds, x)."""


@dataclass
class Panel:
    x_label: str
    y_label: str
    series: list[Series]
    title: str = ""
    bars: bool = False
    log: bool = False


@dataclass
class Figure:
    name: str
    caption: str
    panels: list[Panel]


@dataclass
class Findings:
    figures: list[Figure] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)


type Experiment = Callable[[], Findings]
"""Its runs are asked for when it is made, and read when it is called."""


@dataclass
class Paper:
    title: str
    lab: Lab
    budget: str
    """Ours beside the paper's, in words."""
    short_budget: bool
    departures: Sequence[str]
    experiments: dict[str, Experiment]
    """By heading."""


def curves(arms: Arms, x: Floats, read: Callable[[Arm], Floats], level: Callable[[Arm], Floats]) -> list[Series]:
    """A learning curve for each method that learns, and a level line for each of the others."""
    return [
        Series(arm.style, x, read(arm) if arm.learns else np.repeat(level(arm)[:, None], len(x), axis=1))
        for arm in arms.values()
    ]


def gauge_curves(arms: Arms, x: Floats, gauge: str) -> list[Series]:
    return curves(arms, x, lambda arm: arm.curve(gauge), lambda arm: arm.mean(gauge))


def swept(points: dict[Any, Arms], read: Callable[[Arm], Floats]) -> list[Series]:
    """A series for each method, with NaN where a point lacks the method or one of its seeds."""
    series = []
    for key, style in {key: arm.style for arms in points.values() for key, arm in arms.items()}.items():
        columns = [read(arms[key]) if key in arms else np.array([np.nan]) for arms in points.values()]
        samples = np.full((max(map(len, columns)), len(columns)), np.nan)
        for place, column in enumerate(columns):
            samples[: len(column), place] = column
        series.append(Series(style, list(points), samples))
    return series


def series_rows(series: Sequence[Series], form: str = ".3f") -> list[list[Cell]]:
    return [[each.style.label, *(Estimate(_present(column), form) for column in each.samples.T)] for each in series]


def method_table(name: str, caption: str, arms: Arms, columns: dict[str, tuple[Callable[[Arm], Floats], str]]) -> Table:
    """`columns` has, by heading, how to read an arm and the format."""
    if any((arm.mean("infeasible") > 0).any() for arm in arms.values()):
        columns = columns | {"Infeasible": mean_of("infeasible", ".2%")}
    rows: list[list[Cell]] = [
        [
            arm.style.label,
            str(len(arm.runs)) if arm.learns else "–",
            *(Estimate(read(arm), form) for read, form in columns.values()),
        ]
        for arm in arms.values()
    ]
    return Table(name, caption, ["Method", "Seeds", *columns], rows)


def mean_of(gauge: str, form: str = ".3f") -> tuple[Callable[[Arm], Floats], str]:
    return lambda arm: arm.mean(gauge), form


def paired(first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """The seeds that both have."""
    count = min(len(first), len(second))
    return first[:count], second[:count]


def lead(first: Arm, second: Arm, gauge: str = "score") -> Estimate:
    return Estimate(np.subtract(*paired(first.mean(gauge), second.mean(gauge))), "+.4f")


def _present(column: Floats) -> Floats:
    return column if np.isnan(column).all() else column[~np.isnan(column)]
