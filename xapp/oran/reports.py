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
from xapp.problems.cell.allocation import CellParams, largest_remainder, params_of, prbs_of
from xapp.problems.cell.batch import PRBS, WEIGHT, Reports, block_columns, table_of, ue_columns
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
def grid_for(prbs: int, dl_bps: tuple[float, ...], ul_bps: tuple[float, ...] | None = None) -> CellParams:
    rates_bps = zip(dl_bps, ul_bps or (0.0,) * len(dl_bps), strict=True)
    slices = tuple(Slice(None, *_NO_S_NSSAI, down, up) for down, up in rates_bps)
    part_hz = max(_PRB_HZ * prbs / PARTS, 1e4)
    return params_of(Scenario(prbs=PARTS, sul_prbs=0, prb_hz=part_hz, duplex="fdd", slices=slices, min_share=0))


def contest(demand: Demand, setup: Setup, grid: CellParams, directions: int = 1) -> Contest:
    """With two `directions`, the rows of `demand` are each cell's downlink and then its uplink."""
    used_pct, near_pct = demand.used_pct, _NEAR_THE_TOP * demand.level_pct + TINY
    # A slice that its floor satisfies has nothing to gain or to lose.
    contends = demand.any_short | (demand.useful_pct > setup.floor)
    light_pct = np.where(demand.held | (used_pct >= near_pct), 0.0, used_pct).sum(axis=2)
    slice_pct = used_pct.sum(axis=2)
    aside_pct = np.where(contends, light_pct, np.minimum(slice_pct, setup.floor))
    top_pct = np.where(contends, slice_pct - light_pct, 0.0) + TINY
    in_all_pct = top_pct.sum(axis=1, keepdims=True)
    open_pct = np.maximum(100 - aside_pct.sum(axis=1, keepdims=True), in_all_pct)
    parts = largest_remainder(top_pct * (PARTS / in_all_pct), PARTS)
    load = np.minimum(np.maximum(demand.useful_pct - aside_pct, 0) * (PARTS / open_pct) / (parts + TINY), 1)

    # q moves with the UEs that are short, or where none is, with those that would be first.
    counted = demand.short | ((contends > demand.any_short)[..., None] & (demand.needed_pct >= near_pct))
    carried = np.minimum(demand.of_required, OFFERED)
    if np.count_nonzero(stalled := demand.short & (demand.throughput_bps == 0)):
        # A queue with nothing sent shows no channel. It is taken to be the cell's mean one, not a hopeless one.
        hoped = used_pct / (demand.pct_per_bps * setup.required_bps + TINY)
        carried = np.where(stalled, np.minimum(hoped, _STALLED_SATISFACTION), carried)
    ues, carried, seated = np.array((counted, np.where(counted, carried, 0.0), demand.seated), float).sum(axis=3)
    carried /= np.maximum(ues, 1)
    satisfaction = np.where(demand.any_short, carried, 1.0)
    weight = ues / np.maximum(seated, 1) + TINY

    cells = len(ues) // directions
    table = _blank_row(grid).repeat(cells, axis=0)
    blocks = table[:, block_columns(PRBS, grid.slices).start : block_columns(WEIGHT, grid.slices).stop]
    if directions > 1:  # A report has one count of UEs for both.
        ues = np.maximum(ues[::2], ues[1::2]).repeat(2, axis=0)
    measures = np.array((parts, load, satisfaction, carried * ues * setup.required_bps[..., 0], weight))
    blocks.reshape(cells, 5, 2, -1)[:, :, :directions] = measures.reshape(5, cells, directions, -1).swapaxes(0, 1)
    table[:, ue_columns(grid.slices)] = ues[::directions]
    weights = table[:, block_columns(WEIGHT, grid.slices)]
    weights /= weights.sum(axis=1, keepdims=True)
    return Contest(Reports(grid, table), open_pct, aside_pct)


@lru_cache(maxsize=256)
def _blank_row(grid: CellParams) -> Floats:
    """The report of a cell that has nothing to send."""
    none = np.zeros((1, 2, grid.slices))
    return table_of(grid.even(1), none, none + 1, none, none, none[:, 0], np.zeros(1))
