"""All that the engine, the transports, the simulator and the trainer know about a problem.

A *report* is one node's measurements, as on the wire. *Reports* and *decisions* are batches in arrays, with one
scenario and one size. A batch of decisions is an array, or a named tuple of arrays, with one row for each report.
A *codec* turns reports into an actor's states, and its actions into decisions.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import msgspec
import numpy as np

from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.targets import Outcome, SliceTarget, Targets

type Size = tuple[int, ...]
"""The counts that shape a batch's arrays, in the order of `Problem.size_names`."""

type Json = dict[str, Any]

COMPOSED = " -> "
"""What stands between the features and the action form in a codec's name."""

LARGE_REPORT_BYTES = 16 << 10
"""Past this, reading a report's JSON takes much of the time of its decision."""

MAX_BPS = 1e13
MAX_GAIN = 1e6
Rate = Annotated[float, msgspec.Meta(ge=0, le=MAX_BPS)]
Gain = Annotated[float, msgspec.Meta(ge=0, le=MAX_GAIN)]
Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]


class ScenarioConfig(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, cache_hash=True):
    """A scenario, or a table in one.

    Lists are tuples, so that it can key a cache. `__post_init__` checks keys against each other, and raises ValueError.
    """

    def brief(self) -> Self:
        """Return an equal scenario whose JSON has only the keys that differ from the defaults."""
        # msgspec leaves out a value that is the default's own object, not one that only equals it.
        defaults = {f.name: f.default for f in msgspec.structs.fields(self) if getattr(self, f.name) == f.default}
        return msgspec.structs.replace(self, **defaults)


