"""A plain cell's demand as a `cell` report, so that any policy of that problem can decide it.

Round robin gives a slice's next PRB to the UEs that get most, and takes its last one from them. So the report is of
those UEs alone, and the PRBs of lighter ones are set aside: means over whole slices would hide what a PRB is worth.
What is left is divided into 200 parts in place of PRBs, since a ratio is finer than a small cell's PRBs. The report's
floor is one part, since a light slice does not use its floor and the policy should hand that on too.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from xapp.oran.demand import TINY, Demand
from xapp.oran.plain_cell import Setup
from xapp.problems.arrays import Floats
from xapp.problems.cell.allocation import Grid, grid_of, prbs_of, whole_parts
from xapp.problems.cell.batch import Reports, table_of
from xapp.problems.cell.radio import OFFERED
from xapp.problems.cell.scenario import Scenario, Slice

PARTS = 200
_PRB_HZ = 360e3
_NO_S_NSSAI = (255, "fffffe")  # Targets are applied to the quotas, so none should match a slice of the report.
_NEAR_THE_TOP = 0.9
_STALLED_SATISFACTION = 0.5


class Contest(NamedTuple):
    """The PRBs that are open to a decision."""

    reports: Reports
    open_pct: Floats
    """(cells, 1)."""
    aside_pct: Floats
    """(cells, slices)."""

    def split_pct(self, decisions: Floats) -> Floats:
        """Each slice's share of the whole cell."""
        parts = prbs_of(decisions)[:, : len(self.open_pct) // len(decisions)].reshape(self.aside_pct.shape)
        return self.aside_pct + parts * (self.open_pct / PARTS) + TINY


@lru_cache(maxsize=256)
def grid_for(prbs: int, dl_bps: tuple[float, ...], ul_bps: tuple[float, ...] | None = None) -> Grid:
    rates_bps = zip(dl_bps, ul_bps or (0.0,) * len(dl_bps), strict=True)
    slices = tuple(Slice(None, *_NO_S_NSSAI, down, up) for down, up in rates_bps)
    part_hz = max(_PRB_HZ * prbs / PARTS, 1e4)
    return grid_of(Scenario(prbs=PARTS, sul_prbs=0, prb_hz=part_hz, duplex="fdd", slices=slices, min_share=0))


def contest(demand: Demand, setup: Setup, grid: Grid, directions: int = 1) -> Contest:
    """With two `directions`, the rows of `demand` are each cell's downlink and then its uplink."""
    used_pct, satisfaction = demand.used_pct, demand.satisfaction
    near_pct = _NEAR_THE_TOP * demand.level_pct + TINY
    useful_pct = np.minimum(used_pct, demand.level_pct)
    short = satisfaction < 1
    any_short = short.any(axis=2, keepdims=True)
    # A slice that its floor satisfies has nothing to gain or to lose.
    contends = any_short | (useful_pct.sum(axis=2, keepdims=True) > setup.floor)
    on_top = contends & (demand.held | (used_pct >= near_pct))
    top_pct = (used_pct * on_top).sum(axis=2) + TINY
    aside_pct = np.minimum((used_pct * ~on_top).sum(axis=2), np.where(contends[..., 0], 100, setup.floor))
    in_all_pct = top_pct.sum(axis=1, keepdims=True)
    open_pct = np.maximum(100 - aside_pct.sum(axis=1, keepdims=True), np.maximum(in_all_pct, 1))
    parts = whole_parts(top_pct * (PARTS / in_all_pct), PARTS)
    load = np.minimum((useful_pct * on_top).sum(axis=2) * PARTS / (parts * open_pct + TINY), 1)

    # q moves with the UEs that are short, or where none is, with those that would be first.
    counted = np.where(any_short, short, contends & (demand.needed_pct >= near_pct))
    ues = counted.sum(axis=2)
    if (stalled := short & (demand.throughput_bps == 0)).any():
        # A queue with nothing sent shows no channel. It is taken to be the cell's mean one, not a hopeless one.
        hoped = used_pct / (demand.pct_per_bps * setup.required_bps + TINY)
        satisfaction = np.where(stalled, np.minimum(hoped, _STALLED_SATISFACTION), satisfaction)
    carried_bps = np.minimum(demand.throughput_bps, OFFERED * setup.required_bps)
    shortfall, ue_bps = (np.array((1 - satisfaction, carried_bps)) * counted).sum(axis=3) / np.maximum(ues, 1)
    weight = ues / np.maximum(demand.seated.sum(axis=2), 1) + TINY

    shape = (-1, directions, grid.slices)
    ues = ues.reshape(shape).max(axis=1, keepdims=True)
    blocks = np.zeros((5, len(ues), 2, grid.slices))
    blocks[:, :, :directions] = np.array((parts, load, shortfall, ue_bps, weight)).reshape(5, *shape)
    prbs, load, shortfall, ue_bps, weight = blocks
    in_force = np.empty((len(ues), 2 + 2 * grid.slices))
    in_force[:, :2], in_force[:, 2:] = grid.settings_range[0], prbs.reshape(len(ues), -1)
    weight /= weight.sum(axis=(1, 2), keepdims=True)
    table = table_of(in_force, load, 1 - shortfall, ue_bps * ues, weight, ues, np.zeros(len(ues)))
    return Contest(Reports(grid, table), open_pct, aside_pct)
