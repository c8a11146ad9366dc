"""The QGJRA-SUL paper's state and action."""

from functools import cached_property, lru_cache, partial

import numpy as np

from xapp.problems.arrays import Floats, Indices
from xapp.problems.base import Feature, Size, VectorCodec
from xapp.problems.cell import batch
from xapp.problems.cell.allocation import TINY, CellParams, params_of, prbs_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.scenario import DIRECTIONS, Scenario

_UNITS = {
    "satisfaction": "share of the need",
    "load": "share of the slice's PRBs",
    "weight": "share of the weights",
    "claim": "relative claim",
}


class PaperCodec(VectorCodec[Scenario, Reports, Floats]):
    """The paper's flat state and its action.

    An action is the threshold and the downlink's symbols, each from 0 (the least allowed) to 1 (the most), then each
    slice's claim on the PRBs above the floors. That is the paper's action clipping: any numbers will do.
    """

    name = "qgjra"
    length_rule = "6 S + 1 for the S slices of its scenario"

    def state_layout(self, size: Size) -> list[Feature]:
        return [
            *_for_each_pool("satisfaction", size),
            *_for_each_pool("load", size),
            Feature("sul_load", "share of the SUL's PRBs", 0, 1),
            *_for_each_pool("weight", size),
        ]

    def action_layout(self, size: Size) -> list[Feature]:
        return [
            Feature("sul_threshold", "share of its allowed span", 0, 1),
            Feature("dl_symbols", "share of its allowed span", 0, 1),
            *_for_each_pool("claim", size),
        ]

    def size_of(self, length: int, scenario: Scenario) -> Size | None:
        return (len(scenario.slices),) if length == 6 * len(scenario.slices) + 1 else None

    def encode(self, reports: Reports) -> Floats:
        return reports.table.take(_columns(reports.params.slices), axis=1).astype(np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        low, high = reports.params.settings_range
        clipped = np.minimum(np.maximum(actions, TINY, dtype=np.float64), 1.0)
        return reports.params.decide(clipped[:, 1::-1] * (high - low) + low, prbs_of(clipped))

    def read(self, states: Floats, scenario: Scenario, size: Size) -> Reports:
        return _StateReports(params_of(scenario), states)


class _StateReports(Reports):
    """States as reports. The table is built on first use, since only the rule and the live page read it."""

    def __init__(self, params: CellParams, states: Floats) -> None:
        self.params = params
        self._states = states

    @cached_property
    def table(self) -> Floats:  # type: ignore[override]
        params, scenario, count = self.params, self.params.scenario, len(self._states)
        pools = 2 * params.slices
        satisfaction, load, sul_load, weight = np.split(self._states, [pools, 2 * pools, 2 * pools + 1], axis=1)
        total_ues = (scenario.first_ues + scenario.last_ues) / 2 if scenario.ues is None else scenario.ues
        ues = np.full((count, params.slices), round(total_ues / params.slices), float)
        throughput_bps = satisfaction * (ues[0] * params.required_bps).ravel()
        weight = (weight + TINY) / (weight + TINY).sum(axis=1, keepdims=True)
        return batch.table_of(params.even(count), load, satisfaction, throughput_bps, weight, ues, sul_load)


def _for_each_pool(quantity: str, size: Size) -> list[Feature]:
    unit = _UNITS[quantity]
    return [Feature(f"{name}_{quantity}", unit, 0, 1, str(index)) for name in DIRECTIONS for index in range(size[0])]


@lru_cache
def _columns(slices: int) -> Indices:
    """Return the table's column for each number of a state."""
    block = partial(batch.block_columns, slices=slices)
    return np.array(np.r_[block(batch.SATISFACTION), block(batch.LOAD), batch.SUL_LOAD, block(batch.WEIGHT)])
