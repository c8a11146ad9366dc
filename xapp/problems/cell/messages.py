"""A `cell` report and decision, as on the wire. Lists are per slice, in the scenario's order."""

from functools import lru_cache
from typing import Annotated

from msgspec import Meta, structs

from xapp.problems.base import Fraction, Rate, WireModel
from xapp.problems.cell.rrc import HIGHEST_THRESHOLD_DBM, LOWEST_THRESHOLD_DBM, SYMBOLS, Rrc
from xapp.problems.cell.scenario import MAX_PRBS, Scenario, Weight

MAX_UES = 100_000

Prbs = Annotated[int, Meta(ge=0, le=MAX_PRBS)]
Symbols = Annotated[int, Meta(ge=0, le=SYMBOLS)]
Threshold = Annotated[int, Meta(ge=LOWEST_THRESHOLD_DBM, le=HIGHEST_THRESHOLD_DBM)]


class Direction(WireModel):
    """The downlink's or the uplink's measurements."""

    prbs: list[Prbs]
    load: list[Fraction]
    satisfaction: list[Fraction]
    throughput_bps: list[Rate]
    weight: list[Weight] | None = None


class CellReport(WireModel):
    """One period's measurements. docs/cell.md gives the fields."""

    ues: list[Annotated[int, Meta(ge=0, le=MAX_UES)]]
    dl: Direction
    ul: Direction
    dl_symbols: Symbols | None = None
    sul_threshold_dbm: Threshold | None = None
    sul_load: Fraction | None = None
    scenario: Scenario = Scenario()

    def __post_init__(self) -> None:
        scenario, count = self.scenario, len(self.ues)
        self._check("dl", self.dl, count)
        self._check("ul", self.ul, count)
        if count != len(scenario.slices):
            raise ValueError(
                f"ues has {count} items, but the scenario has {len(scenario.slices)} slices. "
                "Send scenario.slices, with dl_bps and ul_bps for each slice."
            )
        has_sul, dynamic = self.sul_load is not None, self.dl_symbols is not None
        if has_sul != (self.sul_threshold_dbm is not None):
            raise ValueError("sul_load and sul_threshold_dbm go together: send both, or neither for a cell with no SUL")
        if has_sul and not scenario.sul_prbs:
            raise ValueError("sul_load is given, but scenario.sul_prbs is 0")
        if dynamic and scenario.duplex != "dynamic":
            raise ValueError(f'dl_symbols is given, but scenario.duplex is "{scenario.duplex}", which is fixed')
        if has_sul != bool(scenario.sul_prbs) or dynamic != (scenario.duplex == "dynamic"):
            self.scenario = _without(scenario, not has_sul, not dynamic)

    def _check(self, name: str, direction: Direction, count: int) -> None:
        prbs, load, satisfaction, throughput, weight = lists = structs.astuple(direction)
        if not count == len(prbs) == len(load) == len(satisfaction) == len(throughput) or (
            weight is not None and len(weight) != count
        ):
            for field, items in zip(Direction.__struct_fields__, lists, strict=True):
                if len(items) != count:
                    raise ValueError(f"{name}.{field} has {len(items)} items, but ues has {count}: one for each slice")
        if sum(prbs) > self.scenario.prbs:
            raise ValueError(f"{name}.prbs adds up to {sum(prbs)}, but scenario.prbs is {self.scenario.prbs}")


@lru_cache(maxsize=256)
def _without(scenario: Scenario, sul: bool, dynamic_duplex: bool) -> Scenario:
    """Return the scenario less what a report leaves out. A fixed duplex that it does not name is taken as FDD."""
    duplex = "fdd" if dynamic_duplex and scenario.duplex == "dynamic" else scenario.duplex
    return structs.replace(scenario, sul_prbs=0 if sul else scenario.sul_prbs, duplex=duplex)


class PerDirection(WireModel):
    """Each slice's PRBs in each direction."""

    dl: list[Prbs]
    ul: list[Prbs]


class CellDecision(WireModel, kw_only=True):
    """Each slice's PRBs, with the TDD split and the SUL threshold where the cell has them."""

    dl_symbols: Symbols | None = None
    sul_threshold_dbm: Threshold | None = None
    prbs: PerDirection
    rrc: Rrc | None = None
