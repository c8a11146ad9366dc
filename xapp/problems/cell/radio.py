"""Radio formulas of the cell. Numbers in brackets are the QGJRA-SUL paper's equations. Shapes broadcast."""

import math

from xapp.problems.arrays import Array, namespace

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


def path_loss_db(distance_m: Array, carrier_hz: float) -> Array:
    """TR 38.901's urban macro cell with no line of sight, at a distance along the ground."""
    squared_m = distance_m * distance_m + HEIGHT_GAP_M**2
    return 39.08 / 2 * namespace(squared_m).log10(squared_m) + (13.54 + 20 * math.log10(carrier_hz / 1e9))


def rsrp_dbm(distance_m: Array) -> Array:
    """What (1) compares with the threshold: one subcarrier's part of a downlink PRB's received power."""
    return DL_PRB_DBM - 10 * math.log10(_SUBCARRIERS) - path_loss_db(distance_m, NR_HZ)


def bps_per_prb(distance_m: Array, power_dbm: float, carrier_hz: float, prb_hz: float) -> Array:
    """(2) and (3): what one PRB carries if it transmits all the time."""
    snr_db = power_dbm - NOISE_DBM_PER_HZ - 10 * math.log10(prb_hz) - path_loss_db(distance_m, carrier_hz)
    xp = namespace(snr_db)
    return xp.log1p(xp.exp(snr_db * (math.log(10) / 10))) * (prb_hz / math.log(2))


def round_robin_level(need_prbs: Array, pool_prbs: Array) -> Array:
    """The most that round robin gives one UE, as (..., 1). Needs are (..., UEs) and pools (...).

    If the k least needs are met, the others share what is left evenly. The level is the highest of those shares.
    """
    xp = namespace(need_prbs)
    ordered = xp.sort(need_prbs, axis=-1)
    met = ordered.cumsum(-1) - ordered
    others = xp.arange(need_prbs.shape[-1], 0, -1, dtype=need_prbs.dtype)
    return xp.max((pool_prbs[..., None] - met) / others, axis=-1, keepdims=True)


def round_robin(need_prbs: Array, pool_prbs: Array) -> Array:
    """Each UE's PRBs: equal parts of the pool, with what one does not need handed on. A need of 0 is no UE."""
    return namespace(need_prbs).minimum(need_prbs, round_robin_level(need_prbs, pool_prbs))


def shortfall(served: Array) -> Array:
    """1 less the satisfaction (5) of a UE that gets this share of what it offers."""
    missing = 1 - OFFERED * served
    return missing * (missing > 0)


def quality(satisfaction: Array, weight: Array) -> Array:
    """q of (7), from (..., directions, slices)."""
    return namespace(satisfaction).sum(satisfaction * weight, axis=(-2, -1))


def load_variance(load: Array, sul_load: Array | None) -> Array:
    """ς of (9), from loads of (batch, directions, slices) and the SUL pool's of (batch,), if there is one."""
    xp = namespace(load)
    loads = xp.reshape(load, (load.shape[0], -1))
    return xp.var(loads if sul_load is None else xp.concat((loads, sul_load[:, None]), axis=1), axis=1)
