"""Our state and action: one row for each slice, from the whole report, with rates taken over the width of the band."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from xapp.problems.arrays import Array, Floats
from xapp.problems.base import Codec, Feature, Size
from xapp.problems.cell import batch, radio, rrc
from xapp.problems.cell.allocation import SYMBOLS, THRESHOLD, TINY, CellParams, grid_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.messages import MAX_BPS, MAX_UES
from xapp.problems.cell.scenario import DIRECTIONS, MAX_PRBS, MAX_SLICES, Scenario

SYMBOLS_RANGE = (10.0, 46.0)
THRESHOLD_RANGE_DB = (-0.5, 13.0)
"""What 0 and 1 stand for in an action. The threshold is counted from the RSRP at the cell's edge. Both reach past what
is allowed, so that a sigmoid gets to the ends."""


class _Column(NamedTuple):
    """A state's number is a column of the reports' table, scaled and shifted. Each may differ by slice."""

    number: Feature
    source: Any = 0
    scale: Any = 0.0
    shift: Any = 0.0


class SliceCodec(Codec[Reports, Floats]):
    """A slice's action is its claims on the PRBs above the floors, and its votes on the two settings, of which the
    mean counts."""

    name = "slices"

    def state_layout(self, size: Size) -> list[Feature]:
        return [column.number for column in _columns(grid_of(Scenario()))]

    def action_layout(self, size: Size) -> list[Feature]:
        return [Feature(name, "", 0, 1) for name in ("dl_claim", "ul_claim", "dl_symbols", "sul_threshold")]

    def state_shape(self, size: Size) -> tuple[int, ...]:
        return (*size, len(self.state_layout(size)))

    def action_shape(self, size: Size) -> tuple[int, ...]:
        return (*size, len(self.action_layout(size)))

    def encode(self, reports: Reports) -> Floats:
        source, scale, shift = _encoding(reports.grid)
        states: Floats = (reports.table.take(source, axis=1) * scale + shift).astype(np.float32)
        return states

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        clipped = np.minimum(np.maximum(actions.transpose(0, 2, 1), TINY, dtype=np.float64, order="C"), 1.0)
        scale, shift = vote_scale(reports.grid)
        return reports.grid.decide(np.add.reduce(clipped[:, 2:], 2) * scale + shift, clipped[:, :2])


@lru_cache(maxsize=256)
def vote_scale(grid: CellParams) -> tuple[Array, Array]:
    """The scale and shift from the sums of the slices' votes to symbols and dBm."""
    low, high = np.array([SYMBOLS_RANGE, np.add(THRESHOLD_RANGE_DB, grid.edge_dbm)]).T
    return (high - low) / grid.slices, low


@lru_cache(maxsize=256)
def _encoding(grid: CellParams) -> tuple[Any, Floats, Floats]:
    columns = _columns(grid)
    parts = np.empty((3, grid.slices, len(columns)))
    for place, column in enumerate(columns):
        for part, value in zip(parts, column[1:], strict=True):
            part[:, place] = value
    return parts[0].astype(np.intp), parts[1], parts[2]


def _columns(grid: CellParams) -> list[_Column]:
    scenario, slices = grid.scenario, grid.slices
    per_hz = 1 / (scenario.prbs * scenario.prb_hz)
    ues = np.r_[batch.ue_columns(slices)]
    columns = [_Column(Feature("ues", "", 0, MAX_UES), ues, 1)]
    for way, name in enumerate(DIRECTIONS):
        prbs, load, satisfaction, throughput, weight = (
            batch.block_columns(block, slices).start + way * slices + np.arange(slices) for block in range(5)
        )
        columns += [
            _Column(Feature(f"{name}_demand", "bit/s/Hz", 0, MAX_BPS), ues, grid.required_bps[way] * per_hz),
            _Column(Feature(f"{name}_throughput", "bit/s/Hz", 0, MAX_BPS), throughput, per_hz),
            _Column(Feature(f"{name}_prb_share", "", 0, 1), prbs, 1 / scenario.prbs),
            _Column(Feature(f"{name}_load", "", 0, 1), load, 1),
            _Column(Feature(f"{name}_satisfaction", "", 0, 1), satisfaction, 1),
            _Column(Feature(f"{name}_weight", "", 0, 1), weight, 1),
        ]
    sul = float(scenario.sul_prbs > 0)
    edge_bps = radio.bps_per_prb(np.array(scenario.radius_m), radio.UL_PRB_DBM, radio.NR_HZ, scenario.prb_hz)
    ul_airtime = (0, 1) if grid.fdd else (-1 / rrc.SYMBOLS, 1 - grid.guard_symbols / rrc.SYMBOLS)
    return [
        *columns,
        _Column(Feature("dl_airtime", "", 0, 1), SYMBOLS, 1 / rrc.SYMBOLS),
        _Column(Feature("ul_airtime", "", -1, 1), SYMBOLS, *ul_airtime),
        _Column(Feature("sul_threshold_over_edge", "dB", -200, 200), THRESHOLD, sul, -grid.edge_dbm * sul),
        _Column(Feature("sul_load", "", 0, 1), batch.SUL_LOAD, 1),
        _Column(Feature("sul_band_ratio", "", 0, MAX_PRBS), shift=scenario.sul_prbs / scenario.prbs),
        _Column(Feature("ul_edge_efficiency", "bit/s/Hz", 0, 100), shift=edge_bps / scenario.prb_hz),
        _Column(Feature("least_dl_airtime", "", 0, 1), shift=grid.symbols[0] / rrc.SYMBOLS),
        _Column(Feature("most_dl_airtime", "", 0, 1), shift=grid.symbols[-1] / rrc.SYMBOLS),
        _Column(Feature("floor_share", "", 0, 1), shift=grid.floor_prbs / scenario.prbs),
        _Column(Feature("even_share", "", 1 / MAX_SLICES, 1), shift=1 / slices),
    ]
