"""Algorithm 1 of the improved D3QN paper, whose equations are in brackets. DQN and plain D3QN are switches."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulator.aoi.rewards import AoiOutcome, PaperReward
from simulator.envs import SlicingVectorEnv
from trainer.algorithms.dqn import Dqn, DqnSettings
from trainer.algorithms.exploration import Exploration
from trainer.algorithms.off_policy import OffPolicyTraining
from trainer.algorithms.training_env import TrainingEnv
from trainer.aoi.q_network import QNetwork, StateScaling
from xapp.policy.writing import exact_ranges
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.paper_codec import allocations
from xapp.problems.aoi.scenario import Scenario
from xapp.problems.arrays import Floats

DEPARTURES = (
    "The penalty of (10) applies while a node's reliability is under its target, and counts stale slots at the node.",
    "Power and the penalty are in units of each cell's noise over mean gain, so one network learns every distance.",
    "Actions share output terms for each PRB's owner and for each node's number of PRBs.",
    "Many cells run in step, with one update for each step of them all.",
)


@dataclass(frozen=True)
class D3qn(DqnSettings):
    """The hyperparameters of improved D3QN."""

    duelling: bool = True
    explored: float = 0.5
    """l of (9), as a share of the actions."""
    theta: float = 12.0
    """Θ of (10), in units of the sum of the nodes' mean floors."""
    width: int = 128
    gamma: float = 0.9
    buffer_size: int = 500_000
    learning_starts: int = 0
    exploration_fraction: float = 0.25
    exploration_final_eps: float = 0.03
    num_envs: int = 128
    round_steps: int = 500

    def start(self, scenario: Scenario, seed: int, rounds: int) -> OffPolicyTraining:
        cells = SlicingVectorEnv(PROBLEM.name, self.num_envs, scenario, self.reward)
        rates = [node.rate_bps / 1e6 for node in scenario.nodes_for(scenario.size[0])]
        ranges = exact_ranges(PROBLEM, scenario) | {"rate_mbps": (min(rates), max(rates))}
        env = TrainingEnv(cells, StateScaling(scenario), ranges, more_columns=_power_and_reliability)
        dqn = Dqn(self, QNetwork(scenario, self.width, self.duelling))
        return OffPolicyTraining(env, dqn, _GainExploration(self, cells), seed, rounds)

    def reward(self, outcome: AoiOutcome) -> Floats:
        """Return (10) and (11) less their constant, in the cell's own unit. A deep fade's cost is cut off."""
        unit_w = outcome.mean_floor_w.sum(axis=1)
        reward_w = PaperReward(self.theta * unit_w)(outcome) - outcome.fresh.shape[1] * outcome.cap_w
        scaled: Floats = np.maximum(reward_w / unit_w, -2 * self.theta)
        return scaled


def best_actions(gain: Floats, count: int) -> NDArray[np.intp]:
    """Return the set (9), as (cells, count): the actions with the largest sum of gains over the PRBs as given out."""
    cells, nodes, prbs = gain.shape
    owns = allocations(nodes, prbs)[:, None] == np.arange(nodes)[:, None]
    sums = gain.reshape(cells, nodes * prbs) @ owns.reshape(len(owns), -1).T
    return np.argpartition(-sums, count - 1, axis=1)[:, :count]


@dataclass
class _GainExploration(Exploration):
    """ε-greedy (8), with the random choice among the actions of (9)."""

    config: D3qn
    env: SlicingVectorEnv

    def __call__(self, outputs: NDArray[Any], progress: float, rng: np.random.Generator) -> NDArray[Any]:
        config, world = self.config, self.env.world
        epsilon = max(1 - progress / config.exploration_fraction, config.exploration_final_eps)
        count = max(1, round(config.explored * len(allocations(*world.scenario.size))))
        cells = np.flatnonzero(rng.random(len(outputs)) < epsilon)
        options = best_actions(world.reports().gain[cells], count)
        outputs[cells] = options[np.arange(len(cells)), rng.integers(count, size=len(cells))]
        return outputs


def _power_and_reliability(info: dict[str, Any]) -> dict[str, Any]:
    return {"power_w": info["power_w"]} | {f"reliability_{name}": each for name, each in info["satisfaction"].items()}
