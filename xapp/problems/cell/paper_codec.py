"""The QGJRA-SUL paper's state and action."""

from functools import cached_property, lru_cache

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.base import Feature, Size, VectorCodec
from xapp.problems.cell import batch
from xapp.problems.cell.allocation import TINY, CellParams, grid_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.scenario import DIRECTIONS, Scenario


class PaperCodec(VectorCodec[Scenario, Reports, Floats]):
    """An action is the threshold and the downlink's symbols, each from 0 (the least allowed) to 1 (the most), then
    each slice's claim on the PRBs above the floors. That is the paper's action clipping: any numbers will do."""

    name = "qgjra"
    length_rule = "6 S + 1 for the S slices of its scenario"

    def state_layout(self, size: Size) -> list[Feature]:
        return [
            *_for_each_pool("satisfaction", size),
            *_for_each_pool("load", size),
            Feature("sul_load", "", 0, 1),
            *_for_each_pool("weight", size),
        ]

    def action_layout(self, size: Size) -> list[Feature]:
        return [Feature("sul_threshold", "", 0, 1), Feature("dl_symbols", "", 0, 1), *_for_each_pool("claim", size)]

    def size_of(self, length: int, scenario: Scenario) -> Size | None:
        return (len(scenario.slices),) if length == 6 * len(scenario.slices) + 1 else None

    def encode(self, reports: Reports) -> Floats:
        return reports.table.take(_columns(reports.grid.slices), axis=1).astype(np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Floats:
        low, high = reports.grid.settings_range
        clipped = np.minimum(np.maximum(actions, TINY, dtype=np.float64), 1.0)
        return reports.grid.decide(clipped[:, 1::-1] * (high - low) + low, clipped[:, 2:].reshape(len(actions), 2, -1))

    def read(self, states: Floats, scenario: Scenario, size: Size) -> Reports:
        return _StateReports(grid_of(scenario), states)


class _StateReports(Reports):
    """Only the rule and the live page look at the table."""

    def __init__(self, grid: CellParams, states: Floats) -> None:
        self.grid = grid
        self._states = states

    @cached_property
    def table(self) -> Floats:  # type: ignore[override]
        grid, scenario, count = self.grid, self.grid.scenario, len(self._states)
        satisfaction, load, sul_load, weight = np.split(
            self._states, 2 * grid.slices * np.array([1, 2, 2]) + [0, 0, 1], 1
        )
        in_all = (scenario.first_ues + scenario.last_ues) / 2 if scenario.ues is None else scenario.ues
        ues = np.full((count, grid.slices), round(in_all / grid.slices), float)
        throughput_bps = satisfaction * (ues[0] * grid.required_bps).ravel()
        weight = (weight + TINY) / (weight + TINY).sum(axis=1, keepdims=True)
        return batch.table_of(grid.even(count), load, satisfaction, throughput_bps, weight, ues, sul_load)


def _for_each_pool(quantity: str, size: Size) -> list[Feature]:
    return [Feature(f"{way}_{quantity}", "", 0, 1, str(part)) for way in DIRECTIONS for part in range(size[0])]


@lru_cache
def _columns(slices: int) -> np.typing.NDArray[np.intp]:
    satisfaction, load, weight = (
        batch.block_columns(block, slices) for block in (batch.SATISFACTION, batch.LOAD, batch.WEIGHT)
    )
    columns: np.typing.NDArray[np.intp] = np.r_[satisfaction, load, batch.SUL_LOAD, weight]
    return columns
