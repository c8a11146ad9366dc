"""Batches of `cell` reports."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.cell.allocation import CellParams

PRBS, LOAD, SATISFACTION, THROUGHPUT, WEIGHT = range(5)
"""The blocks of a table, each with a column for every direction and slice."""

SUL_LOAD = -1


def block_columns(block: int, slices: int) -> slice:
    return slice(2 + 2 * slices * block, 2 + 2 * slices * (block + 1))


def ue_columns(slices: int) -> slice:
    return slice(SUL_LOAD - slices, SUL_LOAD)


class Reports:
    """One table, so that serving costs few NumPy calls. A row is the decision in force, which ends with the first
    block; the other blocks; each slice's UEs; and the SUL pool's load. Blocks read as (batch, directions, slices)."""

    def __init__(self, grid: CellParams, table: Floats) -> None:
        self.grid = grid
        self.table = table

    @property
    def in_force(self) -> Floats:
        return self.table[:, : block_columns(PRBS, self.grid.slices).stop]

    @property
    def load(self) -> Floats:
        return self.block(LOAD)

    @property
    def satisfaction(self) -> Floats:
        return self.block(SATISFACTION)

    @property
    def throughput_bps(self) -> Floats:
        return self.block(THROUGHPUT)

    @property
    def weight(self) -> Floats:
        """Each cell's sum to 1."""
        return self.block(WEIGHT)

    @property
    def ues(self) -> Floats:
        return self.table[:, ue_columns(self.grid.slices)]

    @property
    def sul_load(self) -> Floats:
        return self.table[:, SUL_LOAD]

    def block(self, block: int) -> Floats:
        return self.table[:, block_columns(block, self.grid.slices)].reshape(len(self.table), 2, -1)


def table_of(
    in_force: Floats,
    load: Floats,
    satisfaction: Floats,
    throughput_bps: Floats,
    weight: Floats,
    ues: Floats,
    sul_load: Floats,
) -> Floats:
    parts = (in_force, load, satisfaction, throughput_bps, weight, ues, sul_load)
    return np.concatenate([part.reshape(len(in_force), -1) for part in parts], axis=1, dtype=np.float64)
