"""Algorithm 1 of the improved D3QN paper, whose equations are in brackets. DQN and plain D3QN are switches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.aoi.rewards import AoiOutcome, PaperReward
from simulator.envs import SlicingVectorEnv
from trainer.algorithms.dqn import Dqn, DqnSettings, EpsilonGreedy, q_network
from trainer.algorithms.off_policy import OffPolicyTraining
from trainer.algorithms.training_env import TrainingEnv
from trainer.aoi.state_scaling import StateScaling
from trainer.settings import Count
from xapp.policy.writing import exact_ranges
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.paper_codec import allocations
from xapp.problems.aoi.scenario import Scenario
from xapp.problems.arrays import Floats
from xapp.problems.base import Fraction

DEPARTURES = (
    "The penalty of (10) applies while a node's reliability is under its target, and counts stale slots at the node.",
    "Power and the penalty are in units of each cell's noise over mean gain, so one network learns every distance.",
    "The paper gives no network, learning rate, discount, Θ, l or schedule for ε, so these are ours.",
)
PAPER_SETTINGS = {"num_envs": 1, "rounds": 300}


@dataclass(frozen=True)
class D3qn(DqnSettings):
    """The hyperparameters of improved D3QN."""

    theta: float = 12.0
    """Θ of (10), in units of the sum of the nodes' mean floors."""
    gamma: Fraction = 0.9
    buffer_size: Count = 500_000
    learning_starts: int = 0
    num_envs: Count = 128
    """Cells that run in step. One update follows each slot."""
    round_steps: Count = 500

    def start(self, scenario: Scenario, seed: int, rounds: int) -> OffPolicyTraining:
        cells = SlicingVectorEnv(PROBLEM.name, self.num_envs, scenario, self.reward)
        rates = [node.rate_bps / 1e6 for node in scenario.nodes_for(scenario.size[0])]
        ranges = exact_ranges(PROBLEM, scenario) | {"rate_mbps": (min(rates), max(rates))}
        env = TrainingEnv(cells, StateScaling(scenario), ranges, more_columns=_power_and_reliability)
        dqn = Dqn(self, q_network(self, env.inputs, len(allocations(*scenario.size))))
        return OffPolicyTraining(env, dqn, _GainExploration(self, cells), seed, rounds)

    def reward(self, outcome: AoiOutcome) -> Floats:
        """Return (10) and (11) less their constant, in the cell's own unit. A deep fade's cost is cut off."""
        unit_w = outcome.mean_floor_w.sum(axis=1)
        reward_w = PaperReward(self.theta * unit_w)(outcome) - outcome.fresh.shape[1] * outcome.cap_w
        scaled: Floats = np.maximum(reward_w / unit_w, -2 * self.theta)
        return scaled


def summed_gains(gain: Floats) -> Floats:
    """Return the sum in (9), as (cells, actions): of the gains over the PRBs, as each action gives them out."""
    cells, nodes, prbs = gain.shape
    owns = allocations(nodes, prbs)[:, None] == np.arange(nodes)[:, None]
    sums: Floats = gain.reshape(cells, nodes * prbs) @ owns.reshape(len(owns), -1).T
    return sums


@dataclass
class _GainExploration(EpsilonGreedy):
    """ε-greedy (8), with the random choice among the actions of (9)."""

    env: SlicingVectorEnv

    def promise(self, q: Floats, rows: NDArray[np.intp]) -> Floats:
        return summed_gains(self.env.world.reports().gain[rows])


def _power_and_reliability(info: dict[str, Any]) -> dict[str, Any]:
    return {"power_w": info["power_w"]} | {f"reliability_{name}": each for name, each in info["satisfaction"].items()}
