"""A slice's SLA, and the keys of a `ran` scenario."""

from typing import Annotated, Literal

from msgspec import Meta

from xapp.problems.base import ScenarioConfig
from xapp.problems.targets import slice_key

MAX_PRBS = 1100
MAX_SLICES = 32
MAX_UES = 1024

Ratio = Annotated[int, Meta(ge=0, le=100)]
Prbs = Annotated[int, Meta(ge=1, le=MAX_PRBS)]
UeRate = Annotated[float, Meta(ge=0, le=1e10)]
Delay = Annotated[float, Meta(gt=0, le=6e5)]


class Sla(ScenarioConfig, frozen=True, kw_only=True):
    """A slice's S-NSSAI and what it is promised. Rates are for one UE, and a slice with none is best effort."""

    sst: Annotated[int, Meta(ge=0, le=255)]
    sd: Annotated[str, Meta(pattern="^[0-9a-fA-F]{6}$", max_length=6)] | None = None
    name: Annotated[str, Meta(min_length=1, max_length=64)] | None = None
    dl_bps: UeRate | None = None
    ul_bps: UeRate | None = None
    dl_delay_ms: Delay | None = None
    ul_delay_ms: Delay | None = None
    reliability: Annotated[float, Meta(gt=0, lt=1)] = 0.99
    weight: Annotated[float, Meta(ge=0, le=1e6)] = 1.0
    floor_prb_ratio: Ratio | None = None
    ceiling_prb_ratio: Annotated[int, Meta(ge=1, le=100)] | None = None

    @property
    def snssai(self) -> str:
        """The S-NSSAI as text, such as "1-000001", or "2" with no SD."""
        sst, sd = slice_key(self.sst, self.sd)
        return f"{sst}-{sd}" if sd else str(sst)

    @property
    def label(self) -> str:
        """What people call the slice: its name, or else its S-NSSAI."""
        return self.name or self.snssai

    @property
    def has_uplink(self) -> bool:
        """Whether the SLA says anything of the uplink."""
        return self.ul_bps is not None or self.ul_delay_ms is not None


Load = Annotated[float, Meta(ge=0, le=100)]
Share = Annotated[float, Meta(gt=0, le=1)]
UeCount = Annotated[int, Meta(ge=0, le=MAX_UES)]
Cqi = Annotated[float, Meta(ge=1, le=15)]
Interval = Annotated[float, Meta(ge=1, le=6e4)]
Period = Annotated[float, Meta(ge=0.05, le=60)]

# msgspec 0.23 corrupts memory on a union of a constrained number and a tuple of fixed length.
_PAIR = Meta(min_length=2, max_length=2)

STEP_S = 0.05
"""A simulated period is a whole number of these."""


def ends(value: float | Annotated[tuple[float, ...], _PAIR]) -> tuple[float, float]:
    """The least and the most of a key that is one number or a pair."""
    return (value[0], value[1]) if isinstance(value, tuple) else (value, value)


def _check_pairs(settings: ScenarioConfig, *keys: str) -> None:
    for key in keys:
        if isinstance(value := getattr(settings, key), tuple) and value[0] > value[1]:
            raise ValueError(f"{key} is {list(value)}: put the lesser number first")