class WireModel(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A JSON object in a request or an answer."""


class Feature(NamedTuple):
    """One number on the last axis of a state or an action, valid from `low` to `high`. `of` names its owner."""

    quantity: str
    unit: str
    low: float
    high: float
    of: str = ""

    @property
    def name(self) -> str:
        """The quantity with its owner, as messages give it."""
        return f"{self.quantity}[{self.of}]" if self.of else self.quantity


class Codec[ReportsT, DecisionsT](ABC):
    """A state layout and an action layout. Policy files name their codec, so a released one never changes."""

    name: str

    @abstractmethod
    def state_layout(self, size: Size) -> Sequence[Feature]:
        """Return the features on a state's last axis."""

    @abstractmethod
    def action_layout(self, size: Size) -> Sequence[Feature]:
        """Return the features on an action's last axis."""

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        """Return the axes before the last, of a state and of an action: counts that a policy may leave free."""
        return ()

    def state_shape(self, size: Size) -> tuple[int, ...]:
        """Return the shape of one state."""
        return (*self.leading_axes(size), len(self.state_layout(size)))

    def action_shape(self, size: Size) -> tuple[int, ...]:
        """Return the shape of one action."""
        return (*self.leading_axes(size), len(self.action_layout(size)))

    def choices(self, size: Size) -> int | None:
        """Return the number of actions where an action is one index, and None where it is continuous."""
        return None

    def trained_on(self, scenario: Any) -> Self:
        """Return the codec for a policy of this scenario, which says what the places in a flat state stood for."""
        return self

    def simulated[ScenarioT: ScenarioConfig](self, scenario: ScenarioT) -> ScenarioT:
        """Return the scenario, changed if it must be for its simulated networks to report all that `encode` reads."""
        return scenario

    @abstractmethod
    def encode(self, reports: ReportsT) -> Floats:
        """Return the states of a batch of reports, as float32."""

    @abstractmethod
    def decode(self, actions: Floats, reports: ReportsT) -> DecisionsT:
        """Return decisions, which are feasible for every action within the layout's ranges.

        Any other action, even NaN, gives a row that is feasible or that `Problem.feasible` refuses. It never raises.
        """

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
        """Return the size that a state of this length describes, if any."""

    @abstractmethod
    def read(self, states: Floats, scenario: ScenarioT, size: Size) -> ReportsT:
        """Return states as reports, with what they lack taken from the scenario and an even allocation.

        This runs for every `state` served, so it should put off whatever `decode` does not need.
        """


class Problem[ScenarioT: ScenarioConfig, ReportT: WireModel, ReportsT, DecisionsT](ABC):
    """A slicing problem: its messages, its batches, its fallback rule and its codecs. See docs/plugins.md."""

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
    features: Sequence[Feature] = ()
    """Those that `compose_codec` takes."""
    washout_periods: int = 0
    """For how many later periods a decision still moves the score, through queues or ages. When two versions take
    turns at a node, the guard leaves out the KPIs of this many periods after each switch."""

    @abstractmethod
    def size(self, report: ReportT) -> Size:
        """Return a report's size. Reports of one size and scenario are batched together."""

    @abstractmethod
    def scenario_size(self, scenario: ScenarioT) -> Size:
        """Return the size of the reports of a scenario's simulated networks."""

    @abstractmethod
    def operating_point(self, scenario: ScenarioT) -> dict[str, float]:
        """Return every number in the scenario that bears on which decision is right.

        A policy states a training range for each, and for each of `size_names`. Outside them the rule decides.
        """

    @abstractmethod
    def example(self, scenario: ScenarioT) -> ReportT:
        """Return a plausible report from this scenario."""

    @abstractmethod
    def stack(self, reports: Sequence[ReportT]) -> ReportsT:
        """Return reports of one scenario and size as a batch."""

    @abstractmethod
    def unstack(self, reports: ReportsT) -> list[ReportT]:
        """Return the reports in a batch, as a node would send them."""

    @abstractmethod
    def rule(self, reports: ReportsT) -> DecisionsT:
        """Return the fallback's decisions, which are feasible for every valid report."""

    @abstractmethod
    def feasible(self, decisions: DecisionsT, reports: ReportsT) -> Bools:
        """Return whether each decision may be applied."""

    @abstractmethod
    def write_decisions(self, decisions: DecisionsT, reports: ReportsT) -> Sequence[WireModel]:
        """Return one `decision_type` for each row. It never raises, even on an infeasible row."""

    @abstractmethod
    def read_decisions(self, decisions: Sequence[Any], reports: ReportsT) -> DecisionsT:
        """Return `decision_type`s as a batch. Raise BadInput where one does not fit its report's size."""

    # The rest is optional. It serves users' own features, shadows, the live page, A1 and speed.

    def compose_codec(self, features: Sequence[str] | None, action: str | None) -> Codec[ReportsT, DecisionsT]:
        """Return a codec made of named features and an action form, whose `name` is their `composed_name`."""
        raise BadInput(
            f'problem "{self.name}" has no named features or action forms. Choose a codec: {", ".join(self.codecs)}.'
        )

    def difference(self, first: DecisionsT, second: DecisionsT, reports: ReportsT) -> Floats:
        """Return the share of the resources, 0 to 1, that two decisions give out differently.

        The default is the Bray-Curtis distance between the rows, which for shares is the total variation distance.
        """
        ours, theirs = _as_rows(first), _as_rows(second)
        total = (abs(ours) + abs(theirs)).sum(axis=1)
        return abs(ours - theirs).sum(axis=1) / np.where(total > 0, total, 1)

    def slice_summary(self, decision: Any, report: ReportT) -> dict[str, SliceView]:
        """Return each slice's demand and share under one `decision_type`, by the names that the KPIs use.

        By default there is none, and the live page shows only what the KPIs say.
        """
        return {}

    def read_large_report(self, document: msgspec.Raw) -> ReportT | None:
        """Return the report in JSON of over LARGE_REPORT_BYTES, or None to have it read as `report_type`, as usual."""
        return None

    def unmeasured(self, reports: ReportsT) -> dict[int, str]:
        """Return, by row, why a report gives a policy nothing to decide on. The rule decides those."""
        return {}

    def with_targets(self, reports: ReportsT, targets: Targets) -> ReportsT:
        """Return the reports as a policy should see them under A1 slice targets. By default they do not change."""
        return reports

    def apply_targets(self, decisions: DecisionsT, reports: ReportsT, targets: Targets) -> DecisionsT:
        """Return the decisions, changed as little as the A1 slice targets demand. A feasible row stays feasible."""
        return decisions

    def outcomes(
        self, decisions: DecisionsT, reports: ReportsT, targets: Targets
    ) -> Iterable[tuple[SliceTarget, Outcome]] | None:
        """Return how decisions meet their slices' targets, or None where the problem's reports name no such slices."""
        return None


class SliceView(NamedTuple):
    """One slice's demand and its share of the resources, for the live page."""

    demand_bps: float
    share: float
    promised: float = 1.0
    """The mean satisfaction that the slice's SLA asks for."""
    ratios: tuple[float, float] | None = None
    """The least and the most share, where a decision sets only those. `share` is then the use that was measured."""


def by_name(*codecs: AnyCodec) -> Mapping[str, AnyCodec]:
    """Return a table of codecs, for `Problem.codecs` or for an entry point in `xapp.codecs`."""
    return {codec.name: codec for codec in codecs}


def composed_name(features: Sequence[str], action: str) -> str:
    """Return the name of a codec that is made of these features and this action form. It is all that a file records."""
    return f"{','.join(features)}{COMPOSED}{action}"


def _as_rows(decisions: Any) -> Floats:
    """Return a batch of decisions as one (rows, numbers) array."""
    arrays = decisions if isinstance(decisions, tuple) else (decisions,)
    return np.hstack([array.reshape(len(array), -1) for array in arrays], dtype=float)


type AnyProblem = Problem[Any, Any, Any, Any]
type AnyCodec = Codec[Any, Any]
