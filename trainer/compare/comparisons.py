"""Series, tables and paired differences that compare methods."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np

from trainer.compare.findings import Estimate, Series, Table
from trainer.compare.plan import Method, Methods
from xapp.problems.arrays import Floats

type Column = tuple[str | Callable[[Method], Floats], str]
"""A metric whose mean is shown, or a function that reads a method, and then the format."""


def series_of(methods: Methods, x: Any, read: Callable[..., Floats], *arguments: Any) -> list[Series]:
    """Return a series for each method, whose samples are `read(method, *arguments)`."""
    return [Series(method.style, x, read(method, *arguments)) for method in methods.values()]


def learning_series(methods: Methods, metric: str, x_of: Callable[[Method], Floats]) -> list[Series]:
    """Return each method's learning curve. One that is not trained here is a level line across the others'."""
    last = max(x_of(method)[-1] for method in methods.values() if method.learns)
    return [
        Series(each.style, x_of(each), each.curve(metric))
        if each.learns
        else Series(each.style, [0, last], each.curve(metric).repeat(2, axis=1))
        for each in methods.values()
    ]


def sweep_series(points: dict[Any, Methods], read: Callable[..., Floats], *arguments: Any) -> list[Series]:
    """Return a series for each method over a sweep, with NaN where a point lacks the method or one of its seeds."""
    series = []
    for key in {key: None for methods in points.values() for key in methods}:
        columns = [read(methods[key], *arguments) if key in methods else [np.nan] for methods in points.values()]
        style = max(methods[key].style for methods in points.values() if key in methods)  # A flagged one, if any is.
        series.append(Series(style, list(points), np.array(list(zip_longest(*columns, fillvalue=np.nan)))))
    return series


def method_table(name: str, caption: str, methods: Methods, columns: dict[str, Column]) -> Table:
    """Return a table with a row for each method, and `columns` by heading."""
    if any((method.mean("infeasible") > 0).any() for method in methods.values()):
        columns = columns | {"Infeasible": ("infeasible", ".2%")}
    rows: list[list[str | Estimate]] = []
    for each in methods.values():
        cells = [Estimate(read(each) if callable(read) else each.mean(read), spec) for read, spec in columns.values()]
        rows.append([each.style.label, *cells])
    return Table(name, caption, ["Method", *columns], rows)


def lead(first: Method, second: Method, metric: str = "score") -> Estimate:
    """Return the difference in a metric, paired by seed."""
    return Estimate(first.mean(metric) - second.mean(metric), "+.4f")
