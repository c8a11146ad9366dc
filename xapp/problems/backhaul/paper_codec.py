"""The RAPO-TD3 paper's state (26) and action (27), after the double soft-max."""

import math
from functools import cached_property, lru_cache

import numpy as np

from xapp.problems.arrays import Floats, Indices
from xapp.problems.backhaul.batch import Reports
from xapp.problems.backhaul.scenario import MAX_HAAS, SERVICES, Scenario, Sla
from xapp.problems.base import MAX_BPS, MAX_GAIN, Feature, Size, VectorCodec

_HAA = (
    *(Feature(f"{service}_demand_ratio", "share of the demand", 0, 1) for service in SERVICES),
    Feature("gain", "amplitude", 0, MAX_GAIN),
    Feature("embb_min_mbps", "Mbit/s", 0, MAX_BPS / 1e6),
    Feature("embb_target_mbps", "Mbit/s", 0, MAX_BPS / 1e6),
    Feature("urllc_target_ms", "ms", 1e-3, 3.6e6),
    Feature("urllc_max_ms", "ms", 1e-3, 3.6e6),
    Feature("mmtc_min_success", "probability", 0, 1),
    Feature("mmtc_target_success", "probability", 0, 1),
    Feature("total_demand_mbps", "Mbit/s", 0, 3 * MAX_BPS / 1e6),
)
_WIDTH = len(_HAA)
_SLA_UNITS = (1e6, 1e6, 1e-3, 1e-3, 1.0, 1.0)
TINY = 1e-30  # Makes shares of nothing even.


class PaperCodec(VectorCodec[Scenario, Reports, Floats]):
    """The paper's flat state and its action.

    An action is each service's share of the band, then each HAA's share of each service. The decoder scales each group
    to sum to 1, so any numbers from 0 to 1 will do.
    """

    name = "rapo"
    length_rule = "14 N + 5"

    def state_layout(self, size: Size) -> list[Feature]:
        return [
            *(feature._replace(of=str(haa)) for haa in range(size[0]) for feature in _HAA),
            *self.action_layout(size),
            Feature("hour_sin", "sine of the time of day", -1, 1),
            Feature("hour_cos", "cosine of the time of day", -1, 1),
        ]

    def action_layout(self, size: Size) -> list[Feature]:
        return [
            *(Feature(f"{service}_slice_share", "share of the band", 0, 1) for service in SERVICES),
            *(
                Feature(f"{service}_haa_share", "share of the slice's band", 0, 1, str(haa))
                for haa in range(size[0])
                for service in SERVICES
            ),
        ]

    def size_of(self, length: int, scenario: Scenario) -> Size | None:
        haas, rest = divmod(length - 5, 14)
        return (haas,) if rest == 0 and 1 <= haas <= MAX_HAAS else None

    def encode(self, reports: Reports) -> Floats:
        count, haas = reports.gain.shape
        states = np.empty((count, 14 * haas + 5), np.float32)
        local = states[:, : _WIDTH * haas].reshape(count, haas, _WIDTH).transpose(0, 2, 1)
        demand = reports.demand_bps
        total = demand[:, 0] + demand[:, 1] + demand[:, 2]
        local[:, :3] = demand / (total[:, None] + TINY)
        local[:, 3] = reports.gain
        for column, (value, unit) in enumerate(zip(reports.sla, _SLA_UNITS, strict=True), start=4):
            local[:, column] = value / unit
        local[:, 10] = total / 1e6

        in_force = reports.bandwidth_hz + TINY
        by_service = in_force @ _ones(haas)
        shares = states[:, _WIDTH * haas : -2].reshape(count, haas + 1, 3).transpose(0, 2, 1)
        shares[:, :, 0] = by_service / (by_service @ _ones(3))[:, None]
        shares[:, :, 1:] = in_force / by_service[:, :, None]

        angle = reports.hour * (math.tau / 24)
        states[:, -2] = np.sin(angle)
        states[:, -1] = np.cos(angle)
        return states

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        return _to_hertz(actions, reports.scenario.bandwidth_hz)

    def read(self, states: Floats, scenario: Scenario, size: Size) -> Reports:
        return _ReadReports(states, scenario, size[0])


def _to_hertz(shares: Floats, bandwidth_hz: float) -> Floats:
    """Return the bandwidths of (14) and (15), as (batch, services, HAAs)."""
    groups, service_of, by_service = _action_indices(shares.shape[1], bandwidth_hz)
    weights = shares.astype(np.float64)
    weights += TINY
    weights /= weights.dot(groups)
    hertz = weights.take(by_service, axis=1)
    hertz *= weights.take(service_of, axis=1)
    return hertz


@lru_cache(maxsize=32)
def _action_indices(length: int, bandwidth_hz: float) -> tuple[Floats, Indices, Indices]:
    """Return a matrix that sums each soft-max group, and the indices of S and g for each (service, HAA).
    The services' sum is divided by the bandwidth, so that dividing by it turns their shares into hertz.

    On a few numbers, one product and two look-ups cost less than reductions along axes.
    """
    indices = np.arange(length)
    group = np.where(indices < 3, 3, indices % 3)
    by_service = indices[3:].reshape(-1, 3).T.copy()
    return (group[:, None] == group) / np.where(indices < 3, bandwidth_hz, 1), by_service % 3, by_service


@lru_cache(maxsize=32)
def _ones(length: int) -> Floats:
    """Return a vector whose product with an array sums its last axis, which on a few numbers beats a reduction."""
    return np.ones(length)


@lru_cache(maxsize=32)
def _sla_row(scenario: Scenario) -> tuple[Sla, bytes]:
    """Return a scenario's SLAs, and the bytes that they have once read from a state."""
    return scenario.sla, (np.array(scenario.sla) / _SLA_UNITS).astype(np.float32).astype(np.float64).tobytes()


class _ReadReports(Reports):
    """States as reports. Each field is worked out when it is first used, and the paper's actor uses none."""

    def __init__(self, states: Floats, scenario: Scenario, haas: int) -> None:
        self.scenario = scenario
        self._states = states
        self._haas = haas

    @cached_property
    def _local(self) -> Floats:
        columns = self._states[:, : _WIDTH * self._haas].astype(np.float64)
        return columns.reshape(-1, self._haas, _WIDTH).transpose(0, 2, 1)

    @cached_property
    def sla(self) -> Sla:  # type: ignore[override]
        usual, row = _sla_row(self.scenario)
        # Most states carry the scenario's own SLAs, and single numbers cost an encoder far less than arrays.
        if self._local.mT[:, :, 4:10].tobytes() == row * (len(self._states) * self._haas):
            return usual
        return Sla(*(self._local[:, column] * unit for column, unit in enumerate(_SLA_UNITS, start=4)))

    @cached_property
    def hour(self) -> Floats:  # type: ignore[override]
        return np.arctan2(self._states[:, -2], self._states[:, -1], dtype=np.float64) * (24 / math.tau) % 24

    @cached_property
    def gain(self) -> Floats:  # type: ignore[override]
        return self._local[:, 3]

    @cached_property
    def demand_bps(self) -> Floats:  # type: ignore[override]
        return self._local[:, :3] * (self._local[:, 10:] * 1e6)

    @cached_property
    def bandwidth_hz(self) -> Floats:  # type: ignore[override]
        return _to_hertz(self._states[:, _WIDTH * self._haas : -2], self.scenario.bandwidth_hz)
