"""Radio formulas of the aerial backhaul. Numbers in brackets are the RAPO-TD3 paper's equations. Shapes broadcast.

`snr_hz` is P |h|² / N0, so that a link's SNR is `snr_hz / bandwidth_hz`.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from xapp.problems.arrays import Bools, Floats, FloatsLike
from xapp.problems.backhaul.scenario import Sla

PACKET_BITS = (12_000, 3_000, 256)
_, URLLC_BITS, MMTC_BITS = PACKET_BITS
URLLC_ERROR = 1e-5
MMTC_DEADLINE_S = 0.02
MMTC_BLOCK_ERROR = 0.1
MMTC_RETRANSMISSIONS = 1

_LN2 = math.log(2)
_URLLC_BACKOFF_NATS = NormalDist().inv_cdf(1 - URLLC_ERROR) / math.sqrt(URLLC_BITS)
_MMTC_BEST_SUCCESS = 1 - MMTC_BLOCK_ERROR ** (MMTC_RETRANSMISSIONS + 1)
_MMTC_ATTEMPTS = _MMTC_BEST_SUCCESS / (1 - MMTC_BLOCK_ERROR)
_NEWTON_STEPS = 7


class Qos(NamedTuple):
    """The quality of service that each HAA's three slices get, each (..., HAAs)."""

    embb_rate_bps: Floats
    urllc_delay_s: Floats
    mmtc_success: Floats


def relative_gain(distance_m: Floats, altitude_m: float, carrier_hz: float) -> Floats:
    """Return ζ of (1)–(6): each HAA's amplitude gain in a dense city, over the fleet's mean (the last axis)."""
    elevation_deg = np.atan(altitude_m / distance_m) * (180 / math.pi)
    line_of_sight = 1 / (1 + 12.08 * np.exp(-0.11 * (elevation_deg - 12.08)))
    free_space = (distance_m**2 + altitude_m**2) * carrier_hz**2 * 10 ** (-147.55 / 10)
    gain = (free_space * (line_of_sight * 10**0.1 + (1 - line_of_sight) * 10**2.0)) ** -0.5
    return gain / np.mean(gain, axis=-1, keepdims=True)


def _efficiency_nats(snr: Floats, backoff_nats: FloatsLike) -> Floats:
    """Spectral efficiency by the normal approximation; with no back-off it is Shannon's."""
    return np.log1p(snr) - backoff_nats * np.sqrt(1 - (1 + snr) ** -2)


def _snr(bandwidth_hz: Floats, snr_hz: Floats) -> Floats:
    return snr_hz / (bandwidth_hz + 1e-6)


def shannon_rate_bps(bandwidth_hz: Floats, snr_hz: Floats) -> Floats:
    """Return Shannon's rate (16). No bandwidth carries nothing."""
    return bandwidth_hz * np.log1p(_snr(bandwidth_hz, snr_hz)) / _LN2


def short_packet_rate_bps(bandwidth_hz: Floats, snr_hz: Floats) -> Floats:
    """Return the rate (17) of URLLC's short blocks, never below zero."""
    efficiency = _efficiency_nats(_snr(bandwidth_hz, snr_hz), _URLLC_BACKOFF_NATS)
    return bandwidth_hz * efficiency * (efficiency > 0) / _LN2


def urllc_delay_s(rate_bps: Floats, demand_bps: Floats) -> Floats:
    """Return the sojourn time (18) of an M/M/1 queue, infinite where the queue is unstable."""
    spare_bps = rate_bps - demand_bps
    delay_s = np.full_like(spare_bps, math.inf)
    np.divide(URLLC_BITS, spare_bps, out=delay_s, where=spare_bps > 0)
    return delay_s


def mmtc_success(rate_bps: Floats, demand_bps: Floats) -> Floats:
    """Return the share of packets (19) that are decoded within the retransmissions and leave the queue in time."""
    spare_bps = rate_bps - _MMTC_ATTEMPTS * demand_bps
    exponent = spare_bps * (spare_bps > 0) * (-MMTC_DEADLINE_S / MMTC_BITS / _MMTC_ATTEMPTS)
    success: Floats = -_MMTC_BEST_SUCCESS * np.expm1(exponent)
    return success


def serve(bandwidth_hz: Floats, snr_hz: Floats, demand_bps: Floats) -> Qos:
    """Return an allocation's QoS. Bandwidth and demand are (..., services, HAAs), and `snr_hz` is (..., HAAs)."""
    return Qos(
        shannon_rate_bps(bandwidth_hz[..., 0, :], snr_hz),
        urllc_delay_s(short_packet_rate_bps(bandwidth_hz[..., 1, :], snr_hz), demand_bps[..., 1, :]),
        mmtc_success(shannon_rate_bps(bandwidth_hz[..., 2, :], snr_hz), demand_bps[..., 2, :]),
    )


def slas_met(qos: Qos, sla: Sla) -> Bools:
    """Return whether each SLA, (20)–(22), is met, as (..., services, HAAs)."""
    rate_bps, delay_s, success = qos
    met = (rate_bps >= sla.embb_min_bps, delay_s <= sla.urllc_max_s, success >= sla.mmtc_min_success)
    return np.stack(met, axis=-2)


def required_rate_bps(demand_bps: Floats, sla: Sla) -> Floats:
    """Return the least rate that meets each SLA, as (..., services, HAAs). It is vast for an unreachable mMTC SLA."""
    zero = np.zeros_like(demand_bps[..., 0, :])
    late = zero + (1 - sla.mmtc_min_success / _MMTC_BEST_SUCCESS)
    reachable = late > 0
    mmtc_spare_bps = -np.log(np.where(reachable, late, 1.0)) * (MMTC_BITS / MMTC_DEADLINE_S)
    mmtc_bps = np.where(reachable, _MMTC_ATTEMPTS * (demand_bps[..., 2, :] + mmtc_spare_bps), 1e30)
    urllc_bps = demand_bps[..., 1, :] + URLLC_BITS / sla.urllc_max_s
    return np.stack((zero + sla.embb_min_bps, urllc_bps, mmtc_bps * (sla.mmtc_min_success > 0)), axis=-2)


def least_bandwidth_hz(rate_bps: Floats, snr_hz: Floats) -> Floats:
    """Return the bandwidth that carries each rate, with a margin of 1e-6, or infinity where none does.

    Rates are (..., services, HAAs) and `snr_hz` is (..., HAAs). With x the SNR and y the rate in nats over `snr_hz`, it
    solves efficiency(x) = y x by Newton's method, from above the larger root. The steps leave out the back-off's slope,
    so a URLLC rate within a tenth of the most that its link can ever carry may get too much, or infinity.
    """
    backoff_nats = np.asarray([[0.0], [_URLLC_BACKOFF_NATS], [0.0]], dtype=rate_bps.dtype)
    snr_hz = snr_hz[..., None, :] + 1e-12
    asked = rate_bps * _LN2 / snr_hz
    slope = np.clip(asked * (1 + 1e-6), 1e-30, 1.0)
    snr = 2 * np.log(1 / slope) / slope + 1e-3
    for _ in range(_NEWTON_STEPS):
        excess = _efficiency_nats(snr, backoff_nats) - slope * snr
        snr = np.abs(snr + excess / (np.abs(slope - 1 / (1 + snr)) + 1e-40)) + 1e-12
    carried = _efficiency_nats(snr, backoff_nats) >= asked * snr
    return np.where(rate_bps > 0, np.where(carried, snr_hz / snr, math.inf), 0.0)
