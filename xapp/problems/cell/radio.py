"""Radio formulas of the cell. Numbers in brackets are the QGJRA-SUL paper's equations. Shapes broadcast."""

import math

import numpy as np

from xapp.problems.arrays import Floats

NR_HZ = 3.5e9
SUL_HZ = 1.8e9
HEIGHT_GAP_M = 23.5
NEAREST_M = 35.0
DL_PRB_DBM = 23.0
UL_PRB_DBM = 3.0
NOISE_DBM_PER_HZ = -174.0 + 2.0
OFFERED = 1.05
"""What a UE offers, over what it requires."""

_SUBCARRIERS = 12


def path_loss_db(distance_m: Floats, carrier_hz: float) -> Floats:
    """Return the path loss of TR 38.901's urban macro cell with no line of sight, at a distance along the ground."""
    squared_m = distance_m * distance_m + HEIGHT_GAP_M**2
    # On float32, NumPy's `log` is several times as fast as its `log10` and `log1p`.
    return 39.08 / 2 / math.log(10) * np.log(squared_m) + (13.54 + 20 * math.log10(carrier_hz / 1e9))


def rsrp_dbm(distance_m: Floats) -> Floats:
    """Return the RSRP, which (1) compares with the threshold: the downlink's received power in one subcarrier."""
    return DL_PRB_DBM - 10 * math.log10(_SUBCARRIERS) - path_loss_db(distance_m, NR_HZ)


def snr_db(distance_m: Floats, power_dbm: float, carrier_hz: float, prb_hz: float) -> Floats:
    """Return the SNR on one PRB."""
    return power_dbm - NOISE_DBM_PER_HZ - 10 * math.log10(prb_hz) - path_loss_db(distance_m, carrier_hz)


def linear(decibels: Floats) -> Floats:
    """Return a power ratio."""
    return np.exp(decibels * (math.log(10) / 10))


def capacity_bps(snr: Floats, prb_hz: float) -> Floats:
    """Return Shannon's capacity of one PRB."""
    # This is `log1p`: the last term gives back what rounding took from a weak signal.
    rounded = 1 + snr
    bps: Floats = (np.log(rounded) + (snr - (rounded - 1)) / rounded) * (prb_hz / math.log(2))
    return bps


def bps_per_prb(distance_m: Floats, power_dbm: float, carrier_hz: float, prb_hz: float) -> Floats:
    """Return the rate, by (2) and (3), of one PRB if it transmits all the time."""
    return capacity_bps(linear(snr_db(distance_m, power_dbm, carrier_hz, prb_hz)), prb_hz)


def round_robin_level(need_prbs: Floats, pool_prbs: Floats) -> Floats:
    """Return the most that round robin gives one UE, as (..., 1). Needs are (..., UEs) and pools (...).

    If the k least needs are met, the others share what is left evenly. The level is the highest of those shares.
    """
    ordered = np.sort(need_prbs, axis=-1)
    met = ordered.cumsum(-1) - ordered
    others = np.arange(need_prbs.shape[-1], 0, -1, dtype=need_prbs.dtype)
    return ((pool_prbs[..., None] - met) / others).max(axis=-1, keepdims=True)


def round_robin(need_prbs: Floats, pool_prbs: Floats) -> Floats:
    """Return each UE's PRBs under round robin, which is max-min fair. A need of 0 stands for no UE."""
    return np.minimum(need_prbs, round_robin_level(need_prbs, pool_prbs))


def shortfall(served: Floats) -> Floats:
    """Return 1 less the satisfaction (5) of a UE that gets this share of what it offers."""
    missing = 1 - OFFERED * served
    return missing * (missing > 0)


def quality(satisfaction: Floats, weight: Floats) -> Floats:
    """Return the weighted satisfaction q of (7), from (..., directions, slices)."""
    return np.sum(satisfaction * weight, axis=(-2, -1))


def load_variance(load: Floats, sul_load: Floats | None) -> Floats:
    """Return the load variance ς of (9). `load` is (batch, directions, slices), and `sul_load` (batch,) or None."""
    loads = load.reshape(len(load), -1)
    return np.var(loads if sul_load is None else np.concat((loads, sul_load[:, None]), axis=1), axis=1)
