"""The fallback: estimate what each slice needs, and share the cell in proportion."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.cell import radio, rrc
from xapp.problems.cell.allocation import THRESHOLD, TINY, Grid
from xapp.problems.cell.batch import Reports

_TYPICAL_DISTANCE = 0.7  # Of the radius. Half of the UEs are further out.
_LEAST_SATISFACTION = 0.05
_WEIGHT_POWER = 0.5
_SUL_BAND = (0.5, 0.999)


def estimate_need(used_prbs: Floats, satisfaction: Floats, unseen_prbs: Floats) -> Floats:
    """The PRBs that would satisfy a slice. One that used none and is not satisfied shows nothing of its channel, and is
    taken to need `unseen_prbs`."""
    seen_prbs = used_prbs / np.maximum(satisfaction, _LEAST_SATISFACTION)
    return np.where((used_prbs > 0) | (satisfaction >= 1), seen_prbs, unseen_prbs)


def need_prbs(reports: Reports) -> Floats:
    """`estimate_need` in PRBs that transmit all the time, as (batch, directions, slices)."""
    used_prbs = reports.load * reports.grid.capacity_prbs(reports.in_force)
    return estimate_need(used_prbs, reports.satisfaction, reports.ues[:, None] * typical_ue_prbs(reports.grid))


def typical_ue_prbs(grid: Grid) -> Floats:
    """What one UE at a typical distance needs, as (directions, slices)."""
    distance_m = np.array([_TYPICAL_DISTANCE * grid.scenario.radius_m])
    rate_bps = [
        radio.bps_per_prb(distance_m, power_dbm, radio.NR_HZ, grid.scenario.prb_hz)
        for power_dbm in (radio.DL_PRB_DBM, radio.UL_PRB_DBM)
    ]
    prbs: Floats = radio.OFFERED * grid.required_bps / np.array(rate_bps)
    return prbs


def share_by_need(reports: Reports) -> Floats:
    grid, prbs = reports.grid, reports.grid.scenario.prbs
    need = need_prbs(reports) + TINY
    total = need.sum(axis=2, keepdims=True)
    dl_need, ul_need = total[:, 0, 0], total[:, 1, 0]

    # A downlink PRB carries several times what an uplink one does, so under overload the downlink is served first.
    dl_airtime = np.maximum(dl_need / (dl_need + ul_need), np.minimum(dl_need / prbs, 0.5))
    # SUL takes UEs until its pool is nearly full. The band is wide because one step can double its load.
    step_db = (reports.sul_load < _SUL_BAND[0]).astype(float) - (reports.sul_load > _SUL_BAND[1])
    settings = np.stack((dl_airtime * rrc.SYMBOLS, reports.in_force[:, THRESHOLD] + step_db), axis=1)

    # Weights count only as far as a direction is short of PRBs.
    short = np.clip(total / (grid.airtime(settings[:, 0])[..., None] * prbs + TINY) - 1, 0, 1)
    wanted = need * (reports.weight + TINY) ** (_WEIGHT_POWER * short)
    wanted *= prbs / wanted.sum(axis=2, keepdims=True)
    return grid.decide(settings, np.maximum(wanted - grid.floor_prbs, TINY))
