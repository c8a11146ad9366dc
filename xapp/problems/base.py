"""All that the engine, the transports, the simulator and the trainer know about a problem.

A *report* is one node's measurements, as on the wire. *Reports* and *decisions* are batches in arrays, with one
scenario and one size. A batch of decisions is an array, or a named tuple of arrays, with one row for each report.
A *codec* turns reports into an actor's states, and its actions into decisions.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from xapp.problems.arrays import Bools, Floats
from xapp.problems.targets import Outcome, SliceTarget, Targets

type Size = tuple[int, ...]
"""The counts that shape a batch's arrays, in the order of `Problem.size_names`."""

type Json = dict[str, Any]


class ScenarioConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, cache_hash=True):
    """A scenario, or a table in one. Lists are tuples, so that it can key a cache. `__post_init__` checks keys against
    each other, and raises ValueError."""

    def brief(self) -> Self:
        """An equal scenario whose JSON has only the keys that differ from the defaults. msgspec leaves out a value
        that is the default's own object, not one that only equals it."""
        fields = msgspec.structs.fields(self)
        return msgspec.structs.replace(
            self, **{f.name: f.default for f in fields if getattr(self, f.name) == f.default}
        )


class WireModel(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """An object on the wire."""


class Feature(NamedTuple):
    """One place on the last axis of a state or an action. A state outside `low` to `high` means nothing."""

    quantity: str
    unit: str
    low: float
    high: float
    of: str = ""

    @property
    def name(self) -> str:
        return f"{self.quantity}[{self.of}]" if self.of else self.quantity


class Codec[ReportsT, DecisionsT](ABC):
    """A state layout and an action layout. Policy files name their codec, so a released one never changes."""

    name: str

    @abstractmethod
    def state_layout(self, size: Size) -> Sequence[Feature]: ...

    @abstractmethod
    def action_layout(self, size: Size) -> Sequence[Feature]: ...

    def state_shape(self, size: Size) -> tuple[int, ...]:
        """One state's shape. Axes before the last are counts that a policy may leave free."""
        return (len(self.state_layout(size)),)

    def action_shape(self, size: Size) -> tuple[int, ...]:
        return (len(self.action_layout(size)),)

    def choices(self, size: Size) -> int | None:
        """How many actions there are, where an action is one index."""
        return None

    @abstractmethod
    def encode(self, reports: ReportsT) -> Floats:
        """States, as float32."""

    @abstractmethod
    def decode(self, actions: Floats, reports: ReportsT) -> DecisionsT:
        """Decisions, feasible for every action within the layout's ranges. Any other action, NaN included, gives a
        row that is feasible or that `Problem.feasible` refuses; it never raises."""

    @property
    def vector(self) -> VectorCodec[Any, ReportsT, DecisionsT] | None:
        """The codec in whose layout a caller may send a `state`. None where only reports will do."""
        return None


class VectorCodec[ScenarioT: ScenarioConfig, ReportsT, DecisionsT](Codec[ReportsT, DecisionsT]):
    """A codec whose state is a flat vector that callers may send in place of a report."""

    length_rule: str
    """The lengths that make sense, for errors: "14 N + 5"."""

    @property
    def vector(self) -> VectorCodec[Any, ReportsT, DecisionsT]:
        return self

    @abstractmethod
    def size_of(self, length: int, scenario: ScenarioT) -> Size | None:
        """The size that a state of this length describes, if any."""

    @abstractmethod
    def read(self, states: Floats, scenario: ScenarioT, size: Size) -> ReportsT:
        """States as reports, with what they lack taken from the scenario and an even allocation. This runs for every
        `state` served, so it should put off whatever `decode` does not need."""


class Problem[ScenarioT: ScenarioConfig, ReportT: WireModel, ReportsT, DecisionsT](ABC):
    name: str
    summary: str
    """One line for a newcomer, on the live page."""
    scenario_type: type[ScenarioT]
    report_type: type[ReportT]
    """Has a field `scenario`, whose default is the default scenario. `__post_init__` checks fields against each other,
    and raises ValueError."""
    decision_type: type[WireModel]
    size_names: tuple[str, ...]
    codecs: Mapping[str, Codec[ReportsT, DecisionsT]]
    """By name. The first is the paper's, which the Gymnasium environments use by default."""
    washout_periods: int = 0
    """For how many later periods a decision still moves the score, through queues or ages. When two versions take
    turns at a node, the guard leaves out the KPIs of this many periods after each switch."""

    @abstractmethod
    def size(self, report: ReportT) -> Size: ...

    @abstractmethod
    def scenario_size(self, scenario: ScenarioT) -> Size: ...

    @abstractmethod
    def operating_point(self, scenario: ScenarioT) -> dict[str, float]:
        """Every number in the scenario that bears on which decision is right. A policy states a range for each, and
        for each of `size_names`; outside them the rule decides."""

    @abstractmethod
    def example(self, scenario: ScenarioT) -> ReportT:
        """A plausible report from this scenario."""

    @abstractmethod
    def stack(self, reports: Sequence[ReportT]) -> ReportsT:
        """Reports of one scenario and size, as a batch."""

    @abstractmethod
    def unstack(self, reports: ReportsT) -> list[ReportT]: ...

    @abstractmethod
    def rule(self, reports: ReportsT) -> DecisionsT:
        """The fallback: feasible for every valid report."""

    @abstractmethod
    def feasible(self, decisions: DecisionsT, reports: ReportsT) -> Bools: ...

    @abstractmethod
    def write_decisions(self, decisions: DecisionsT, reports: ReportsT) -> Sequence[WireModel]:
        """One `decision_type` for each row. It never raises, even on an infeasible row."""

    @abstractmethod
    def read_decisions(self, decisions: Sequence[Any], reports: ReportsT) -> DecisionsT:
        """One `decision_type` for each row, as a batch. Raises BadInput where one does not fit its report's size."""

    # The rest is optional. It serves shadows, the live page and A1.

    def difference(self, first: DecisionsT, second: DecisionsT, reports: ReportsT) -> Floats:
        """Return the share of the resources, 0 to 1, that two decisions give out differently.

        The default is the Bray-Curtis distance between the rows, which for shares is the total variation distance.
        """
        ours, theirs = _as_rows(first), _as_rows(second)
        total = (abs(ours) + abs(theirs)).sum(axis=1)
        distance: Floats = abs(ours - theirs).sum(axis=1) / np.where(total > 0, total, 1)
        return distance

    def slice_summary(self, decision: Any, report: ReportT) -> dict[str, SliceView]:
        """One report and its `decision_type`, slice by slice, for people to look at. Keys are those of the KPIs.

        By default there is none, and the live page shows only what the KPIs say.
        """
        return {}

    def apply_targets(self, decisions: DecisionsT, reports: ReportsT, targets: Targets) -> DecisionsT:
        """The decisions, changed as little as operators' slice targets demand. A feasible row stays feasible."""
        return decisions

    def outcomes(
        self, decisions: DecisionsT, reports: ReportsT, targets: Targets
    ) -> Iterable[tuple[SliceTarget, Outcome]] | None:
        """How decisions meet the targets of their slices. None where the problem's reports name no such slices."""
        return None


class SliceView(NamedTuple):
    demand_bps: float
    share: float
    promised: float = 1.0
    """The mean satisfaction that the slice's SLA asks for."""


def _as_rows(decisions: Any) -> Floats:
    """Return a batch of decisions as one (rows, numbers) array."""
    arrays = decisions if isinstance(decisions, tuple) else (decisions,)
    return np.hstack([array.reshape(len(array), -1) for array in arrays], dtype=float)


type AnyProblem = Problem[Any, Any, Any, Any]
type AnyCodec = Codec[Any, Any]
