"""Plain cells under PRB quotas, as KPM would show them. Arrays and units are those of `xapp.oran.plain_cell`."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from xapp.oran.demand import TINY, read_demand
from xapp.oran.plain_cell import Measured, Ratios, Setup, schedule
from xapp.oran.quotas import settle
from xapp.oran.reports import contest, grid_for
from xapp.problems.arrays import Bools, Floats
from xapp.problems.cell.allocation import CellParams, largest_remainder
from xapp.problems.cell.batch import Reports

UNLOADED_DELAY_S = 0.003
BUFFER_S = 0.1
"""A UE that gets less than it offers keeps this much of its traffic waiting, and drops the rest."""
LONGEST_DELAY_S = 10.0

type Decide = Callable[[Reports], Floats]


class Traffic(NamedTuple):
    """One period of each seat."""

    seated: Bools
    offered_bps: Floats
    bps_per_pct: Floats

    @property
    def wanted_pct(self) -> Floats:
        return self.offered_bps / self.bps_per_pct

    def serve(self, ratios: Ratios) -> Floats:
        """The PRBs that each UE gets. Where UEs have maximums, those are all that the cell was sent."""
        wanted_pct, least, most = self.wanted_pct, np.fmax(ratios.least, 0), np.fmin(ratios.most, 100)
        if ratios.ue_most is not None:
            wanted_pct, least, most = np.fmin(wanted_pct, ratios.ue_most), 0 * least, 0 * most + 100
        return schedule(wanted_pct, least, most, np.full(len(least), 100.0))

    def satisfaction(self, granted_pct: Floats, required_bps: Floats) -> Floats:
        """Each slice's mean of throughput over the lesser of a UE's requirement and its offer. Shapes broadcast."""
        due_bps = np.minimum(self.offered_bps, required_bps)
        shortfall = np.maximum(due_bps - granted_pct * self.bps_per_pct, 0) / (due_bps + TINY)
        satisfaction: Floats = 1 - shortfall.sum(axis=-1) / np.maximum(self.seated.sum(axis=-1), 1)
        return satisfaction

    def measure(self, granted_pct: Floats, prbs: int, with_delay: bool = True, counted_share: float = 1.0) -> Measured:
        """`counted_share` is the direction's share of the slots, in a TDD cell whose PRB counts are means over all."""
        absent = np.where(self.seated, 0, np.nan)
        throughput_bps = granted_pct * self.bps_per_pct
        queue_s = np.minimum(BUFFER_S * self.offered_bps / (throughput_bps + TINY), LONGEST_DELAY_S)
        delay_s = np.where(
            throughput_bps < self.offered_bps * (1 - 1e-6), queue_s, UNLOADED_DELAY_S * (granted_pct > 0)
        )
        used_pct = np.rint(granted_pct * (counted_share * prbs / 100)) * (100 / prbs)
        return Measured(
            self.seated, throughput_bps + absent, used_pct + absent, delay_s + (absent if with_delay else np.nan)
        )


def no_quotas(cells: int, slices: int) -> Ratios:
    return Ratios(np.zeros((cells, slices)), np.full((cells, slices), 100.0))


def even_split(cells: int, slices: int) -> Ratios:
    """Equal minimums and no maximums, so that it wastes nothing."""
    return Ratios(largest_remainder(np.full((cells, slices), 100 / slices), 100), np.full((cells, slices), 100.0))


def grid_of_setup(setup: Setup) -> CellParams:
    return grid_for(setup.prbs, tuple(setup.required_bps[0, :, 0].tolist()))


def steer(decide: Decide, measured: Measured, setup: Setup, in_force: Ratios) -> Ratios:
    """What `/kpm` answers, for many cells at once."""
    demand = read_demand(measured, setup, in_force)
    open_prbs = contest(demand, setup, grid_of_setup(setup))
    return settle(open_prbs.split_pct(decide(open_prbs.reports)), demand, setup, in_force)