class Slice(Sla, frozen=True, kw_only=True):
    """A simulated slice. Where a key is a pair, each cell draws its own value between the two."""

    traffic: Literal["full_buffer", "tcp", "segments", "frames", "sensor", "steady"] = "full_buffer"
    ues: UeCount | Annotated[tuple[UeCount, ...], _PAIR] = (1, 5)
    dl_load: Load | Annotated[tuple[Load, ...], _PAIR] | None = None
    """In place of `dl_bps`: the share of the cell that all the slice's UEs need together, on their mean channels."""
    ul_load: Load | Annotated[tuple[Load, ...], _PAIR] | None = None
    dl_delay_choices_ms: Annotated[tuple[Delay, ...], Meta(max_length=64)] = ()
    """In place of `dl_delay_ms`: each cell draws one."""
    offer: Load | Annotated[tuple[Load, ...], _PAIR] = 1.0
    """What a UE sends over what it needs. Full buffers and TCP send all that they can."""
    interval_ms: Interval | Annotated[tuple[Interval, ...], _PAIR] | None = None
    """The time between two frames (by default 10 to 33) or two segments (2,000)."""
    packet_bytes: Annotated[int, Meta(ge=20, le=9000)] | None = None
    """By default 100 for a sensor, and 1,400 otherwise."""
    busy_share: Share = 1.0
    """The share of the time in which the slice is on."""
    ue_busy_share: Share = 0.5
    """The share of that time in which one of its UEs is on."""

    def __post_init__(self) -> None:
        for drawn, fixed in (("dl_load", "dl_bps"), ("ul_load", "ul_bps"), ("dl_delay_choices_ms", "dl_delay_ms")):
            if getattr(self, drawn) not in (None, ()) and getattr(self, fixed) is not None:
                raise ValueError(f"give either {drawn} or {fixed}, not both")
        _check_pairs(self, "ues", "dl_load", "ul_load", "offer", "interval_ms")
        rates = (self.dl_bps, self.ul_bps, self.dl_load, self.ul_load)
        if self.traffic not in ("full_buffer", "tcp") and all(rate is None for rate in rates):
            raise ValueError(f'traffic "{self.traffic}" needs a rate: give dl_bps, ul_bps, dl_load or ul_load')

    @property
    def has_uplink(self) -> bool:
        return super().has_uplink or self.ul_load is not None


VIDEO = Slice(sst=1, name="video", dl_load=(0.4, 0.9), weight=2)
ROBOTS = Slice(sst=2, name="robots", traffic="frames", dl_load=(0.08, 0.3), dl_delay_choices_ms=(10, 20), weight=4)
BULK = Slice(sst=3, name="bulk", dl_load=(0.1, 0.3))


class Scenario(ScenarioConfig, frozen=True):
    """Simulated cells. A report describes its own cell, and so has no scenario. Where a key is a pair, each cell
    draws its own value between the two."""

    prbs: Prbs | Annotated[tuple[Prbs, ...], _PAIR] = (52, 273)
    slices: Annotated[tuple[Slice, ...], Meta(min_length=1, max_length=MAX_SLICES)] = (VIDEO, ROBOTS, BULK)
    scheduler: Literal["srsran", "proportional_fair"] = "srsran"
    duplex: Literal["fdd", "tdd"] = "fdd"
    steer: Literal["slice", "ue"] = "slice"
    queue_bytes: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    cqi: Cqi | Annotated[tuple[Cqi, ...], _PAIR] = (7.0, 15.0)
    """Each UE draws its mean."""
    cqi_drift: Annotated[float, Meta(ge=0, le=15)] = 1.0
    """The standard deviation of the CQI's slow changes, as `cqi_fading` is of its fast ones."""
    cqi_fading: Annotated[float, Meta(ge=0, le=15)] = 0.7
    switch_s: Annotated[float, Meta(ge=0.5, le=1e9)] = 25.0
    """The mean time between two switches, on or off, of one UE or slice."""
    idle_ues: Literal["stay", "leave"] = "stay"
    period_s: Period = 1.0
    repeats: Annotated[int, Meta(ge=1, le=1000)] = 1
    """How many reports in a row hold the same values, as when the gNB measures less often than it reports."""
    control_delay_ms: Annotated[float, Meta(ge=0, le=6e4)] = 20.0
    measurements: Literal["basic", "all"] = "basic"
    """Throughput, PRBs and delay; or also the admitted volume and the drop rate."""
    stated: Literal["all", "rates"] = "all"
    """What the reports tell of the SLAs. Scores always count all of them."""
    episode_periods: Annotated[int, Meta(ge=1, le=10_000_000)] = 100

    def __post_init__(self) -> None:
        _check_pairs(self, "prbs", "cqi")
        if abs(self.period_s / STEP_S - round(self.period_s / STEP_S)) > 1e-6:
            raise ValueError(f"period_s is {self.period_s}, but must be a multiple of {STEP_S}")
        for what in ("snssai", "label"):
            if len({getattr(part, what) for part in self.slices}) < len(self.slices):
                raise ValueError(f"two slices have the same {'name' if what == 'label' else 'sst and sd'}")
        if (ues := sum(ends(part.ues)[1] for part in self.slices)) > MAX_UES:
            raise ValueError(f"the slices have up to {ues} UEs in all, but a cell holds at most {MAX_UES}")
