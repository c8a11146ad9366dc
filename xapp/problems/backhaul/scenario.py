"""The keys of a `backhaul` scenario."""

from operator import attrgetter
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from xapp.problems.arrays import Floats, FloatsLike
from xapp.problems.base import Fraction, Rate, ScenarioConfig

SERVICES = ("embb", "urllc", "mmtc")
MAX_HAAS = 256

Seconds = Annotated[float, Meta(ge=1e-6, le=3600)]
Metres = Annotated[float, Meta(ge=1, le=1e5)]


class Sla(NamedTuple):
    """The services' minimum and target QoS. Each is one number, or an array that broadcasts to (batch, HAAs)."""

    embb_min_bps: FloatsLike
    embb_target_bps: FloatsLike
    urllc_target_s: FloatsLike
    urllc_max_s: FloatsLike
    mmtc_min_success: FloatsLike
    mmtc_target_success: FloatsLike


_sla_values = attrgetter(*Sla._fields)


class Scenario(ScenarioConfig, frozen=True):
    """The band, the fleet, its SLAs and its traffic. docs/backhaul.md gives the keys."""

    haas: Annotated[int, Meta(ge=1, le=MAX_HAAS)] | None = None
    bandwidth_hz: Annotated[float, Meta(ge=1e3, le=1e11)] = 10e6
    period_s: Seconds = 0.1
    power_dbm: Annotated[float, Meta(ge=-50, le=100)] = 23.0
    noise_w_per_hz: Annotated[float, Meta(ge=1e-24, le=1)] = 1e-9
    carrier_hz: Annotated[float, Meta(ge=1e6, le=1e12)] = 2.5e9
    altitude_m: Metres = 120.0
    distance_m: Annotated[tuple[Metres, ...], Meta(min_length=1, max_length=MAX_HAAS)] | None = None
    embb_min_bps: Rate = 10e6
    embb_target_bps: Rate = 50e6
    urllc_target_s: Seconds = 0.002
    urllc_max_s: Seconds = 0.004
    mmtc_min_success: Fraction = 0.90
    mmtc_target_success: Fraction = 0.99
    embb_demand_bps: Annotated[float, Meta(ge=0, le=1e11)] = 10e6
    urllc_demand_bps: Annotated[float, Meta(ge=0, le=1e10)] = 0.3e6
    mmtc_demand_bps: Annotated[float, Meta(ge=0, le=1e11)] = 0.1e6
    burst_per_hour: Annotated[float, Meta(ge=0, le=1e6)] = 0.2
    burst_hours: Annotated[float, Meta(ge=0, le=24)] = 0.2
    burst_factor: Annotated[float, Meta(ge=1, le=100)] = 5.0
    report_correlation: Fraction = 1.0
    day_periods: Annotated[int, Meta(ge=1, le=10_000_000)] = 200

    def __post_init__(self) -> None:
        if self.haas and self.distance_m and self.haas != len(self.distance_m):
            raise ValueError(f"distance_m has {len(self.distance_m)} items, but haas is {self.haas}")

    @property
    def stated_haas(self) -> int | None:
        """The fleet size, where a key fixes it. Otherwise a report may have any."""
        return len(self.distance_m) if self.distance_m else self.haas

    @property
    def fleet(self) -> int:
        """The number of simulated HAAs."""
        return self.stated_haas or 4

    @property
    def snr_hz(self) -> float:
        """P / N0: the bandwidth over which a gain of 1 gives an SNR of 1."""
        return float(10 ** (self.power_dbm / 10 - 3) / self.noise_w_per_hz)

    @property
    def sla(self) -> Sla:
        """The three services' SLAs."""
        return Sla._make(_sla_values(self))

    def distances_m(self, haas: int) -> Floats:
        """Return the horizontal distances from the base station, for a fleet of this size."""
        if self.distance_m and len(self.distance_m) == haas:
            return np.array(self.distance_m)
        return np.linspace(180.0, 220.0, haas)
