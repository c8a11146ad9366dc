"""Updates, movement and fading at one base station."""

import math
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from simulator.aoi.bound import lower_bound
from simulator.aoi.rewards import AoiOutcome, PaperReward
from simulator.world import Reward, World, score
from xapp.problems.aoi import PROBLEM, radio
from xapp.problems.aoi.batch import Decisions, ErrorBudget, Reports, idle
from xapp.problems.aoi.scenario import NEAREST_M, Scenario, params_of
from xapp.problems.arrays import Floats

_ROUNDING = 1e-6  # Water-filling carries the rate exactly, so the last digit must not decide a delivery.


class AoiWorld(World[Scenario, Reports, Decisions]):
    """A batch of cells, in which a step is one slot. Each episode draws new positions and steady-state ages.

    An episode is one SLA window, whose error budget the reports carry. Stepping past its end starts the next window.
    """

    problem = PROBLEM
    rewards: ClassVar[Mapping[str, Reward]] = {"score": score, "paper": PaperReward()}
    best_score_name = "lower bound"

    def __init__(self, scenario: Scenario, count: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, count, rng)
        size, self._prbs = scenario.size
        nodes = scenario.nodes_for(size)
        self._shape = (count, size)
        self._params = params_of(scenario, size)
        self._bound = lower_bound(scenario)
        self._rate_bps = np.tile([float(node.rate_bps) for node in nodes], (count, 1))
        self._all_sending = bool(self._rate_bps.all())
        self._start_m = np.array([node.distance_m or math.nan for node in nodes])
        self._step_m = np.array([node.speed_mps * scenario.period_s for node in nodes])
        self._moving = self._step_m.any()
        self._in_slice = np.array([np.isin(range(size), each) for each in self._params.slices.values()], float)
        self.period_s = scenario.period_s
        # Long beside the age limits, so that the start hardly counts.
        self.episode_steps = max(1000, 50 * int(self._params.max_age.max()))

    def reset(self) -> None:
        params, rng = self._params, self.rng
        anywhere_m = np.sqrt(rng.uniform(NEAREST_M**2, self.scenario.radius_m**2, self._shape))
        self._position_m = np.where(np.isnan(self._start_m), anywhere_m, self._start_m) + 0j
        self._heading = self._random_heading()
        self._update_path_loss()
        self.worst_score = -params.cap_w - float((self._mean_floor_w @ self._bound.price).max())
        node_age = 1 + np.floor(rng.random(self._shape) * (params.max_age - 1))
        source_age = np.minimum(rng.geometric(np.maximum(params.arrival, 1e-9), self._shape) - 1, node_age)
        self._slots = 0
        self._stale_slots: Floats = np.zeros(self._shape)
        self._last = idle(self.count, self._prbs)
        self._next_reports(source_age, node_age)

    def reports(self) -> Reports:
        return self._reports

    def current_allocation(self) -> Decisions:
        return self._last

    def outcome(self, decisions: Decisions) -> AoiOutcome:
        return self._outcome(decisions, self._next_node_age(decisions))

    def step(self, decisions: Decisions) -> AoiOutcome:
        node_age = self._next_node_age(decisions)
        outcome = self._outcome(decisions, node_age)
        self._slots += 1
        self._stale_slots += ~outcome.fresh
        if self._slots == self.episode_steps:
            self._slots, self._stale_slots = 0, np.zeros(self._shape)
        self._last = decisions
        if self._moving:
            self._move()
        arrived = self.rng.random(self._shape) < self._params.arrival
        self._next_reports(radio.next_source_age(self._reports.source_age, arrived), node_age)
        return outcome

    def best_score(self) -> Floats:
        return -(self._mean_floor_w @ self._bound.priced)

    def _next_node_age(self, decisions: Decisions) -> Floats:
        reports, params = self._reports, self._params
        holder = (decisions.owner + np.arange(self.count)[:, None] * self._shape[1]).ravel()
        gain = reports.gain.reshape(-1, self._prbs)[holder.reshape(self.count, -1), np.arange(self._prbs)]
        nats = radio.carried_nats(np.fmax(decisions.power_w, 0), radio.floor_w(gain, params.noise_w))
        carried = np.bincount(holder, nats.ravel(), reports.node_age.size).reshape(self._shape)
        delivered = carried >= reports.rate_bps * (params.nats_per_bps * (1 - _ROUNDING))
        return radio.next_node_age(reports.source_age, reports.node_age, delivered)

    def _outcome(self, decisions: Decisions, node_age: Floats) -> AoiOutcome:
        params = self._params
        fresh = node_age < params.max_age
        stale = 1.0 - fresh
        power_w = np.add.reduce(decisions.power_w, 1)
        priced_w = power_w + (stale * self._mean_floor_w) @ self._bound.price
        satisfaction = dict(zip(params.slices, self._in_slice @ fresh.T / self._in_slice.sum(1)[:, None], strict=True))
        details = {"power_w": power_w, "bound_w": self._mean_floor_w @ self._bound.power}
        below_target = self._stale_slots + stale > (1 - params.reliability) * (self._slots + 1)
        return AoiOutcome(-priced_w, satisfaction, details, fresh, below_target, self._mean_floor_w, params.cap_w)

    def _random_heading(self) -> np.ndarray:
        return np.exp(1j * self.rng.uniform(0, math.tau, self._shape))

    def _move(self) -> None:
        """Nodes go straight, and turn at random where a step would take them out of the cell or too near its mast."""
        onward_m = self._position_m + self._step_m * self._heading
        now_m, next_m = abs(self._position_m), abs(onward_m)
        blocked = (next_m > np.maximum(now_m, self.scenario.radius_m)) | (next_m < np.minimum(now_m, NEAREST_M))
        self._position_m = np.where(blocked, self._position_m, onward_m)
        if blocked.any():
            self._heading = np.where(blocked, self._random_heading(), self._heading)
        self._update_path_loss()

    def _update_path_loss(self) -> None:
        scenario = self.scenario
        self._mean_gain = radio.mean_gain(abs(self._position_m), scenario.carrier_hz, scenario.path_loss_exponent)
        self._mean_floor_w: Floats = radio.floor_w(self._mean_gain, self._params.noise_w)

    def _next_reports(self, source_age: Floats, node_age: Floats) -> None:
        gain = self._fading() * self._mean_gain[:, :, None]
        stale_slots = (1 - self._params.reliability) * self.episode_steps - self._stale_slots
        budget = ErrorBudget(stale_slots.round(6), np.full(self._shape, float(self.episode_steps - self._slots)))
        measured = source_age, node_age, self._rate_bps, self._mean_gain, gain
        self._reports = Reports(self.scenario, self._params, *measured, all_sending=self._all_sending, budget=budget)

    def _fading(self) -> Floats:
        """The next slot's gains over their means, (networks, nodes, PRBs): Rayleigh fading, drawn anew."""
        return self.rng.standard_exponential((*self._shape, self._prbs))
