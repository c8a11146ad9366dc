"""Domain randomisation for `cell`: the user's scenario, and many others around it."""

import math
from typing import Any

import numpy as np
from msgspec import structs

from simulator.cell.fluid import Links
from simulator.cell.mobility import UePopulation
from simulator.cell.world import RAISED_WEIGHT
from xapp.problems.arrays import Floats
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import CellParams, largest_remainder, params_of, prbs_of
from xapp.problems.cell.rrc import DYNAMIC_DL_SYMBOLS, SYMBOLS
from xapp.problems.cell.rule import typical_ue_prbs
from xapp.problems.cell.scenario import DIRECTIONS, MAX_PRBS, Scenario, Slice

SLICES = (2, 8)
_RATE_FACTOR = 10
_USUAL_DL_SYMBOLS = range(34, 45)
_LOADS = (0.4, 2.8)
"""Of a cell whose UEs all stand at a typical distance."""


class ScenarioSampler:
    """Draws scenarios and cells from ranges around the user's `own` scenario."""

    def __init__(self, own: Scenario, rng: np.random.Generator) -> None:
        self.own = own
        self._rng = rng
        self.own_ues = (own.first_ues, own.last_ues) if own.ues is None else (own.ues // 2, math.ceil(1.5 * own.ues))
        self.max_ues = max(2 * self.own_ues[1], 60)
        self._top_bps = _RATE_FACTOR * max(float(params_of(own).required_bps.max()), 1e3)
        self.slices = range(min(SLICES[0], len(own.slices)), max(SLICES[1], len(own.slices)) + 1)
        max_prbs = min(max(round(1.1 * own.prbs), self.slices[-1]), MAX_PRBS)
        self._keys: dict[str, tuple[float, float]] = {
            "prbs": (min(max(own.prbs // 5, self.slices[-1]), own.prbs), max_prbs),
            "sul_prbs": (0, min(2 * own.sul_prbs, MAX_PRBS)),
            "prb_hz": (own.prb_hz / 2, own.prb_hz * 2),
            "radius_m": (max(own.radius_m * 0.6, 70), min(own.radius_m * 1.5, 4500)),
            "min_share": (0, max(own.min_share, 1 / SLICES[1])),
        }

    def ranges(self) -> dict[str, tuple[float, float]]:
        """Return the training ranges that the draws cover."""
        min_symbols = min(DYNAMIC_DL_SYMBOLS[0], PROBLEM.operating_point(self.own)["least_dl_symbols"])
        return {
            "slices": (self.slices[0], self.slices[-1]),
            **self._keys,
            "least_dl_symbols": (min_symbols, SYMBOLS),
            "most_dl_symbols": (min_symbols, SYMBOLS),
            **{
                f"slices[{index}].{direction}_bps": (0, self._top_bps)
                for index in range(self.slices[-1])
                for direction in DIRECTIONS
            },
        }

    def own_cells(self, count: int) -> CellBatch:
        """Draw cells of the user's scenario, at a random load."""
        rng = self._rng
        total_ues = rng.uniform(0.8 * self.own_ues[0], 1.15 * self.own_ues[1]) * rng.uniform(0.85, 1.15, count)
        return self._cells(params_of(self.own), total_ues, np.array([slice_.ue_share for slice_ in self.own.slices]))

    def other_cells(self, slices: int, count: int) -> CellBatch:
        """Draw cells of one random scenario with this many slices, from lightly loaded to overloaded."""
        rng = self._rng
        params = CellParams(self.scenario(slices))
        mix = rng.dirichlet(np.full(slices, rng.choice([1.0, 10.0, 100.0])))
        ue_prbs = typical_ue_prbs(params) @ mix
        airtime = params.airtime(np.array(float(params.symbols[0]))) + 1e-9
        full_ues = params.scenario.prbs / ((ue_prbs.sum() if params.dynamic else (ue_prbs / airtime).max()) + 1e-9)
        total_ues = np.clip(full_ues * rng.uniform(*_LOADS), 2, self.max_ues) * rng.uniform(0.7, 1.1, count)
        return self._cells(params, total_ues, mix)

    def drifted(self, cells: CellBatch) -> CellBatch:
        """Return the same cells with the same decisions in force, after some UEs have joined or left."""
        population, reports = cells.population, cells.reports
        ues = self._rng.binomial(population.ues, 0.9) + self._rng.poisson(population.ues * self._rng.uniform(0, 0.45))
        population.resize(np.minimum(ues, self.max_ues))
        return CellBatch(reports.params, population, reports.weight, reports.in_force)

    def scenario(self, slices: int) -> Scenario:
        """Draw a scenario with this many slices. Each key keeps the user's value half of the time."""
        rng = self._rng
        keys: dict[str, Any] = {
            key: type(getattr(self.own, key))(rng.uniform(*ends))
            for key, ends in self._keys.items()
            if rng.random() < 0.5
        }
        keys["prbs"] = max(keys.get("prbs", self.own.prbs), slices)
        if rng.random() < 0.15:
            keys["sul_prbs"] = 0
        if rng.random() < 0.6:
            duplexes: list[dict[str, Any]] = [
                {"duplex": "dynamic"},
                {"duplex": "dynamic", "deployable_patterns": True},
                {"duplex": "tdd", "dl_symbols": int(rng.choice(DYNAMIC_DL_SYMBOLS))},
                {"duplex": "tdd", "dl_symbols": int(rng.choice(_USUAL_DL_SYMBOLS))},
                {"duplex": "fdd"},
            ]
            keys |= {"dl_symbols": None, "deployable_patterns": False} | duplexes[rng.integers(len(duplexes))]

        # In decades under the top rate: a level for the cell, one for each direction, and one for each slice.
        decades = rng.normal(-1.15, 0.3) + rng.normal(0, 0.25, 2) + rng.normal(0, rng.uniform(0.1, 0.6), (slices, 2))
        rates_bps = self._top_bps * np.minimum(10**decades, 1) * (rng.random((slices, 2)) > 0.03)
        drawn = tuple(Slice(dl_bps=dl_bps, ul_bps=ul_bps) for dl_bps, ul_bps in rates_bps.tolist())
        return structs.replace(self.own, slices=drawn, weights="rotating", traffic="fluid", **keys)

    def _cells(self, params: CellParams, total_ues: Floats, mix: Floats) -> CellBatch:
        rng, count = self._rng, len(total_ues)
        population = UePopulation(
            params.scenario.radius_m, rng.multinomial(total_ues.astype(int), mix / mix.sum()), rng
        )
        return CellBatch(params, population, self._weights(params, count), self._start(params, count))

    def _weights(self, params: CellParams, count: int) -> Floats:
        """Draw slice weights: the scenario's own or even ones, those with one raised, or any."""
        rng, pools = self._rng, 2 * params.slices
        stated = params.scenario.weights
        kind = rng.choice(3, (count, 1), p=[0.3, 0.4, 0.3])
        plain = np.array(stated) if isinstance(stated, tuple) else np.ones(pools)
        raised = np.where(np.arange(pools) == rng.integers(pools, size=(count, 1)), RAISED_WEIGHT, 1)
        free = rng.gamma(rng.uniform(0.5, 4, (count, 1)), size=(count, pools)) + 1e-9
        weight = np.choose(kind, [plain, raised, free])
        shares: Floats = weight / weight.sum(axis=1, keepdims=True)
        return shares.reshape(count, 2, -1)

    def _start(self, params: CellParams, count: int) -> Floats:
        """Draw the allocations in force: an even split, or any other, even one under the floors."""
        rng = self._rng
        start = params.even(count)
        uneven = start[: count // 2]
        uneven[:, 0], uneven[:, 1] = (
            rng.choice(params.symbols, len(uneven)),
            rng.choice(params.thresholds_dbm, len(uneven)),
        )
        shares = rng.dirichlet(np.full(params.slices, rng.choice([0.7, 5.0])), (len(uneven), 2))
        prbs_of(uneven)[:] = largest_remainder(shares * params.scenario.prbs, params.scenario.prbs)
        return start


class CellBatch:
    """Cells of one scenario whose UEs stand still, and what they last reported."""

    def __init__(self, params: CellParams, population: UePopulation, weight: Floats, in_force: Floats) -> None:
        self.population = population
        self.links = links = Links(params, population.distance_m, population.ues)
        self.reports = links.report(in_force, links.apply(in_force), weight)
        self.age = 0
        self.last_move = np.zeros(in_force.shape)
