"""A plain cell's demand as a `cell` report, so that any policy of that problem can decide it.

The report divides the band into 200 equal parts in place of its PRBs, since a ratio is finer than a small cell's PRBs.
Its floor is one part: an idle slice does not use its floor, and the policy should hand that on too.
"""

from functools import lru_cache

import numpy as np

from xapp.oran.demand import TINY, Demand, useful_pct
from xapp.oran.plain_cell import Setup
from xapp.problems.arrays import Floats
from xapp.problems.cell.allocation import Grid, grid_of, prbs_of, whole_parts
from xapp.problems.cell.batch import Reports, table_of
from xapp.problems.cell.radio import OFFERED
from xapp.problems.cell.scenario import Scenario, Slice

PARTS = 200
_PRB_HZ = 360e3
_STALLED_SATISFACTION = 0.5


@lru_cache(maxsize=256)
def grid_for(prbs: int, dl_bps: tuple[float, ...], ul_bps: tuple[float, ...] | None = None) -> Grid:
    rates_bps = zip(dl_bps, ul_bps or (0.0,) * len(dl_bps), strict=True)
    slices = tuple(Slice(dl_bps=down, ul_bps=up) for down, up in rates_bps)
    part_hz = max(_PRB_HZ * prbs / PARTS, 1e4)
    return grid_of(Scenario(prbs=PARTS, sul_prbs=0, prb_hz=part_hz, duplex="fdd", slices=slices, min_share=0))


def cell_reports(demand: Demand, setup: Setup, grid: Grid, directions: int = 1) -> Reports:
    """With two `directions`, the rows of `demand` are each cell's downlink and then its uplink."""
    useful = useful_pct(demand, setup)
    used = demand.used_pct.sum(axis=2) + TINY
    parts = whole_parts(used * (PARTS / used.sum(axis=1, keepdims=True)), PARTS)
    load = np.minimum(useful * (PARTS / 100) / (parts + TINY), 1)

    # A queue with nothing sent shows no channel. It is taken to be the cell's mean one, not a hopeless one.
    satisfaction = demand.satisfaction
    if (stalled := demand.held & (demand.throughput_bps == 0)).any():
        hoped = demand.used_pct / (demand.pct_per_bps * setup.required_bps + TINY)
        satisfaction = np.where(
            stalled, np.maximum(np.minimum(hoped, _STALLED_SATISFACTION), satisfaction), satisfaction
        )
    # Idle UEs are satisfied whatever is decided. Leaving them out, with their weight, changes q by a constant.
    shape = (-1, directions, grid.slices)
    ues = (demand.used_pct > 0).sum(axis=2).reshape(shape).max(axis=1, keepdims=True)
    shortfall = (1 - satisfaction).sum(axis=2).reshape(shape) / np.maximum(ues, 1)
    weight = ues / np.maximum(demand.seated.sum(axis=2).reshape(shape), 1) + TINY
    carried_bps = np.minimum(demand.throughput_bps, OFFERED * setup.required_bps).sum(axis=2)

    blocks = np.zeros((5, len(ues), 2, grid.slices))
    blocks[:, :, :directions] = (
        parts.reshape(shape),
        load.reshape(shape),
        shortfall,
        carried_bps.reshape(shape),
        weight / weight.sum(axis=(1, 2), keepdims=True),
    )
    settings = np.empty((len(ues), 2))
    settings[:] = grid.settings_range[0]
    in_force = np.concatenate((settings, blocks[0].reshape(len(ues), -1)), axis=1)
    satisfied = np.maximum(1 - blocks[2], 0)
    return Reports(grid, table_of(in_force, blocks[1], satisfied, blocks[3], blocks[4], ues, np.zeros(len(ues))))


def split_pct(decisions: Floats, directions: int = 1) -> Floats:
    """A batch of `cell` decisions in percent, with rows as in `cell_reports`."""
    parts = prbs_of(decisions)
    return parts[:, :directions].reshape(-1, parts.shape[2]) * (100 / PARTS)
