"""What `quota` learns from: groups of cells that report, apply its shares, and say how q would move with each."""

from abc import ABC, abstractmethod

import numpy as np

from simulator.cell.plain import Traffic, even_split, grid_of_setup, no_quotas
from simulator.cell.world import CellWorld
from xapp.oran.demand import read_demand
from xapp.oran.plain_cell import Setup
from xapp.oran.quotas import fit, settle
from xapp.oran.reports import contest
from xapp.problems.arrays import Bools, Floats
from xapp.problems.cell.allocation import THRESHOLD, prbs_of
from xapp.problems.cell.quota_codec import QuotaCodec
from xapp.problems.cell.radio import round_robin
from xapp.problems.cell.scenario import Scenario

NUDGE = 0.02
"""Slopes are taken over this share of a slice's PRBs either way, which leaves a margin of about that size."""
SPARE_PRICE = 0.002
"""On uneven margins. It decides where every split satisfies everyone."""

_CODEC = QuotaCodec()
_NUDGES = np.exp([NUDGE, -NUDGE])


class Lesson(ABC):
    periods_left: int
    score: float
    """The mean q that the last states showed."""

    @abstractmethod
    def states(self) -> Floats:
        """As (rows, slices, state)."""

    @abstractmethod
    def apply(self, shares: Floats) -> Floats:
        """Move on by a period. Gives the slope of q by the logarithm of each share, were each slice held to its own."""


class KpmLesson(Lesson):
    """The loop that `/kpm` closes, with its rounded counts, floors and steps."""

    def __init__(self, setup: Setup, periods: list[Traffic], rng: np.random.Generator) -> None:
        self._setup, self._periods = setup, periods
        self.periods_left = len(periods) - 1
        cells, slices, _ = periods[0].seated.shape
        self._in_force = (even_split if rng.random() < 0.5 else no_quotas)(cells, slices)
        self._with_delay = bool(rng.random() < 0.75)

    def states(self) -> Floats:
        setup, traffic = self._setup, self._periods.pop(0)
        granted_pct = traffic.serve(self._in_force)
        self.score = float(traffic.satisfaction(granted_pct, setup.required_bps).mean())
        self._demand = read_demand(traffic.measure(granted_pct, setup.prbs, self._with_delay), setup, self._in_force)
        self._contest = contest(self._demand, setup, grid_of_setup(setup))
        return _CODEC.encode(self._contest.reports)[:, 0]

    def apply(self, shares: Floats) -> Floats:
        setup, traffic = self._setup, self._periods[0]
        won_pct = self._contest.open_pct * shares + 1e-3
        split_pct = self._contest.aside_pct + won_pct
        self._in_force = settle(split_pct, self._demand, setup, self._in_force)
        self.periods_left -= 1

        # Slopes are taken where the floors leave each slice.
        floor_pct = np.minimum(traffic.wanted_pct.sum(axis=2), setup.floor)
        held_pct = fit(split_pct, floor_pct, np.full(shares.shape, 100.0))
        pools_pct = held_pct * _NUDGES[:, None, None]
        more, less = traffic.satisfaction(round_robin(traffic.wanted_pct, pools_pct), setup.required_bps)
        due_pct = (np.minimum(traffic.offered_bps, setup.required_bps) / traffic.bps_per_pct).sum(axis=2)
        worth = _slope((more - less) / shares.shape[1], due_pct + 1) / (held_pct + 1e-3)
        return _against_the_rest(worth, won_pct, held_pct > floor_pct + 1e-6)


class ReportLesson(Lesson):
    """Cells that send whole `cell` reports to `/decide`, and hold each slice to its PRBs."""

    def __init__(self, scenario: Scenario, cells: int, periods: int, rng: np.random.Generator) -> None:
        self._world = CellWorld(scenario, cells, rng)
        self._world.reset()
        self.periods_left = periods

    def states(self) -> Floats:
        reports = self._world.reports()
        self.score = float((reports.satisfaction * reports.weight).sum(axis=(1, 2)).mean())
        return np.concatenate(_CODEC.encode(reports))

    def apply(self, shares: Floats) -> Floats:
        world, reports = self._world, self._world.reports()
        decisions = _CODEC.decode(shares.reshape(*reports.weight.shape, 1), reports)
        capacity_prbs = world.params.capacity_prbs(decisions)
        more, less = (world.links.serve(capacity_prbs * by, decisions[:, THRESHOLD]).satisfaction for by in _NUDGES)
        due_prbs = world.links.need_prbs[:, :2].sum(axis=3) + 0.01 * world.scenario.prbs
        world.step(decisions)
        self.periods_left -= 1
        prbs = prbs_of(decisions)
        worth = _slope(2 * (more - less) * reports.weight, due_prbs) / prbs
        return _against_the_rest(worth, prbs, prbs > world.params.floor_prbs).reshape(shares.shape)


def _slope(gain: Floats, due: Floats) -> Floats:
    slope: Floats = gain / (2 * NUDGE) + SPARE_PRICE * due / due.sum(axis=-1, keepdims=True)
    return slope


def _against_the_rest(worth: Floats, held: Floats, above_floor: Bools) -> Floats:
    """What a slice gains by more, less what the others lose. Nothing is gained by pressing one into its floor."""
    free = held * above_floor + 1e-9
    lead = worth - (worth * free).sum(axis=-1, keepdims=True) / free.sum(axis=-1, keepdims=True)
    slope: Floats = held * np.where(above_floor, lead, np.maximum(lead, 0))
    return slope
