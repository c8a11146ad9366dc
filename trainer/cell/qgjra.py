"""QGJRA-SUL: DDPG on q − β·ς, with ε-greedy exploration and clipped actions (its paper's Algorithm 2)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from simulator.cell.rewards import Utility
from simulator.envs import SlicingVectorEnv
from trainer.algorithms.exploration import EpsilonGaussian
from trainer.algorithms.off_policy import OffPolicyTraining
from trainer.algorithms.td3 import Td3, Td3Settings
from trainer.algorithms.training_env import TrainingEnv
from trainer.networks import Standardise, init_output, mlp
from trainer.settings import Count, Widths
from xapp.policy.writing import exact_ranges
from xapp.problems.base import Fraction
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.scenario import Scenario

DEPARTURES = (
    "An exploring step draws its random action around the actor's own, since the paper gives no distribution.",
    "The paper gives no widths, learning rates, discount or schedule for ε, so these are ours.",
)
PAPER_SETTINGS = {"num_envs": 1, "batch_size": 64, "rounds": 50}


@dataclass(frozen=True)
class Qgjra(Td3Settings):
    """The hyperparameters of QGJRA-SUL. The variant with no SUL is this on a scenario with `sul_prbs = 0`."""

    alpha: float = Utility.alpha
    beta: float = Utility.beta
    """The reward is α·q − β·ς, where q is the QoS satisfaction and ς the variance of the load."""
    gamma: Fraction = 0.1
    """An action changes the next report but not the next load, so little of the future is worth counting."""
    actor_lr: float = 2e-4
    tau: Fraction = 0.01
    actor_widths: Widths = (128, 128)
    critic_widths: Widths = (128, 128)
    n_critics: Count = 1
    policy_noise: float = 0.0
    policy_delay: Count = 1
    num_envs: Count = 16
    """Cells that run in step. One update follows each step."""
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.3
    exploration_sigma: float = 0.3

    def start(self, scenario: Scenario, seed: int, rounds: int) -> OffPolicyTraining:
        slices, pools = len(scenario.slices), 2 * len(scenario.slices)
        centre = torch.tensor([0.95] * pools + [0.8] * (pools + 1) + [1 / pools] * pools)
        spread = torch.tensor([0.1] * pools + [0.25] * (pools + 1) + [1 / pools] * pools)
        cells = SlicingVectorEnv(PROBLEM.name, self.num_envs, scenario, Utility(self.beta, self.alpha), "qgjra")
        env = TrainingEnv(cells, Standardise(centre, spread), exact_ranges(PROBLEM, scenario), 0.9 * self.alpha, 10)

        actor = mlp(len(centre), *self.actor_widths, 2 + pools)
        init_output(actor[-1], 0.01)
        scale_actions = Standardise(torch.tensor([0.25] * 2 + [1 / slices] * pools), torch.full((2 + pools,), 0.15))
        noise = EpsilonGaussian(self.exploration_initial_eps, self.exploration_final_eps, self.exploration_sigma)
        return OffPolicyTraining(env, Td3(self, actor, TanhAndSoftmax(slices), scale_actions), noise, seed, rounds)


class TanhAndSoftmax(nn.Module):
    """The projection: tanh for the threshold and the TDD split, and a soft-max over the slices in each direction."""

    def __init__(self, slices: int) -> None:
        super().__init__()
        self.slices = slices

    def forward(self, raw: Tensor) -> Tensor:
        # tanh moved onto 0 to 1, which is one node in the graph.
        settings = (2 * raw[:, :2]).sigmoid()
        claims = raw[:, 2:].reshape(-1, 2, self.slices).softmax(dim=2)
        return torch.cat((settings, claims.reshape(-1, 2 * self.slices)), dim=1)
