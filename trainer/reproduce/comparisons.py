"""Series, tables and paired differences that compare methods."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from trainer.reproduce.findings import Estimate, Series, Table
from trainer.reproduce.plan import Method, Methods
from xapp.problems.arrays import Floats

type Column = tuple[str | Callable[[Method], Floats], str]
"""A metric whose mean is shown, or a function that reads a method, and then the format."""


def series_of(methods: Methods, x: Any, read: Callable[..., Floats], *arguments: Any) -> list[Series]:
    """Return a series for each method, whose samples are `read(method, *arguments)`."""
    return [Series(method.style, x, read(method, *arguments)) for method in methods.values()]


def sweep_series(points: dict[Any, Methods], read: Callable[..., Floats], *arguments: Any) -> list[Series]:
    """Return a series for each method over a sweep, with NaN where a point lacks the method or one of its seeds."""
    series = []
    for key, style in {key: method.style for methods in points.values() for key, method in methods.items()}.items():
        columns = [read(methods[key], *arguments) if key in methods else [np.nan] for methods in points.values()]
        series.append(Series(style, list(points), np.array(list(zip_longest(*columns, fillvalue=np.nan)))))
    return series


def method_table(name: str, caption: str, methods: Methods, columns: dict[str, Column]) -> Table:
    """Return a table with a row for each method, and `columns` by heading."""
    if any((method.mean("infeasible") > 0).any() for method in methods.values()):
        columns = columns | {"Infeasible": ("infeasible", ".2%")}
    rows: list[list[str | Estimate]] = []
    for each in methods.values():
        cells = [Estimate(read(each) if callable(read) else each.mean(read), spec) for read, spec in columns.values()]
        rows.append([each.style.label, str(len(each.runs)) if each.learns else "–", *cells])
    return Table(name, caption, ["Method", "Seeds", *columns], rows)


def paired(first: Method, second: Method, metric: str) -> tuple[Floats, Floats]:
    """Return two methods' means of a metric, on the seeds that both have."""
    count = min(len(first.runs), len(second.runs))
    return first.mean(metric)[:count], second.mean(metric)[:count]


def lead(first: Method, second: Method, metric: str = "score") -> Estimate:
    """Return the difference in a metric, paired by seed."""
    return Estimate(np.subtract(*paired(first, second, metric)), "+.4f")
