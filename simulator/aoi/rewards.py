"""Rewards for `aoi`. Numbers in brackets are the improved D3QN paper's equations."""

from dataclasses import dataclass

import numpy as np

from simulator.world import Outcome
from xapp.problems.arrays import Bools, Floats


@dataclass
class AoiOutcome(Outcome):
    """Its own arrays are (networks, nodes)."""

    fresh: Bools
    behind: Bools
    """Whether the node's reliability in the episode, this slot included, is under its target."""
    mean_floor_w: Floats
    cap_w: float


@dataclass(frozen=True)
class PaperReward:
    """(10) summed as in (11), with the penalty on a node that goes stale while its reliability is under its target."""

    theta_w: float | Floats = 200.0
    """Θ: one number, or one for each network."""

    def __call__(self, outcome: AoiOutcome) -> Floats:
        late = np.count_nonzero(outcome.behind & ~outcome.fresh, axis=1)
        reward: Floats = outcome.fresh.shape[1] * outcome.cap_w - outcome.details["power_w"] - self.theta_w * late
        return reward
