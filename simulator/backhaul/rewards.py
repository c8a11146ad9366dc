"""Rewards for `backhaul`. Numbers in brackets are the RAPO-TD3 paper's equations."""

import math
from dataclasses import dataclass

import numpy as np

from simulator.world import Outcome
from xapp.problems.arrays import Floats, FloatsLike
from xapp.problems.backhaul.radio import Qos
from xapp.problems.backhaul.scenario import Sla

BASE_WEIGHTS = np.array([7.0, 8.0, 2.0])
ALERT_WEIGHTS = np.array([8.0, 9.0, 1.0])
ALERT_THRESHOLD = 0.05
GATE_TEMPERATURE = 0.05
EMBB_RAMP = (0.8, 1.05)
DELAY_CAP = 5.0
"""In the penalty a delay counts as at most this many times its limit, since an unstable queue's is infinite."""


@dataclass
class BackhaulOutcome(Outcome):
    """One period's result, with what the paper's reward needs."""

    qos: Qos
    sla: Sla


def delay_penalty(qos: Qos, sla: Sla) -> Floats:
    """Return the URLLC penalty (32): each delay's overrun of its limit, summed over the HAAs."""
    overrun = np.minimum(np.maximum(qos.urllc_delay_s / sla.urllc_max_s, 1), DELAY_CAP) - 1
    penalty: Floats = np.einsum("bn->b", overrun)
    return penalty


def penalty_factor(episode: int, episodes: int) -> float:
    """Return χ of (34), which grows through training and swings every 30 episodes."""
    return (0.2 + 0.8 * episode / episodes) * (1 + 0.1 * math.sin(math.tau * episode / 30))


@dataclass
class RapoReward:
    """The paper's reward (33). A trainer sets `penalty_factor` for each episode."""

    embb_ramp: tuple[float, float] | None = None
    """Where eMBB utility rises from 0 to 1, in minimum rates. None is (29) as printed: minimum to target."""
    gate: bool = True
    penalty_factor: float = 1.0

    def __call__(self, outcome: BackhaulOutcome) -> Floats:
        qos, sla = outcome.qos, outcome.sla
        embb_ends = (sla.embb_min_bps, sla.embb_target_bps)
        if self.embb_ramp:
            embb_ends = (self.embb_ramp[0] * sla.embb_min_bps, self.embb_ramp[1] * sla.embb_min_bps)
        embb = _ramp(qos.embb_rate_bps, *embb_ends)
        urllc = _ramp(-qos.urllc_delay_s, -sla.urllc_max_s, -sla.urllc_target_s)
        mmtc = _ramp(qos.mmtc_success, sla.mmtc_min_success, sla.mmtc_target_success)
        utility = np.stack((embb, urllc, mmtc), axis=1)
        penalty = outcome.details["urllc_penalty"]
        alert = self.gate / (1 + np.exp((ALERT_THRESHOLD - penalty) / GATE_TEMPERATURE))
        weighted = (1 - alert) * (utility @ BASE_WEIGHTS) + alert * (utility @ ALERT_WEIGHTS)
        reward: Floats = weighted - self.penalty_factor * penalty
        return reward


def _ramp(value: Floats, zero: FloatsLike, one: FloatsLike) -> Floats:
    """Return a utility of (29)–(31), summed over the HAAs. A target no better than the minimum makes it a step."""
    total: Floats = np.einsum("bn->b", np.minimum(np.maximum((value - zero) / np.maximum(one - zero, 1e-12), 0), 1))
    return total
