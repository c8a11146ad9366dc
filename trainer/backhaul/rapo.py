"""RAPO-TD3, and its paper's PPO baseline. Numbers in brackets are that paper's equations."""

from dataclasses import dataclass

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor, nn

from simulator.backhaul.rewards import BASE_WEIGHTS, EMBB_RAMP, RapoReward, penalty_factor
from simulator.envs import SlicingVectorEnv
from trainer.algorithms.exploration import OrnsteinUhlenbeck
from trainer.algorithms.off_policy import OffPolicyTraining
from trainer.algorithms.ppo import PpoSettings, PpoTraining
from trainer.algorithms.td3 import Td3, Td3Settings
from trainer.algorithms.training_env import TrainingEnv
from trainer.networks import Standardise, constant, init_output, mlp
from trainer.settings import Widths
from xapp.policy.writing import exact_ranges
from xapp.problems.arrays import Floats
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario
from xapp.problems.base import Fraction

_FIRST_SPLIT = (0.78, 0.18, 0.04)
_INFORMATIVE = ("gain", "urllc_demand_ratio")
_ATTENUATION = 5.0
"""The other inputs are mostly Poisson noise, so they enter this many times smaller."""
_HEADROOM = 1.5
"""A policy takes gains and demands up to this many times the highest in a sample of its scenario."""
_SAMPLED_PERIODS = 200
_MAX_FACTOR = 4.0
"""An output of PPO asks for 0 to this many times its first share."""


@dataclass(frozen=True)
class Rapo(Td3Settings):
    """The hyperparameters of RAPO-TD3, with a switch for each ingredient. They are its Table II, but for `gamma`."""

    actor_lr: float = 5e-5
    critic_lr: float = 5e-4
    gamma: Fraction = 0.5
    """No decision changes a later period, so the paper's 0.99 only adds later fading to the critics' targets."""
    prioritised_replay: bool = True
    actor_widths: Widths = (128, 128)
    critic_widths: Widths = (128, 128)
    reserved_ratio: float = 0.0
    gate: bool = True
    cyclical_penalty: bool = True
    printed_reward: bool = False
    """Whether eMBB utility is (29) as printed, or a ramp around the minimum rate."""
    selective_noise: bool = True
    """Whether exploration spares the three logits of the services."""
    ou_sigma: float = 0.15
    ou_theta: float = 0.15

    def start(self, scenario: Scenario, seed: int, rounds: int) -> OffPolicyTraining:
        env, first = _RapoEnv(self, scenario, seed, rounds * self.round_steps), _first_shares(scenario.fleet)
        actor = mlp(*PROBLEM.codecs["rapo"].state_shape((scenario.fleet,)), *self.actor_widths, len(first))
        init_output(actor[-1], 0.01, first.log())
        scale_actions = Standardise(first, torch.full_like(first, 0.4 / scenario.fleet))
        td3 = Td3(self, actor, DoubleSoftmax(scenario.fleet, self.reserved_ratio), scale_actions)
        noise = OrnsteinUhlenbeck(3 * self.selective_noise, self.ou_sigma, self.ou_theta)
        return OffPolicyTraining(env, td3, noise, seed, rounds)


@dataclass(frozen=True)
class Ppo(PpoSettings):
    """The paper's PPO baseline. It has RAPO-TD3's inputs, reward, discount and first split, and no projection."""

    gamma: Fraction = Rapo.gamma

    def start(self, scenario: Scenario, seed: int, rounds: int) -> PpoTraining:
        env, first = _RapoEnv(Rapo(), scenario, seed, rounds * self.n_steps), _first_shares(scenario.fleet)
        return PpoTraining(self, env, ClippedShares(first), Box(-1, _MAX_FACTOR - 1, first.shape), seed)


