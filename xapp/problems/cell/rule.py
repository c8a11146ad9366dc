"""The fallback: estimate what each slice needs, and share the cell in proportion."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.cell import radio, rrc
from xapp.problems.cell.allocation import THRESHOLD, TINY, CellParams, prbs_of
from xapp.problems.cell.batch import Reports

_TYPICAL_DISTANCE = 0.7  # Of the radius. Half of the UEs are further out.
_MIN_SATISFACTION = 0.05
_FULL = 0.99
_FULL_OVERLOAD = 0.25
_SUL_ROOM = 0.35  # One dB can more than double the SUL pool's load.


def need_prbs(reports: Reports) -> Floats:
    """Return the PRBs that would satisfy each slice if they transmit all the time, as (batch, directions, slices).

    One that used none and is not satisfied shows nothing of its channel, so its UEs count as at a typical distance.
    """
    used_prbs = reports.load * reports.params.capacity_prbs(reports.in_force)
    # Where an uplink pool has room, any unmet demand in its slice is on SUL.
    satisfaction = reports.satisfaction.copy()
    if reports.params.has_sul:
        satisfaction[:, 1][(reports.load[:, 1] <= _FULL) & (prbs_of(reports.in_force)[:, 1] > 0)] = 1
    seen_prbs = used_prbs / np.maximum(satisfaction, _MIN_SATISFACTION)
    unseen_prbs = reports.ues[:, None] * typical_ue_prbs(reports.params)
    return np.where((used_prbs > 0) | (satisfaction >= 1), seen_prbs, unseen_prbs)


def typical_bps_per_prb(params: CellParams) -> Floats:
    """Return what a PRB carries for a UE at a typical distance, as (directions, 1)."""
    distance_m = np.array([_TYPICAL_DISTANCE * params.scenario.radius_m])
    powers_dbm = (radio.DL_PRB_DBM, radio.UL_PRB_DBM)
    return np.array([radio.bps_per_prb(distance_m, dbm, radio.NR_HZ, params.scenario.prb_hz) for dbm in powers_dbm])


def typical_ue_prbs(params: CellParams) -> Floats:
    """Return the PRBs that one UE at a typical distance needs, as (directions, slices)."""
    prbs: Floats = radio.OFFERED * params.required_bps / typical_bps_per_prb(params)
    return prbs


def share_by_need(reports: Reports) -> Floats:
    """Return the fallback's decisions: symbols and PRBs in proportion to the estimated needs."""
    params, prbs = reports.params, reports.params.scenario.prbs
    need = need_prbs(reports) + TINY
    total = need.sum(axis=2, keepdims=True)
    dl_need, ul_need = total[:, 0, 0], total[:, 1, 0]
    # A downlink PRB carries several times what an uplink one does, so under overload the downlink is served first.
    dl_symbols = rrc.SYMBOLS * np.maximum(dl_need / (dl_need + ul_need), np.minimum(dl_need / prbs, 0.5))
    settings = np.stack((dl_symbols, reports.in_force[:, THRESHOLD] + _threshold_step_db(reports)), axis=1)

    # Under overload, need would draw PRBs to the furthest UEs, who gain least from them. Satisfaction then grows about
    # as the root of a UE's PRBs, and so shares go over to the root of weight and rate.
    capacity = params.airtime(np.clip(dl_symbols, params.symbols[0], params.symbols[-1]))[..., None] * prbs
    overload = np.clip((total / (capacity + TINY) - 1) / _FULL_OVERLOAD, 0, 1)
    worth = reports.ues[:, None] * np.sqrt(reports.weight * params.required_bps) + TINY
    wanted = need ** (1 - overload) * worth**overload
    wanted = np.minimum(wanted / wanted.sum(axis=2, keepdims=True), need / np.minimum(capacity + TINY, total))
    return params.in_proportion(settings, wanted)


def _threshold_step_db(reports: Reports) -> Floats:
    """Return +1 while SUL has room for more UEs, and -1 while it starves them and the main band has room."""
    starving = (reports.sul_load > _FULL) & (reports.satisfaction[:, 1] < 1).any(axis=1)
    room = (reports.load[:, 1] <= _FULL).all(axis=1)
    step_db: Floats = (reports.sul_load < _SUL_ROOM).astype(float) - (starving & room)
    return step_db
