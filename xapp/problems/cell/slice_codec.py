"""Our state and action: one row for each slice, from the whole report, with rates taken over the width of the band."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from xapp.problems.arrays import Floats, Indices
from xapp.problems.base import MAX_BPS, Codec, Feature, Size
from xapp.problems.cell import batch, radio, rrc
from xapp.problems.cell.allocation import SYMBOLS, THRESHOLD, TINY, CellParams, params_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.messages import MAX_UES
from xapp.problems.cell.scenario import DIRECTIONS, MAX_PRBS, MAX_SLICES, Scenario

SYMBOLS_RANGE = (10.0, 46.0)
THRESHOLD_RANGE_DB = (-0.5, 13.0)
"""What 0 and 1 stand for in an action. The threshold is counted from the RSRP at the cell's edge. Both reach past what
is allowed, so that a sigmoid gets to the ends."""


class _Input(NamedTuple):
    """A feature of the state: a column of the reports' table, scaled and shifted. Each may differ by slice."""

    feature: Feature
    source: Any = 0
    scale: Any = 0.0
    shift: Any = 0.0


class SliceCodec(Codec[Reports, Floats]):
    """A state and an action with one row for each slice.

    A slice's action is its claims on the PRBs above the floors, and its votes on the two settings, which are averaged.
    """

    name = "slices"

    def state_layout(self, size: Size) -> list[Feature]:
        return [column.feature for column in _columns(params_of(Scenario()))]

    def action_layout(self, size: Size) -> list[Feature]:
        return [
            *(Feature(f"{name}_claim", "relative claim", 0, 1) for name in DIRECTIONS),
            *(Feature(name, "share of its span", 0, 1) for name in ("dl_symbols", "sul_threshold")),
        ]

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        return size

    def encode(self, reports: Reports) -> Floats:
        source, scale, shift = _encoding(reports.params)
        return (reports.table.take(source, axis=1) * scale + shift).astype(np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        clipped = np.minimum(np.maximum(actions.transpose(0, 2, 1), TINY, dtype=np.float64, order="C"), 1.0)
        scale, shift = vote_scale(reports.params)
        return reports.params.decide(np.add.reduce(clipped[:, 2:], 2) * scale + shift, clipped[:, :2])


@lru_cache(maxsize=256)
def vote_scale(params: CellParams) -> tuple[Floats, Floats]:
    """Return the scale and shift from the sums of the slices' votes to symbols and dBm."""
    low, high = np.array([SYMBOLS_RANGE, np.add(THRESHOLD_RANGE_DB, params.edge_dbm)]).T
    return (high - low) / params.slices, low


@lru_cache(maxsize=256)
def _encoding(params: CellParams) -> tuple[Indices, Floats, Floats]:
    columns = _columns(params)
    table = [[np.broadcast_to(value, params.slices) for value in column[1:]] for column in columns]
    source, scale, shift = np.array(table, float).transpose(1, 2, 0).copy()
    return source.astype(np.intp), scale, shift


def _columns(params: CellParams) -> list[_Input]:
    scenario, slices = params.scenario, params.slices
    per_hz = 1 / (scenario.prbs * scenario.prb_hz)
    ues = np.r_[batch.ue_columns(slices)]
    columns = [_Input(Feature("ues", "UEs", 0, MAX_UES), ues, 1)]
    for direction, name in enumerate(DIRECTIONS):
        prbs, load, satisfaction, throughput, weight = (
            batch.block_columns(block, slices).start + direction * slices + np.arange(slices) for block in range(5)
        )
        columns += [
            _Input(Feature(f"{name}_demand", "bit/s/Hz", 0, MAX_BPS), ues, params.required_bps[direction] * per_hz),
            _Input(Feature(f"{name}_throughput", "bit/s/Hz", 0, MAX_BPS), throughput, per_hz),
            _Input(Feature(f"{name}_prb_share", "share of the PRBs", 0, 1), prbs, 1 / scenario.prbs),
            _Input(Feature(f"{name}_load", "share of the slice's PRBs", 0, 1), load, 1),
            _Input(Feature(f"{name}_satisfaction", "share of the need", 0, 1), satisfaction, 1),
            _Input(Feature(f"{name}_weight", "share of the weights", 0, 1), weight, 1),
        ]
    sul = float(params.has_sul)
    edge_bps = radio.bps_per_prb(np.array(scenario.radius_m), radio.UL_PRB_DBM, radio.NR_HZ, scenario.prb_hz)
    ul_airtime = (0, 1) if params.fdd else (-1 / rrc.SYMBOLS, 1 - params.guard_symbols / rrc.SYMBOLS)
    return [
        *columns,
        _Input(Feature("dl_airtime", "share of the symbols", 0, 1), SYMBOLS, 1 / rrc.SYMBOLS),
        _Input(Feature("ul_airtime", "share of the symbols", -1, 1), SYMBOLS, *ul_airtime),
        _Input(Feature("sul_threshold_over_edge", "dB", -200, 200), THRESHOLD, sul, -params.edge_dbm * sul),
        _Input(Feature("sul_load", "share of the SUL's PRBs", 0, 1), batch.SUL_LOAD, 1),
        _Input(
            Feature("sul_band_ratio", "multiple of the main band", 0, MAX_PRBS), shift=scenario.sul_prbs / scenario.prbs
        ),
        _Input(Feature("ul_edge_efficiency", "bit/s/Hz", 0, 100), shift=edge_bps / scenario.prb_hz),
        _Input(Feature("least_dl_airtime", "share of the symbols", 0, 1), shift=params.symbols[0] / rrc.SYMBOLS),
        _Input(Feature("most_dl_airtime", "share of the symbols", 0, 1), shift=params.symbols[-1] / rrc.SYMBOLS),
        _Input(Feature("floor_share", "share of the PRBs", 0, 1), shift=params.floor_prbs / scenario.prbs),
        _Input(Feature("even_share", "share of the PRBs", 1 / MAX_SLICES, 1), shift=1 / slices),
    ]
