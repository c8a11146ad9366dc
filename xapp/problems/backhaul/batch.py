"""Batches of `backhaul` reports. A batch of decisions is one array of hertz, (batch, services, HAAs)."""

from dataclasses import dataclass

import numpy as np

from xapp.problems.arrays import Floats
from xapp.problems.backhaul.scenario import Scenario, Sla


@dataclass
class Reports:
    """A batch of reports that share a scenario and a number of HAAs."""

    scenario: Scenario
    sla: Sla
    hour: Floats  # (batch,)
    gain: Floats  # (batch, HAAs): the amplitude |h|
    demand_bps: Floats  # (batch, services, HAAs)
    bandwidth_hz: Floats  # (batch, services, HAAs): the allocation in force

    @property
    def snr_hz(self) -> Floats:
        """P |h|² / N0 of each link, (batch, HAAs)."""
        return np.square(self.gain) * self.scenario.snr_hz


def even_split(scenario: Scenario, count: int, haas: int) -> Floats:
    """Return `count` decisions that give every slice the same bandwidth."""
    return np.full((count, 3, haas), scenario.bandwidth_hz / (3 * haas))
