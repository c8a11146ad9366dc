"""Which decisions a scenario allows.

A batch of decisions is one array of whole numbers, (batch, 2 + 2 slices): the downlink symbols, the SUL threshold in
dBm, then each slice's downlink PRBs and each slice's uplink PRBs. A setting that the cell lacks holds one fixed value.
"""

import math
from functools import lru_cache

import numpy as np

from xapp.problems.arrays import Bools, Floats
from xapp.problems.cell import rrc
from xapp.problems.cell.radio import rsrp_dbm
from xapp.problems.cell.scenario import Scenario

SYMBOLS, THRESHOLD = 0, 1
"""Columns of a batch of decisions."""

TINY = 1e-12  # Makes shares of nothing even.


def prbs_of(decisions: Floats) -> Floats:
    """Return a view of the decisions' PRBs, as (batch, directions, slices)."""
    return decisions[:, 2:].reshape(len(decisions), 2, -1)


def largest_remainder(exact: Floats, total: float | Floats) -> Floats:
    """Round the last axis to integers that still add up to `total`, by the largest remainder method.

    Unlike rounding a running sum, this does not depend on their order.
    """
    whole = np.floor(exact)
    rank = (whole - exact).argsort(-1).argsort(-1)
    return whole + (rank < total - np.add.reduce(whole, -1, keepdims=True))


class CellParams:
    """The constants that follow from a scenario, and the decisions that it allows. Get one from `params_of`."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.slices = count = len(scenario.slices)
        self.required_bps = np.array([(slice_.dl_bps, slice_.ul_bps) for slice_ in scenario.slices]).T
        self.floor_prbs = max(1, min(math.ceil(scenario.min_share * scenario.prbs - 1e-9), scenario.prbs // count))
        self.spare_prbs = scenario.prbs - count * self.floor_prbs
        self.dynamic = scenario.duplex == "dynamic"
        self.has_sul = scenario.sul_prbs > 0
        self.fdd = scenario.duplex == "fdd"
        self.guard_symbols = rrc.GUARD_SYMBOLS * (scenario.deployable_patterns and not self.fdd)

        self.symbols = rrc.DEPLOYABLE_DL_SYMBOLS if scenario.deployable_patterns else rrc.DYNAMIC_DL_SYMBOLS
        if not self.dynamic:
            self.symbols = (rrc.SYMBOLS if self.fdd else scenario.fixed_dl_symbols,)
        self._gaps = sorted(set(range(self.symbols[0], self.symbols[-1])) - set(self.symbols))
        self.edge_dbm, low_dbm, high_dbm = rsrp_dbm(scenario.radius_m * np.array([1, 0.95, 0.5])).tolist()
        self.thresholds_dbm = tuple(range(round(low_dbm), round(high_dbm) + 1))
        if not self.has_sul:
            self.thresholds_dbm = (rrc.LOWEST_THRESHOLD_DBM,)

        self._low = np.array([self.symbols[0], self.thresholds_dbm[0], *[self.floor_prbs] * (2 * count)], float)
        self._high = np.array([self.symbols[-1], self.thresholds_dbm[-1], *[scenario.prbs] * (2 * count)], float)
        self.settings_range = self._low[:2], self._high[:2]

    def airtime(self, dl_symbols: Floats) -> Floats:
        """Return the share of the time that each direction transmits, as (..., directions)."""
        ul_symbols = dl_symbols if self.fdd else np.maximum(rrc.SYMBOLS - self.guard_symbols - dl_symbols, 0)
        return np.stack((dl_symbols, ul_symbols), axis=-1) / rrc.SYMBOLS

    def capacity_prbs(self, decisions: Floats) -> Floats:
        """Return each slice's PRBs times their airtime, as (batch, directions, slices)."""
        return prbs_of(decisions) * self.airtime(decisions[:, SYMBOLS])[..., None]

    def spread(self, claims: Floats) -> Floats:
        """Share the PRBs above the floors in proportion to positive claims of (batch, directions, slices)."""
        return claims * (self.spare_prbs / claims.sum(2, keepdims=True))

    def decide(self, settings: Floats, claims: Floats) -> Floats:
        """Return the nearest allowed decisions. `settings` is (batch, 2): symbols and threshold. NaN stays NaN."""
        prbs = largest_remainder(self.spread(claims), self.spare_prbs).reshape(len(claims), -1) + self.floor_prbs
        low, high = self.settings_range
        decisions = np.concatenate((np.minimum(np.maximum(np.rint(settings), low), high), prbs), axis=1)
        for gap in self._gaps:
            inside = decisions[:, SYMBOLS] == gap
            decisions[inside, SYMBOLS] += np.where(settings[inside, SYMBOLS] < gap, -1, 1)
        return decisions

    def in_proportion(self, settings: Floats, wanted: Floats) -> Floats:
        """Like `decide`, but it is all of the PRBs that go in proportion, as far as the floors allow."""
        prbs = wanted * (self.scenario.prbs / wanted.sum(axis=2, keepdims=True))
        return self.decide(settings, np.maximum(prbs - self.floor_prbs, TINY))

    def even(self, count: int) -> Floats:
        """Return an even split of the time and the PRBs, with the outer third of the cell's area on SUL."""
        settings = np.tile([rrc.SYMBOLS / 2, self.edge_dbm + 3.5], (count, 1))
        return self.decide(settings, np.ones((count, 2, self.slices)))

    def clamp(self, decisions: Floats) -> Floats:
        """Round each number and clip it to its range. NaN becomes the lowest value."""
        clamped: Floats = np.fmin(np.fmax(np.rint(decisions), self._low), self._high)
        return clamped

    def allows(self, decisions: Floats) -> Bools:
        """Return whether each decision is feasible."""
        in_range = self.clamp(decisions)
        adds_up = np.add.reduce(prbs_of(in_range), 2) == self.scenario.prbs
        valid: Bools = np.logical_and.reduce(np.concatenate((in_range == decisions, adds_up), axis=1), 1)
        for gap in self._gaps:
            valid &= decisions[:, SYMBOLS] != gap
        return valid


params_of = lru_cache(maxsize=256)(CellParams)
