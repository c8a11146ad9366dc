"""Rewards for `aoi`. Numbers in brackets are the improved D3QN paper's equations."""

from dataclasses import dataclass

import numpy as np

from simulator.world import Outcome
from xapp.problems.arrays import Bools, Floats


@dataclass
class AoiOutcome(Outcome):
    """One slot's result, with what the paper's reward needs. The arrays added here are (networks, nodes)."""

    fresh: Bools
    below_target: Bools
    """Whether the node's reliability in the episode, this slot included, is under its target."""
    mean_floor_w: Floats
    cap_w: float


@dataclass(frozen=True)
class PaperReward:
    """The paper's reward: (10), summed as in (11). A node is penalised if it is stale and under its reliability."""

    theta_w: float | Floats = 200.0
    """Θ: one number, or one for each network."""

    def __call__(self, outcome: AoiOutcome) -> Floats:
        late = np.count_nonzero(outcome.below_target & ~outcome.fresh, axis=1)
        reward: Floats = outcome.fresh.shape[1] * outcome.cap_w - outcome.details["power_w"] - self.theta_w * late
        return reward
