"""The keys of a `cell` scenario."""

from typing import Annotated, Literal

from msgspec import Meta

from xapp.problems.base import ScenarioConfig
from xapp.problems.cell.rrc import DEPLOYABLE_DL_SYMBOLS, SYMBOLS

DIRECTIONS = ("dl", "ul")
MAX_SLICES = 32
MAX_PRBS = 1100
MAX_SIMULATED_UES = 2000

UeRate = Annotated[float, Meta(ge=0, le=1e10)]
Weight = Annotated[float, Meta(ge=0, le=1e6)]
UeCount = Annotated[int, Meta(ge=0, le=MAX_SIMULATED_UES)]


class Slice(ScenarioConfig, frozen=True):
    """One slice's S-NSSAI, what each of its UEs requires, and its share of the simulated UEs."""

    name: Annotated[str, Meta(min_length=1, max_length=64)] | None = None
    sst: Annotated[int, Meta(ge=0, le=255)] = 1
    sd: Annotated[str, Meta(pattern="^[0-9a-fA-F]{6}$", max_length=6)] | None = None
    dl_bps: UeRate = 1e6
    ul_bps: UeRate = 1e6
    ue_share: Annotated[float, Meta(ge=1e-6, le=1e6)] = 1.0


class Scenario(ScenarioConfig, frozen=True):
    """The band, the cell and its slices. docs/cell.md gives the keys."""

    prbs: Annotated[int, Meta(ge=1, le=MAX_PRBS)] = 250
    sul_prbs: Annotated[int, Meta(ge=0, le=MAX_PRBS)] = 25
    prb_hz: Annotated[float, Meta(ge=1e4, le=2e7)] = 360e3
    radius_m: Annotated[float, Meta(ge=70, le=4500)] = 350.0
    duplex: Literal["dynamic", "tdd", "fdd"] = "dynamic"
    dl_symbols: Annotated[int, Meta(ge=1, le=SYMBOLS - 1)] | None = None
    deployable_patterns: bool = False
    slices: Annotated[tuple[Slice, ...], Meta(min_length=1, max_length=MAX_SLICES)] = (
        Slice("symmetric", 1, "000001", 1e6, 1e6),
        Slice("download", 1, "000002", 2e6, 1e6),
        Slice("upload", 1, "000003", 1e6, 2e6),
    )
    min_share: Annotated[float, Meta(ge=0, le=1)] = 0.1

    # The rest shape only the simulated cell.
    speed_mps: Annotated[float, Meta(ge=0, le=200)] = 3.0
    ues: UeCount | None = None
    first_ues: UeCount = 30
    last_ues: UeCount = 120
    weights: Literal["rotating", "even"] | Annotated[tuple[Weight, ...], Meta(max_length=2 * MAX_SLICES)] = "rotating"
    traffic: Literal["fluid", "packet"] = "fluid"
    period_s: Annotated[float, Meta(ge=0.02, le=10)] = 0.1
    episode_periods: Annotated[int, Meta(ge=1, le=10_000_000)] = 10

    def __post_init__(self) -> None:
        count = len(self.slices)
        if count > self.prbs:
            raise ValueError(f"slices has {count} items, but prbs is {self.prbs}: each slice needs at least one PRB")
        if len(set(self.names)) < count:
            raise ValueError("two slices have the same name")
        if self.dl_symbols is not None and self.duplex != "tdd":
            raise ValueError(f'dl_symbols fixes the split of duplex "tdd", but duplex is "{self.duplex}"')
        if self.deployable_patterns and self.fixed_dl_symbols not in DEPLOYABLE_DL_SYMBOLS:
            allowed = ", ".join(map(str, DEPLOYABLE_DL_SYMBOLS))
            raise ValueError(f"dl_symbols is {self.dl_symbols}, but deployable_patterns allows only {allowed}")
        if self.last_ues < self.first_ues:
            raise ValueError(f"last_ues is {self.last_ues}, but UEs only join, and first_ues is {self.first_ues}")
        if isinstance(self.weights, tuple) and (len(self.weights) != 2 * count or not any(self.weights)):
            raise ValueError(f"weights needs {2 * count} numbers, not all zero: each slice's downlink, then uplink")

    @property
    def names(self) -> list[str]:
        """The slices' names, as the KPIs give them."""
        return [slice_.name or f"slice{number}" for number, slice_ in enumerate(self.slices, start=1)]

    @property
    def fixed_dl_symbols(self) -> int:
        """The split of duplex "tdd"."""
        return self.dl_symbols or SYMBOLS // 2
