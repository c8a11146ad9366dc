"""Radio formulas of the aerial backhaul. Numbers in brackets are the RAPO-TD3 paper's equations. Shapes broadcast.

`snr_hz` is P |h|² / N0, so that a link's SNR is `snr_hz / bandwidth_hz`.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

from xapp.problems.arrays import Array, namespace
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


class Service(NamedTuple):
    """What each HAA's three slices get, each (..., HAAs)."""

    embb_rate_bps: Array
    urllc_delay_s: Array
    mmtc_success: Array


def relative_gain(distance_m: Array, altitude_m: float, carrier_hz: float) -> Array:
    """ζ of (1)–(6): each HAA's amplitude gain by path loss in a dense city, over the fleet's mean (the last axis)."""
    xp = namespace(distance_m)
    elevation_deg = xp.atan(altitude_m / distance_m) * (180 / math.pi)
    line_of_sight = 1 / (1 + 12.08 * xp.exp(-0.11 * (elevation_deg - 12.08)))
    free_space = (distance_m**2 + altitude_m**2) * carrier_hz**2 * 10 ** (-147.55 / 10)
    gain = (free_space * (line_of_sight * 10**0.1 + (1 - line_of_sight) * 10**2.0)) ** -0.5
    return gain / xp.mean(gain, axis=-1, keepdims=True)


def _efficiency_nats(snr: Array, backoff_nats: Array) -> Array:
    """Spectral efficiency by the normal approximation; with no back-off it is Shannon's."""
    xp = namespace(snr)
    # The small term keeps the root's gradient finite at an SNR of zero.
    return xp.log1p(snr) - backoff_nats * xp.sqrt(1 - (1 + snr) ** -2 + 1e-30)


def _snr(bandwidth_hz: Array, snr_hz: Array) -> Array:
    return snr_hz / (bandwidth_hz + 1e-6)


def shannon_rate_bps(bandwidth_hz: Array, snr_hz: Array) -> Array:
    """(16). No bandwidth carries nothing."""
    return bandwidth_hz * namespace(bandwidth_hz).log1p(_snr(bandwidth_hz, snr_hz)) / _LN2


def short_packet_rate_bps(bandwidth_hz: Array, snr_hz: Array) -> Array:
    """(17), for URLLC's blocks, never below zero."""
    efficiency = _efficiency_nats(_snr(bandwidth_hz, snr_hz), _URLLC_BACKOFF_NATS)
    return bandwidth_hz * efficiency * (efficiency > 0) / _LN2


def urllc_delay_s(rate_bps: Array, demand_bps: Array) -> Array:
    """(18): the sojourn time of an M/M/1 queue, infinite where the queue is unstable."""
    xp = namespace(rate_bps)
    spare_bps = rate_bps - demand_bps
    stable = spare_bps > 0
    return xp.where(stable, URLLC_BITS / xp.where(stable, spare_bps, 1.0), math.inf)


def mmtc_success(rate_bps: Array, demand_bps: Array) -> Array:
    """(19): the share of packets that are decoded within the retransmissions, and that leave the queue in time."""
    spare_bps = rate_bps - _MMTC_ATTEMPTS * demand_bps
    exponent = spare_bps * (spare_bps > 0) * (-MMTC_DEADLINE_S / MMTC_BITS / _MMTC_ATTEMPTS)
    return -_MMTC_BEST_SUCCESS * namespace(rate_bps).expm1(exponent)


def serve(bandwidth_hz: Array, snr_hz: Array, demand_bps: Array) -> Service:
    """What an allocation delivers. Bandwidth and demand are (..., services, HAAs), and `snr_hz` is (..., HAAs)."""
    return Service(
        shannon_rate_bps(bandwidth_hz[..., 0, :], snr_hz),
        urllc_delay_s(short_packet_rate_bps(bandwidth_hz[..., 1, :], snr_hz), demand_bps[..., 1, :]),
        mmtc_success(shannon_rate_bps(bandwidth_hz[..., 2, :], snr_hz), demand_bps[..., 2, :]),
    )


def slas_met(service: Service, sla: Sla) -> Array:
    """(20)–(22), as (..., services, HAAs)."""
    met = (
        service.embb_rate_bps >= sla.embb_min_bps,
        service.urllc_delay_s <= sla.urllc_max_s,
        service.mmtc_success >= sla.mmtc_min_success,
    )
    return namespace(met[0]).stack(met, axis=-2)


def required_rate_bps(demand_bps: Array, sla: Sla) -> Array:
    """The least rate that meets each SLA, as (..., services, HAAs). An mMTC success past reach needs a vast one."""
    xp = namespace(demand_bps)
    zero = xp.zeros_like(demand_bps[..., 0, :])
    late = zero + (1 - sla.mmtc_min_success / _MMTC_BEST_SUCCESS)
    reachable = late > 0
    mmtc_spare_bps = -xp.log(xp.where(reachable, late, 1.0)) * (MMTC_BITS / MMTC_DEADLINE_S)
    mmtc_bps = xp.where(reachable, _MMTC_ATTEMPTS * (demand_bps[..., 2, :] + mmtc_spare_bps), 1e30)
    urllc_bps = demand_bps[..., 1, :] + URLLC_BITS / sla.urllc_max_s
    return xp.stack((zero + sla.embb_min_bps, urllc_bps, mmtc_bps * (sla.mmtc_min_success > 0)), axis=-2)


def least_bandwidth_hz(rate_bps: Array, snr_hz: Array) -> Array:
    """The bandwidth that carries each rate, a hair over, or infinity where none does.

    Rates are (..., services, HAAs) and `snr_hz` is (..., HAAs). With x the SNR and y the rate in nats over `snr_hz`, it
    solves efficiency(x) = y x by Newton's method, from above the larger root. The steps leave out the back-off's slope,
    so a URLLC rate within a tenth of the most that its link can ever carry may get too much, or infinity.
    """
    xp = namespace(rate_bps)
    backoff_nats = xp.asarray([[0.0], [_URLLC_BACKOFF_NATS], [0.0]], dtype=rate_bps.dtype)
    snr_hz = snr_hz[..., None, :] + 1e-12
    asked = rate_bps * _LN2 / snr_hz
    slope = xp.clip(asked * (1 + 1e-6), 1e-30, 1.0)
    snr = 2 * xp.log(1 / slope) / slope + 1e-3
    for _ in range(_NEWTON_STEPS):
        excess = _efficiency_nats(snr, backoff_nats) - slope * snr
        snr = xp.abs(snr + excess / (xp.abs(slope - 1 / (1 + snr)) + 1e-40)) + 1e-12
    carried = _efficiency_nats(snr, backoff_nats) >= asked * snr
    return xp.where(rate_bps > 0, xp.where(carried, snr_hz / snr, math.inf), 0.0)
