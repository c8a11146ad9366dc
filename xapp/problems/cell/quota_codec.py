"""The state and action of `quota`: one row for each direction and slice, in shares alone, so that no PRB count, rate or
radio is outside it. It is for plain cells, whose two directions do not bear on each other."""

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
    Feature("ues", "", 0, MAX_UES),
    Feature("used_share", "", 0, 1),
    Feature("satisfaction", "", 0, 1),
    Feature("throughput_over_required", "", 0, OFFERED),
    Feature("weight_in_direction", "", 0, 1),
    Feature("even_share", "", 1 / MAX_SLICES, 1),
    Feature("dl_symbols_to_choose", "", 0, rrc.SYMBOLS),
)


class QuotaCodec(Codec[Reports, Floats]):
    """A slice's action is its share of the direction's PRBs. The symbols and the threshold stay as they are."""

    name = "quota"

    def state_layout(self, size: Size) -> tuple[Feature, ...]:
        return _LAYOUT

    def action_layout(self, size: Size) -> tuple[Feature, ...]:
        return (Feature("share", "", 0, 1),)

    def state_shape(self, size: Size) -> tuple[int, ...]:
        return (2, *size, len(_LAYOUT))

    def action_shape(self, size: Size) -> tuple[int, ...]:
        return (2, *size, 1)

    def encode(self, reports: Reports) -> Floats:
        grid, ues, weight = reports.grid, reports.ues[:, None], reports.weight + TINY
        states = np.empty((len(ues), 2, grid.slices, len(_LAYOUT)), np.float32)
        states[..., 0] = ues
        states[..., 1] = reports.load * reports.block(PRBS) / grid.scenario.prbs
        states[..., 2] = reports.satisfaction
        states[..., 3] = np.minimum(reports.throughput_bps / (ues * grid.required_bps + TINY), OFFERED)
        states[..., 4] = weight / np.add.reduce(weight, 2, keepdims=True)
        states[..., 5:] = 1 / grid.slices, grid.symbols[-1] - grid.symbols[0]
        return states

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        grid = reports.grid
        above_floor = np.minimum(actions[..., 0], 1.0, dtype=np.float64) * grid.scenario.prbs - grid.floor_prbs
        return grid.decide(reports.in_force[:, :2], np.maximum(above_floor, 1e-6))
