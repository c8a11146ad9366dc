"""The state and action of the retired policy `quota`: one row for each direction and slice.

The state holds only shares, so it fits any PRB count, rate and radio. It is for cells with independent directions.
"""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.base import Codec, Feature, Size
from xapp.problems.cell import rrc
from xapp.problems.cell.allocation import TINY
from xapp.problems.cell.batch import PRBS, Reports
from xapp.problems.cell.messages import MAX_UES
from xapp.problems.cell.radio import OFFERED
from xapp.problems.cell.scenario import MAX_SLICES

_LAYOUT = (
    Feature("ues", "UEs", 0, MAX_UES),
    Feature("used_share", "share of the PRBs", 0, 1),
    Feature("satisfaction", "share of the need", 0, 1),
    Feature("throughput_over_required", "multiple of the need", 0, OFFERED),
    Feature("weight_in_direction", "share of the weights", 0, 1),
    Feature("even_share", "share of the PRBs", 1 / MAX_SLICES, 1),
    Feature("dl_symbols_to_choose", "symbols", 0, rrc.SYMBOLS),
)


class QuotaCodec(Codec[Reports, Floats]):
    """A slice's action is its share of the direction's PRBs. The symbols and the threshold stay as they are."""

    name = "quota"

    def state_layout(self, size: Size) -> tuple[Feature, ...]:
        return _LAYOUT

    def action_layout(self, size: Size) -> tuple[Feature, ...]:
        return (Feature("share", "share of the PRBs", 0, 1),)

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        return (2, *size)

    def encode(self, reports: Reports) -> Floats:
        params, ues, weight = reports.params, reports.ues[:, None], reports.weight + TINY
        states = np.empty((len(ues), 2, params.slices, len(_LAYOUT)), np.float32)
        states[..., 0] = ues
        states[..., 1] = reports.load * reports.block(PRBS) / params.scenario.prbs
        states[..., 2] = reports.satisfaction
        states[..., 3] = np.minimum(reports.throughput_bps / (ues * params.required_bps + TINY), OFFERED)
        states[..., 4] = weight / np.add.reduce(weight, 2, keepdims=True)
        states[..., 5:] = 1 / params.slices, params.symbols[-1] - params.symbols[0]
        return states

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        params = reports.params
        above_floor = np.minimum(actions[..., 0], 1.0, dtype=np.float64) * params.scenario.prbs - params.floor_prbs
        return params.decide(reports.in_force[:, :2], np.maximum(above_floor, 1e-6))
