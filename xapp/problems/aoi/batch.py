"""Batches of `aoi` reports and decisions."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xapp.problems.aoi.scenario import AoiParams, Scenario
from xapp.problems.arrays import Floats, Indices


class ErrorBudget(NamedTuple):
    """What is left of each node's SLA window. Each is (batch, nodes), and NaN where a report does not give it."""

    stale_slots: Floats
    """The stale slots that the reliability still allows. It is negative once the window has missed its target."""
    slots_left: Floats
    """The slots that the window still has, this one included."""


@dataclass
class Reports:
    """A batch of reports that share a scenario and a size. Ages are in slots, and gains are linear power gains."""

    scenario: Scenario
    params: AoiParams
    source_age: Floats  # (batch, nodes), as are the next three
    node_age: Floats
    rate_bps: Floats
    mean_gain: Floats  # NaN where a report does not give it
    gain: Floats  # (batch, nodes, PRBs)
    means_known: bool = True  # False if `mean_gain` has any NaN
    all_sending: bool = False  # True only if `rate_bps` is known to have no zero
    budget: ErrorBudget | None = None  # None if no report gives one

    @property
    def expected_gain(self) -> Floats:
        """`mean_gain`, or the mean of this slot's gains where a report does not give it. (batch, nodes)."""
        if self.means_known:
            return self.mean_gain
        return np.where(np.isnan(self.mean_gain), np.add.reduce(self.gain, 2) / self.gain.shape[2], self.mean_gain)


class Decisions(NamedTuple):
    """A batch of PRB and power allocations.

    Each is (batch, PRBs). A PRB with no power is idle, and its owner means nothing.
    """

    owner: Indices
    power_w: Floats


def idle(count: int, prbs: int) -> Decisions:
    """Return `count` decisions that send nothing."""
    return Decisions(np.zeros((count, prbs), np.intp), np.zeros((count, prbs)))
