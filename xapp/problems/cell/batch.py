"""Batches of `cell` reports."""

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.cell.allocation import CellParams

PRBS, LOAD, SATISFACTION, THROUGHPUT, WEIGHT = range(5)
"""The blocks of a table, each with a column for every direction and slice."""

SUL_LOAD = -1


def block_columns(block: int, slices: int) -> slice:
    """Return the table's columns for one block."""
    return slice(2 + 2 * slices * block, 2 + 2 * slices * (block + 1))


def ue_columns(slices: int) -> slice:
    """Return the table's columns for the slices' UE counts."""
    return slice(SUL_LOAD - slices, SUL_LOAD)


class Reports:
    """A batch of reports in one table, so that serving costs few NumPy calls.

    A row holds the decision in force, which ends with the first block; the other blocks; each slice's UEs; and the SUL
    pool's load. Each property is a view of it, and a block is (batch, directions, slices).
    """

    def __init__(self, params: CellParams, table: Floats) -> None:
        self.params = params
        self.table = table

    @property
    def in_force(self) -> Floats:
        """The allocation that the reports were measured under, as a batch of decisions."""
        return self.table[:, : block_columns(PRBS, self.params.slices).stop]

    @property
    def load(self) -> Floats:
        """The share of each slice's PRBs in use."""
        return self.block(LOAD)

    @property
    def satisfaction(self) -> Floats:
        """Each slice's mean satisfaction, from 0 to 1."""
        return self.block(SATISFACTION)

    @property
    def throughput_bps(self) -> Floats:
        """What each slice carried."""
        return self.block(THROUGHPUT)

    @property
    def weight(self) -> Floats:
        """The weights in the score. Those of one cell sum to 1."""
        return self.block(WEIGHT)

    @property
    def ues(self) -> Floats:
        """Each slice's number of UEs, as (batch, slices)."""
        return self.table[:, ue_columns(self.params.slices)]

    @property
    def sul_load(self) -> Floats:
        """The share of the SUL pool in use, as (batch,)."""
        return self.table[:, SUL_LOAD]

    def block(self, block: int) -> Floats:
        """Return a view of one block, as (batch, directions, slices)."""
        return self.table[:, block_columns(block, self.params.slices)].reshape(len(self.table), 2, -1)


def table_of(in_force: Floats, *columns: Floats) -> Floats:
    """Return the table of `Reports`. `columns` are load, satisfaction, throughput, weight, UEs and SUL load."""
    return np.concatenate([each.reshape(len(in_force), -1) for each in (in_force, *columns)], axis=1, dtype=np.float64)
