"""Our state and action: one row for each HAA, in units of the band, so that one actor serves any fleet and any SLA."""

import math
from functools import lru_cache

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.backhaul.batch import Reports
from xapp.problems.backhaul.paper_codec import TINY, PaperCodec
from xapp.problems.backhaul.radio import relative_gain, required_rate_bps
from xapp.problems.backhaul.scenario import MAX_HAAS, SERVICES, Scenario, Sla
from xapp.problems.base import Codec, Feature, Size

MAX_RATE = 1e3
"""Bit/s/Hz that no link carries. It stands for any SLA that asks for more."""

_STATE = (
    Feature("signal", "√SNR over the band", 0, 1e21),
    Feature("drift", "√SNR over the band", 0, 1e21),
    *(Feature(f"{service}_rate", "bit/s per Hz of the band", 0, 1e11) for service in SERVICES),
    Feature("haas", "HAAs", 1, MAX_HAAS),
)
SIGNAL, DRIFT, RATES, HAAS = 0, 1, slice(2, 5), 5
_ACTION = tuple(Feature(f"{service}_share", "share of the band", 0, 1) for service in SERVICES)


class FleetCodec(Codec[Reports, Floats]):
    """A state with one row for each HAA, which holds all that the score depends on.

    When the decision applies, a link's complex amplitude is `signal`, the part that the report foretells, plus Gaussian
    noise of root-mean-square `drift`. Each rate is the least that meets a slice's SLA at its reported demand. An action
    is each slice's share of the band, which the decoder scales to sum to 1.
    """

    name = "fleet"
    vector = PaperCodec()

    def state_layout(self, size: Size) -> tuple[Feature, ...]:
        return _STATE

    def action_layout(self, size: Size) -> tuple[Feature, ...]:
        return _ACTION

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        return size

    def encode(self, reports: Reports) -> Floats:
        scenario, gain, sla = reports.scenario, reports.gain, reports.sla
        slope, offset = _affine_map(scenario, gain.shape[1])
        inputs = np.empty((*gain.shape, len(slope)))
        inputs[..., 0], inputs[..., 1:] = gain, reports.demand_bps.mT
        # On a few numbers, `dot` costs far less than `@` on a stack of matrices.
        states: Floats = inputs.reshape(-1, len(slope)).dot(slope).reshape(*gain.shape, len(_STATE))
        states += offset
        if isinstance(sla.embb_min_bps, np.ndarray):  # A paper's state carries its own SLAs, for each HAA.
            states[:, :, RATES] = _rates(reports.demand_bps, sla, scenario)
        return states.astype(np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        hertz = actions.mT.astype(np.float64, "C")
        hertz += TINY
        rows = hertz.reshape(len(hertz), -1)
        rows /= rows.dot(_sums_in_bands(rows.shape[1], reports.scenario.bandwidth_hz))
        return hertz


@lru_cache(maxsize=256)
def _sums_in_bands(length: int, bandwidth_hz: float) -> Floats:
    """Return a matrix that puts a row's sum over the bandwidth in each of its places, which spares a broadcast."""
    return np.full((length, length), 1 / bandwidth_hz)


def _rates(demand_bps: Floats, sla: Sla, scenario: Scenario) -> Floats:
    rates: Floats = np.minimum(required_rate_bps(demand_bps, sla) / scenario.bandwidth_hz, MAX_RATE).mT
    return rates


@lru_cache(maxsize=256)
def _affine_map(scenario: Scenario, haas: int) -> tuple[Floats, Floats]:
    """Return the slope and offset of a state, which within a scenario is affine in the gain and the three demands."""
    amplitude = math.sqrt(scenario.snr_hz / scenario.bandwidth_hz)
    correlation = scenario.report_correlation
    zeta = relative_gain(scenario.distances_m(haas), scenario.altitude_m, scenario.carrier_hz)
    idle, busy = _rates(np.tile([0.0, scenario.bandwidth_hz], (3, 1)), scenario.sla, scenario)

    slope, offset = np.zeros((4, len(_STATE))), np.zeros((haas, len(_STATE)))
    slope[0, SIGNAL] = correlation * amplitude
    slope[1:, RATES] = np.diag(busy - idle) / scenario.bandwidth_hz
    offset[:, DRIFT] = math.sqrt(2 * (1 - correlation**2)) * amplitude * zeta
    offset[:, RATES] = idle
    offset[:, HAAS] = haas
    return slope, offset[None]
