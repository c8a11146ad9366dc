"""Traffic, bursts and fading over a fleet of HAAs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from simulator.backhaul.rewards import EMBB_RAMP, BackhaulOutcome, RapoReward, delay_penalty
from simulator.world import Reward, World, score
from xapp.problems.arrays import Floats
from xapp.problems.backhaul import PROBLEM, radio
from xapp.problems.backhaul.batch import Reports, even_split
from xapp.problems.backhaul.rule import optimum
from xapp.problems.backhaul.scenario import SERVICES, Scenario

SURGE_PERIODS = 50


class BackhaulWorld(World[Scenario, Reports, Floats]):
    """A batch of fleets. An episode is one day, from midnight."""

    problem = PROBLEM
    rewards: ClassVar[Mapping[str, Reward]] = {
        "score": score,
        "ramp": RapoReward(EMBB_RAMP),
        "paper": RapoReward(),
    }
    events: ClassVar[Mapping[str, str]] = {"surge": "Set off a URLLC surge"}

    def __init__(self, scenario: Scenario, count: int, rng: np.random.Generator) -> None:
        super().__init__(scenario, count, rng)
        self.episode_steps = scenario.day_periods
        self.period_s = scenario.period_s
        self._shape = (count, scenario.fleet)
        self._step_hours = 24 / scenario.day_periods
        self._zeta = radio.relative_gain(scenario.distances_m(scenario.fleet), scenario.altitude_m, scenario.carrier_hz)
        self._packet_bps = np.array(radio.PACKET_BITS) / scenario.period_s

    def reset(self) -> None:
        self._period = 0
        self._burst_left_hours: Floats = np.zeros(self._shape)
        self._start_bursts(self.scenario.burst_hours)  # Those that began before midnight.
        self._draw(even_split(self.scenario, *self._shape))

    def reports(self) -> Reports:
        return self._reported

    def current_allocation(self) -> Floats:
        return self._reported.bandwidth_hz

    def outcome(self, decisions: Floats) -> BackhaulOutcome:
        actual = self._actual
        qos = radio.serve(decisions, actual.snr_hz, actual.demand_bps)
        passed = radio.slas_met(qos, actual.sla) @ np.full(self._shape[1], 1.0) / self._shape[1]
        satisfaction = dict(zip(SERVICES, passed.T, strict=True))
        details = {"urllc_penalty": delay_penalty(qos, actual.sla)}
        return BackhaulOutcome(passed @ np.ones(3), satisfaction, details, qos, actual.sla)

    def step(self, decisions: Floats) -> BackhaulOutcome:
        outcome = self.outcome(decisions)
        self._period += 1
        self._burst_left_hours -= self._step_hours
        self._start_bursts(self._step_hours)
        self._draw(decisions)
        return outcome

    def best_score(self) -> Floats:
        """Return the optimum's score. With stale reports it knows the fading in use, which no method can."""
        return self.outcome(optimum(self._actual)).score

    def trigger(self, event: str) -> None:
        self._burst_left_hours = np.maximum(self._burst_left_hours, SURGE_PERIODS * self._step_hours)

    def _start_bursts(self, hours: float) -> None:
        """Bursts start as a Poisson process at each HAA. Looking back, the time since the last start is exponential."""
        if self.scenario.burst_per_hour:
            ago = self.rng.standard_exponential(self._shape) / self.scenario.burst_per_hour
            self._burst_left_hours = np.where(
                ago < hours, np.maximum(self._burst_left_hours, self.scenario.burst_hours - ago), self._burst_left_hours
            )

    def _draw(self, in_force: Floats) -> None:
        scenario = self.scenario
        hour = self._period * self._step_hours % 24
        daily = 1 - 0.5 * math.cos(math.tau * (hour - 2) / 24)
        surge = np.where(self._burst_left_hours > 0, scenario.burst_factor, 1.0)
        means_bps = (
            scenario.embb_demand_bps * daily,
            scenario.urllc_demand_bps * surge,
            scenario.mmtc_demand_bps * daily,
        )
        demand_bps = np.empty((self.count, 3, self._shape[1]))
        for service, (mean_bps, packet_bps) in enumerate(zip(means_bps, self._packet_bps, strict=True)):
            demand_bps[:, service] = self.rng.poisson(mean_bps / packet_bps, self._shape) * packet_bps

        fading = self.rng.rayleigh(size=self._shape)
        hours = np.full(self.count, hour)
        self._actual = self._reported = Reports(
            scenario, scenario.sla, hours, fading * self._zeta, demand_bps, in_force
        )
        if (correlation := scenario.report_correlation) < 1:
            # The phase is uniform, so the reported fading may be taken as real.
            drift = math.sqrt(1 - correlation**2) * self.rng.standard_normal((2, *self._shape))
            in_use = np.hypot(correlation * fading + drift[0], drift[1])
            self._actual = replace(self._reported, gain=in_use * self._zeta)
