"""A codec that is made of a user's named features and action form.

Deciding is stateless, so a feature's earlier values travel with the messages: each quota has a `past`, which whoever
holds the cell's link copies into the slice's next report. A codec with no earlier values writes none.
"""

import re
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Self

import numpy as np
from msgspec.structs import replace

from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.arrays import Floats
from xapp.problems.base import Codec, Feature, ScenarioConfig, Size, composed_name
from xapp.problems.ran.actions import action_form
from xapp.problems.ran.batch import Cell, Decisions, Reports
from xapp.problems.ran.features import FEATURES, LAYOUT
from xapp.problems.ran.indication import NAMES
from xapp.problems.ran.messages import MAX_PAST, Past, RanReport
from xapp.problems.ran.projection import decide_ratios
from xapp.problems.ran.scenario import Scenario

DEFAULT_FEATURES = ("prb_share", "need_share", "delay", "misses", "active_ues", "backlogged_ues", "max_ratio")
DEFAULT_ACTION = "both"


class FeatureCodec(Codec[Reports, Decisions]):
    """A state is a flat vector: the first slice's features in the order given, then the second's, and so on.

    "delay:3" is three numbers, from this report and the two before. Where a report's past is shorter, its oldest
    value is repeated, as Gymnasium's `FrameStackObservation` does after a reset.
    """

    def __init__(self, features: Sequence[str] | None, action: str | None) -> None:
        self.depths = _depths(DEFAULT_FEATURES if features is None else features)
        self._with_past = {name: depth for name, depth in self.depths.items() if depth > 1}
        self._action = action_form(str(action or DEFAULT_ACTION))
        self._high = np.repeat([FEATURES[name].high for name in self.depths], list(self.depths.values()))
        words = [name if depth == 1 else f"{name}:{depth}" for name, depth in self.depths.items()]
        self.name = composed_name(words, self._action.name)
        self._labels: list[str] = []
        self._timed: list[bool] = []
        """Whether each slice of the training scenario has a delay."""

    def trained_on(self, scenario: Scenario) -> Self:
        bound = copy(self)
        bound._labels = [slice_.label for slice_ in scenario.slices]
        bound._timed = [bool(sla.dl_delay_ms or sla.ul_delay_ms or sla.dl_delay_choices_ms) for sla in scenario.slices]
        return bound

    def state_layout(self, size: Size) -> list[Feature]:
        return [
            LAYOUT[name]._replace(of=f"{index}][t-{age}" if age else str(index))
            for index in range(size[0])
            for name, depth in self.depths.items()
            for age in range(depth)
        ]

    def action_layout(self, size: Size) -> list[Feature]:
        return self._action.layout(size[0])

    def choices(self, size: Size) -> int | None:
        return self._action.choices(size[0])

    def simulated[ScenarioT: ScenarioConfig](self, scenario: ScenarioT) -> ScenarioT:
        return replace(scenario, measurements="all") if "offered_load" in self.depths else scenario

    def encode(self, reports: Reports) -> Floats:
        numbers = [number for cell in reports for own in _series(cell, self.depths) for each in own for number in each]
        states: Floats = np.array(numbers, np.float64).reshape(len(reports), -1, len(self._high))
        for row, order in self._orders(reports):
            states[row] = states[row, order]
        np.minimum(np.maximum(states, 0), self._high, out=states)
        return states.astype(np.float32).reshape(len(reports), -1)

    def decode(self, actions: Floats, reports: Reports) -> Decisions:
        ratios = self._action.ratios(actions, reports)
        for row, order in self._orders(reports):
            ratios[row, order] = ratios[row].copy()
        past = list(map(self._next_past, reports)) if self._with_past else ()
        notes = [list(self._notes(cell)) for cell in reports]
        return decide_ratios(ratios, reports)._replace(past=past, notes=notes if any(notes) else ())

    def _orders(self, reports: Reports) -> Iterator[tuple[int, list[int]]]:
        """The rows whose slices may not be in the training scenario's order, each with the slice for every place."""
        return ((row, order) for row, cell in enumerate(reports) if (order := self._order(cell.report)))

    def _order(self, report: RanReport) -> list[int] | None:
        """A slice takes the place of its namesake. The others fill the remaining places in their own order, but if as
        many of them have a delay as of those places, they take the places of their own kind."""
        if (labels := report.labels) == self._labels or len(labels) != len(self._labels):
            return None
        order = {place: labels.index(label) for place, label in enumerate(self._labels) if label in labels}
        places = [place for place in range(len(labels)) if place not in order]
        others = [index for index, label in enumerate(labels) if label not in self._labels]
        timed = [bool(slice_.dl_delay_ms or slice_.ul_delay_ms) for slice_ in report.slices]
        if sum(timed[index] for index in others) == sum(self._timed[place] for place in places):
            places.sort(key=self._timed.__getitem__)
            others.sort(key=timed.__getitem__)
        order.update(zip(places, others, strict=True))
        return [order[place] for place in range(len(labels))]

    def _notes(self, cell: Cell) -> Iterator[str]:
        """What had to stand in for something that the policy was trained on."""
        report = cell.report
        taken = zip((report.labels[index] for index in self._order(report) or ()), self._labels, strict=False)
        if guesses := [f"{label} for {trained}" for label, trained in taken if label != trained]:
            yield f"the policy was trained on slices of other names, and takes {', '.join(guesses)}"
        if self._with_past and not any(slice_.past for slice_ in report.slices):
            yield "the policy reads earlier reports, and this one has none: send back each quota's past"
        if "offered_load" in self.depths and any(ue[0] > 0 and not ue[3] >= 0 for ue in cell.measurements.samples[0]):
            yield f"the policy reads offered_load, but a UE has no {NAMES[0].volume}, so its throughput stands in"

    def _next_past(self, cell: Cell) -> list[Past | None]:
        return [
            {name: values[:-1] for name, values in zip(self._with_past, own, strict=True)}
            for own in _series(cell, self._with_past)
        ]


def _series(cell: Cell, depths: dict[str, int]) -> list[list[tuple[float, ...]]]:
    """For each slice and feature, `depth` values, the newest first."""
    found: list[list[tuple[float, ...]]] = [[] for _ in cell.slices]
    for name, depth in depths.items():
        for own, slice_, now in zip(found, cell.report.slices, FEATURES[name].read(cell), strict=True):
            values = (now, *slice_.past.get(name, ())[: depth - 1]) if slice_.past else (now,)
            own.append(values + values[-1:] * (depth - len(values)))
    return found


def _depths(features: Sequence[str]) -> dict[str, int]:
    """The number of reports that each feature is taken from, by its name."""
    depths: dict[str, int] = {}
    for word in features:
        name, colon, reports = word.partition(":")
        if name not in FEATURES:
            raise BadInput(f"features: there is no feature {quoted(name)}. {suggest(name, FEATURES)}")
        if name in depths:
            raise BadInput(f'features: "{name}" is listed twice. "{name}:3" gives this report and the two before.')
        depths[name] = int(reports) if re.fullmatch("[0-9]{1,4}", reports) else 0 if colon else 1
        if not 1 <= depths[name] <= MAX_PAST + 1:
            raise BadInput(f"features: expected {name}:N, for 1 to {MAX_PAST + 1} reports, got {quoted(word)}")
    if not depths:
        raise BadInput(f"features: list at least one of {', '.join(FEATURES)}")
    return depths