class DoubleSoftmax(nn.Module):
    """The projection: the soft-max (28) across the services, then one across the HAAs for each, as (13) demands."""

    def __init__(self, haas: int, reserved_ratio: float) -> None:
        super().__init__()
        self.haas = haas
        self.reserved_ratio = reserved_ratio

    def forward(self, logits: Tensor) -> Tensor:
        core, local = logits.split([3, 3 * self.haas], dim=1)  # type: ignore[no-untyped-call]
        slices = core.softmax(dim=1)
        if self.reserved_ratio:
            slices = (1 - 3 * self.reserved_ratio) * slices + self.reserved_ratio
        spread = local.reshape(-1, self.haas, 3).softmax(dim=1)
        return torch.cat((slices, spread.reshape(-1, 3 * self.haas)), dim=1)


class ClippedShares(nn.Module):
    """Clips each share alone, so they need not sum to 1. The decoder scales them to the band."""

    def __init__(self, first_shares: Tensor) -> None:
        super().__init__()
        self.unit = constant(first_shares / _MAX_FACTOR)

    def forward(self, raw: Tensor) -> Tensor:
        return (raw + 1).clamp(0.0, _MAX_FACTOR) * self.unit


class _RapoEnv(TrainingEnv):
    """One network with the reward (33) and its cyclical penalty. A sample of states sets the scaling and the ranges."""

    def __init__(self, config: Rapo, scenario: Scenario, seed: int, total_steps: int) -> None:
        self._reward = RapoReward(None if config.printed_reward else EMBB_RAMP, config.gate)
        self._cyclical = config.cyclical_penalty
        self._episode, self._episodes = 0, max(1, total_steps // scenario.day_periods)
        sample, first = _sample_states(scenario, seed), _first_shares(scenario.fleet)
        quantities = np.array([feature.quantity for feature in PROBLEM.codecs["rapo"].state_layout((scenario.fleet,))])

        centre, spread = sample.mean(axis=0, dtype=np.float64), sample.std(axis=0, dtype=np.float64)
        centre[-2 - len(first) : -2] = first.numpy()
        spread[spread < 1e-6] = 1.0  # The SLAs and the even allocation are constant in the sample.
        spread[~np.isin(quantities, _INFORMATIVE)] *= _ATTENUATION
        scale = Standardise(torch.from_numpy(centre), torch.from_numpy(spread))

        # The scenario's own operating point and SLAs, and any gain or demand that it could give.
        ranges = exact_ranges(PROBLEM, scenario)
        for name in ("embb_min_mbps", "embb_target_mbps", "urllc_target_ms", "urllc_max_ms", "mmtc_target_success"):
            value = float(f"{sample[0, quantities == name][0]:.7g}")
            ranges[name] = (value, value)
        for name in ("gain", "total_demand_mbps"):
            ranges[name] = (0.0, float(f"{_HEADROOM * sample[:, quantities == name].max():.2g}"))

        best = float(scenario.fleet * BASE_WEIGHTS.sum())
        super().__init__(
            SlicingVectorEnv(PROBLEM.name, 1, scenario, self._reward), scale, ranges, 0.95 * best, 10 / best
        )

    def reset(self, seed: int | None = None) -> Tensor:
        if self._cyclical:
            self._reward.penalty_factor = penalty_factor(self._episode, self._episodes)
        self._episode += 1
        return super().reset(seed)


def _first_shares(haas: int) -> Tensor:
    """Return the action that training starts from: the usual split among the services, and an even one among HAAs."""
    return torch.tensor([*_FIRST_SPLIT, *[1 / haas] * (3 * haas)])


def _sample_states(scenario: Scenario, seed: int) -> Floats:
    """Return the states of one day in many networks, with a surge in it."""
    env = SlicingVectorEnv(PROBLEM.name, 64, scenario)
    states = [env.reset(seed=seed)[0]]
    env.world.trigger("surge")
    even = np.ones((env.num_envs, 3 + 3 * scenario.fleet))
    every = -(-scenario.day_periods // _SAMPLED_PERIODS)
    for period in range(scenario.day_periods):
        state = env.step(even)[0]
        if period % every == 0:
            states.append(state)
    return np.concatenate(states)
