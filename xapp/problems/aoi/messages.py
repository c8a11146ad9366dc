"""An `aoi` report, whose lists are per node, and decision, whose lists are per PRB, as on the wire."""

from functools import lru_cache
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from xapp.problems.aoi.scenario import MAX_NODES, MAX_PRBS, AgeLimit, Scenario
from xapp.problems.base import Fraction, Gain, Rate, WireModel

MAX_AGE = 1e12

Age = Annotated[float, Meta(ge=0, le=MAX_AGE)]
Budget = Annotated[float, Meta(ge=-MAX_AGE, le=MAX_AGE)]
SlotCount = Annotated[float, Meta(ge=1, le=MAX_AGE)]


class AoiReport(WireModel):
    """One slot's measurements. Each list has one item for each node. docs/aoi.md gives the fields."""

    source_age: Annotated[list[Age], Meta(max_length=MAX_NODES)]
    node_age: list[Age]
    rate_bps: list[Rate]
    gain: list[Annotated[list[Gain], Meta(min_length=1, max_length=MAX_PRBS)]]
    mean_gain: list[Gain] | None = None
    max_age: list[AgeLimit] | None = None
    reliability: list[Fraction] | None = None
    arrival: list[Fraction] | None = None
    scenario: Scenario = Scenario()
    stale_budget: list[Budget] | None = None
    slots_left: list[SlotCount] | None = None

    def __post_init__(self) -> None:
        nodes, scenario = len(self.source_age), self.scenario
        for field in _PER_NODE:
            if (items := getattr(self, field)) is not None and len(items) != nodes:
                raise ValueError(f"{field} has {len(items)} items, but source_age has {nodes}: one for each node")
        if (self.stale_budget is None) != (self.slots_left is None):
            raise ValueError("stale_budget and slots_left go together: give both, or neither")
        if not nodes:
            return
        if scenario.nodes and len(scenario.nodes) != nodes:
            raise ValueError(f"source_age has {nodes} items, but the scenario has {len(scenario.nodes)} nodes")
        prbs = scenario.prbs or len(self.gain[0])
        # The rows of an array are all alike.
        for node, row in enumerate(self.gain if type(self.gain) is list else self.gain[:1]):
            if len(row) != prbs:
                other = "the scenario" if scenario.prbs else "gain[0]"
                raise ValueError(f"gain[{node}] has {len(row)} items, but {other} has {prbs}: one for each PRB")
        if self.max_age or self.reliability or self.arrival:
            targets = tuple(self.max_age or ()), tuple(self.reliability or ()), tuple(self.arrival or ())
            self.scenario = _with_targets(scenario, nodes, targets)


_PER_NODE = [field for field in AoiReport.__struct_fields__ if field not in ("source_age", "scenario")]


@lru_cache(maxsize=256)
def _with_targets(scenario: Scenario, count: int, targets: tuple[tuple[float, ...], ...]) -> Scenario:
    """Return the scenario with a report's own targets in it.

    There they are checked against what a policy was trained for, even where its state has no entry for them.
    """
    columns = [pair for pair in zip(("max_age", "reliability", "arrival"), targets, strict=True) if pair[1]]
    before = scenario.nodes_for(count)
    after = tuple(replace(node, **{key: row[index] for key, row in columns}) for index, node in enumerate(before))
    return scenario if after == before else replace(scenario, nodes=after)


class AoiDecision(WireModel):
    """Each PRB's node, or None if it is idle, and its transmit power."""

    prb_owner: list[int | None]
    power_w: list[float]
