"""Cells whose UEs join and move."""

from collections.abc import Mapping
from copy import copy
from typing import ClassVar

import numpy as np

from simulator.cell.fluid import Links, SliceQos
from simulator.cell.mobility import UePopulation
from simulator.cell.optimum import optimum
from simulator.cell.packets import run_period
from simulator.cell.rewards import CellOutcome, Utility
from simulator.world import Reward, World
from xapp.problems.arrays import Floats, Ints
from xapp.problems.cell import PROBLEM, radio
from xapp.problems.cell.allocation import params_of
from xapp.problems.cell.batch import Reports
from xapp.problems.cell.scenario import Scenario

RAISED_WEIGHT = 0.35 / 0.13
"""Over each of the others, as in the paper."""
RUSH_PERIODS = 100
RUSH_FACTOR = 1.75
SEARCHED_CELLS = 500


class CellWorld(World[Scenario, Reports, Floats]):
    """A batch of cells. An episode starts from an even split.

    In each period UEs join and move, the cell reports how the allocation in force serves them, and the decision is
    scored on the same UEs.
    """

    problem = PROBLEM
    rewards: ClassVar[Mapping[str, Reward]] = {"score": Utility(beta=0.0), "paper": Utility()}
    events: ClassVar[Mapping[str, str]] = {"rush": "Raise the cell's load"}

    def __init__(self, scenario: Scenario, count: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, count, rng)
        self.episode_steps = scenario.episode_periods
        self.period_s = scenario.period_s
        self.params = params_of(scenario)
        shares = np.array([slice_.ue_share for slice_ in scenario.slices])
        self._ue_share = shares / shares.sum()
        self._rush_periods = 0
        self._weights_rng: np.random.Generator | None = None

    def reset(self) -> None:
        self._period = 0
        self._weight = self._next_weights()
        self._base_ues = self._draw_ues(self._ues_due())
        self._rush_ues = np.zeros_like(self._base_ues)
        self.population = UePopulation(self.scenario.radius_m, self._base_ues, self.rng)
        self._queued_bits: Floats = np.zeros((self.count, 2, self.params.slices, 0))
        self._measure(self.params.even(self.count))

    def reports(self) -> Reports:
        return self._reported

    def current_allocation(self) -> Floats:
        return self._reported.in_force

    def outcome(self, decisions: Floats) -> CellOutcome:
        return self._outcome(self._serve(decisions)[0])

    def step(self, decisions: Floats) -> CellOutcome:
        service, self._queued_bits = self._serve(decisions)
        outcome = self._outcome(service)
        self._period += 1
        self._rush_periods = max(self._rush_periods - 1, 0)
        self.population.move(self.scenario.speed_mps * self.period_s)
        if (joining := self._ues_due() - int(self._base_ues[0].sum())) > 0:
            self._base_ues = self._base_ues + self._draw_ues(joining)
        self._measure(decisions)
        return outcome

    def best_decisions(self) -> Floats:
        """Return each cell's optimal decision for this period."""
        return optimum(self.links, self._weight)

    def best_score(self) -> Floats:
        """Return the optimum's score. The search is in the fluid limit, whatever the traffic."""
        return self.outcome(self.best_decisions()).score

    def best_score_sample(self) -> Floats:
        """The search takes a millisecond for each cell."""
        if self.count <= SEARCHED_CELLS:
            return self.best_score()
        first, cells = copy(self), slice(SEARCHED_CELLS)
        first.links = self.links.only(cells)
        first._weight, first._queued_bits = self._weight[cells], self._queued_bits[cells]
        return first.best_score()

    def trigger(self, event: str) -> None:
        """Add UEs for `RUSH_PERIODS`, which outlast a reset."""
        if event not in self.events:
            raise KeyError(event)
        self._rush_periods = RUSH_PERIODS

    def _ues_due(self) -> int:
        scenario = self.scenario
        if scenario.ues is not None:
            return scenario.ues
        progress = min(self._period / max(self.episode_steps - 1, 1), 1)
        return round(scenario.first_ues + progress * (scenario.last_ues - scenario.first_ues))

    def _draw_ues(self, total_ues: int) -> Ints:
        return self.rng.multinomial(total_ues, self._ue_share, self.count)

    def _next_weights(self) -> Floats:
        """Each cell raises the next weight in turn. A new generator starts the turns again, so that a seed repeats."""
        pools, weights = 2 * self.params.slices, self.scenario.weights
        if self._weights_rng is not self.rng:
            self._weights_rng, self._raised = self.rng, self.rng.integers(pools) + np.arange(self.count)
        self._raised = (self._raised + 1) % pools
        weight = np.ones((self.count, pools)) * (weights if isinstance(weights, tuple) else 1.0)
        if weights == "rotating":
            weight[np.arange(self.count), self._raised] = RAISED_WEIGHT
        shares: Floats = weight / weight.sum(axis=1, keepdims=True)
        return shares.reshape(self.count, 2, -1)

    def _measure(self, in_force: Floats) -> None:
        if not self._rush_periods:
            self._rush_ues = np.zeros_like(self._base_ues)
        elif not self._rush_ues.any():
            self._rush_ues = self._draw_ues(round((RUSH_FACTOR - 1) * self._ues_due()))
        self.population.resize(self._base_ues + self._rush_ues)
        self.links = Links(self.params, self.population.distance_m, self.population.ues)
        # Arrivals have seeds of their own, so that every decision meets the same packets.
        self._arrivals_seed = int(self.rng.integers(2**62))
        service, self._queued_bits = self._serve(in_force)
        self._arrivals_seed += 1
        self._reported = self.links.report(in_force, service, self._weight)

    def _serve(self, decisions: Floats) -> tuple[SliceQos, Floats]:
        if self.scenario.traffic == "packet":
            return run_period(self.links, decisions, self._queued_bits, self._arrivals_seed)
        return self.links.apply(decisions), self._queued_bits

    def _outcome(self, service: SliceQos) -> CellOutcome:
        satisfaction = dict(zip(self.scenario.names, service.satisfaction.mean(axis=1).T, strict=True))
        variance = radio.load_variance(service.load, service.sul_load if self.params.has_sul else None)
        score = radio.quality(service.satisfaction, self._weight)
        return CellOutcome(score, satisfaction, {"load_variance": variance}, service)
