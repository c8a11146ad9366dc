"""The ranges that a policy was trained for, and the checks of a scenario, a size or a state against them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from xapp.errors import BadInput
from xapp.policy.limits import MAX_COUNT
from xapp.problems.arrays import Floats
from xapp.problems.base import AnyProblem, Feature, Size

Ranges = Mapping[str, tuple[float, float]]

_SLACK = 1e-6  # A value on the edge of a range stays inside it after rounding to float32.


def untrained(what: str, span: str) -> str:
    """Return the reason for a fallback outside a training range."""
    return f"{what}, but the policy was trained for {span}"


def out_of_range_reason(values: Mapping[str, float], ranges: Ranges) -> str | None:
    """Return why the first of these values lies outside its range, if one does."""
    for name, value in values.items():
        low, high = ranges.get(name, (value, value))
        if not low - abs(low) * _SLACK <= value <= high + abs(high) * _SLACK:
            return untrained(f"{name} is {value:g}", _span(low, high))
    return None


def size_ends(problem: AnyProblem, ranges: Ranges) -> tuple[Size, Size]:
    """Return the smallest and the largest size within these ranges."""
    ends = []
    for name in problem.size_names:
        if name not in ranges:
            raise BadInput(f'metadata.ranges lacks "{name}": the sizes that the policy takes')
        low, high = ranges[name]
        if low % 1 or high % 1 or low < 1 or high > MAX_COUNT:
            raise BadInput(f'the range of "{name}" is {_span(low, high)}, but sizes are whole, from 1 to {MAX_COUNT}')
        ends.append((int(low), int(high)))
    smallest, largest = zip(*ends, strict=True)
    return smallest, largest


class Violation(NamedTuple):
    """A feature of a state that lies outside its bounds."""

    feature: int
    what: str
    """Its name and value, in words."""
    span: str


class Bounds:
    """Limits on each feature of a state: those of its layout, narrowed by `ranges`."""

    def __init__(self, layout: Sequence[Feature], ranges: Ranges) -> None:
        self._layout = layout
        stated = np.array([ranges.get(feature.quantity, (-np.inf, np.inf)) for feature in layout])
        self._low = np.maximum(stated[:, 0], [feature.low for feature in layout])
        self._high = np.minimum(stated[:, 1], [feature.high for feature in layout])
        largest = np.finfo(np.float32).max
        self._floor = (self._low - abs(self._low) * _SLACK).clip(-largest, largest).astype(np.float32)
        self._ceiling = (self._high + abs(self._high) * _SLACK).clip(-largest, largest).astype(np.float32)
        self._by_shape: dict[tuple[int, ...], tuple[Floats, Floats]] = {}

    def nearest(self, states: Floats) -> Floats:
        """Return the states, clipped to the bounds."""
        return states.clip(self._low, self._high).astype(np.float32)

    def violations(self, states: Floats) -> dict[int, Violation]:
        """Return the first violation in each row that has one."""
        # Clamping changes no byte of a state that is inside. This is the cheapest test that NumPy offers.
        floor, ceiling = self._by_shape.get(states.shape) or self._limits_for(states)
        clamped = np.fmin(np.fmax(states, floor), ceiling)
        if clamped.tobytes() == states.tobytes():
            return {}
        outside = (clamped != states).reshape(len(states), -1)
        found = {}
        for row in np.flatnonzero(outside.any(axis=1)).tolist():
            first = int(outside[row].argmax())
            index = first % len(self._layout)
            what = f"{self._layout[index].name} is {states[row].flat[first]:g}"
            found[row] = Violation(index, what, _span(self._low[index], self._high[index]))
        return found

    def _limits_for(self, states: Floats) -> tuple[Floats, Floats]:
        """A lone state gets limits of its own shape, since broadcasting would double the cost of its test."""
        if len(states) != 1:
            return self._floor, self._ceiling
        limits = np.full(states.shape, self._floor), np.full(states.shape, self._ceiling)
        self._by_shape[states.shape] = limits
        return limits


def _span(low: float, high: float) -> str:
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
