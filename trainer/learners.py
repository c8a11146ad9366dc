"""The papers' learners and PPO, for any problem that has a world. They know nothing of what its numbers mean."""

from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Discrete
from torch import Tensor, nn

from simulator.envs import SlicingVectorEnv
from trainer.algorithms.dqn import Dqn, DqnSettings, EpsilonGreedy, Greedy, q_network
from trainer.algorithms.exploration import EpsilonGaussian, Exploration, OrnsteinUhlenbeck
from trainer.algorithms.off_policy import OffPolicyTraining
from trainer.algorithms.ppo import PpoSettings, PpoTraining
from trainer.algorithms.td3 import Td3, Td3Settings
from trainer.algorithms.training_env import TrainingEnv
from trainer.networks import Standardise, constant, init_output, mlp
from trainer.recipe import Config, Recipe
from trainer.settings import FIXED, Count, Widths
from xapp.policy.writing import exact_ranges
from xapp.problems.base import Fraction, ScenarioConfig

_SAMPLED_PERIODS = 50
_SAMPLED_NETWORKS = 32


@dataclass(frozen=True)
class EnvSettings:
    """The options of the problem's Gymnasium environment."""

    problem: str = field(metadata={FIXED: True})
    codec: str = ""
    """The state and action. The default is the problem's first codec."""
    features: tuple[str, ...] = ()
    """For ran, in place of a codec: the named features that the policy sees."""
    action: str = ""
    """For ran, in place of a codec: the action form."""
    reward: str = ""
    """One of the world's rewards, or your own as module:callable. The default is the world's first."""
    num_envs: Count = 8
    """Networks that run in step."""

    def make(self, scenario: ScenarioConfig, seed: int) -> TrainingEnv:
        """Return the environment, with its states and rewards normalised by a sample under random actions."""
        options = (self.reward or None, self.codec or None, self.features or None, self.action or None)
        counts = (self.num_envs, _SAMPLED_NETWORKS)
        env, probe = (SlicingVectorEnv(self.problem, count, scenario, *options) for count in counts)
        probe.reset(seed=seed)
        probe.action_space.seed(seed)
        periods = range(min(_SAMPLED_PERIODS, probe.world.episode_steps))
        states, rewards, *_ = zip(*(probe.step(probe.action_space.sample()) for _ in periods), strict=True)
        return TrainingEnv(
            env,
            LogScaling(torch.from_numpy(np.concatenate(states))),
            exact_ranges(env.world.problem, scenario),
            reward_offset=float(np.mean(rewards)),
            reward_scale=1 / (float(np.std(rewards)) or 1),
            reward_name=self.reward or next(iter(env.world.rewards)),
        )


class LogScaling(nn.Module):
    """Flattens states and standardises asinh(state / its usual size), which is linear near zero and a logarithm far
    from it. So it takes shares, signed numbers and gains that span decades alike."""

    def __init__(self, sample: Tensor) -> None:
        super().__init__()
        sample = sample.flatten(1).double()
        usual = sample.abs().where(sample != 0, torch.nan).nanmedian(dim=0).values.nan_to_num(1)
        compressed = (sample / usual).asinh()
        self.usual = constant(usual)
        self.standardise = Standardise(compressed.mean(dim=0), compressed.std(dim=0).clamp(min=0.2))

    def forward(self, states: Tensor) -> Tensor:
        scaled: Tensor = self.standardise((states.flatten(1) / self.usual).asinh())
        return scaled


class Rescale(nn.Module):
    """Maps flat actions from -1 to 1 onto a box, and clips those beyond."""

    def __init__(self, box: Box) -> None:
        super().__init__()
        self.low, self.half_span = constant(box.low.copy()), constant((box.high - box.low) / 2)

    def forward(self, actions: Tensor) -> Tensor:
        return self.low + (actions.clamp(-1, 1) + 1).reshape(-1, *self.low.shape) * self.half_span


class Lookup(nn.Module):
    """Maps indices, (batch,) or (batch, 1), to the rows of a table. NaN stays NaN."""

    def __init__(self, table: Any) -> None:
        super().__init__()
        self.table, self.indices = constant(table), constant(range(len(table)))

    def forward(self, indices: Tensor) -> Tensor:
        return (1 - (indices.reshape(-1, 1) - self.indices).abs()).clamp(min=0) @ self.table


@dataclass(frozen=True)
class _ActorCritic(Td3Settings, EnvSettings):
    actor_widths: Widths = (128, 128)
    critic_widths: Widths = (128, 128)
    actor_lr: float = 2e-4
    gamma: Fraction = 0.5

    def exploration(self) -> Exploration:
        raise NotImplementedError

    def start(self, scenario: ScenarioConfig, seed: int, rounds: int) -> OffPolicyTraining:
        env = self.make(scenario, seed)
        space: Any = env.env.single_action_space
        # On discrete actions the actor weighs them all, the critics see the weights, and the largest is taken.
        discrete = isinstance(space, Discrete)
        env.to_codec.append(Greedy() if discrete else Rescale(space))
        actor = mlp(env.inputs, *self.actor_widths, int(space.n) if discrete else prod(space.shape))
        init_output(actor[-1], 0.01)
        td3 = Td3(self, actor, nn.Softmax(dim=1) if discrete else nn.Tanh(), nn.Identity())
        return OffPolicyTraining(env, td3, self.exploration(), seed, rounds)


@dataclass(frozen=True)
class RapoTd3(_ActorCritic):
    """TD3 with prioritised replay and Ornstein-Uhlenbeck noise."""

    prioritised_replay: bool = True
    ou_sigma: float = 0.3
    ou_theta: Fraction = 0.15

    def exploration(self) -> Exploration:
        return OrnsteinUhlenbeck(0, self.ou_sigma, self.ou_theta)


@dataclass(frozen=True)
class QgjraDdpg(_ActorCritic):
    """DDPG with ε-greedy exploration."""

    n_critics: Count = 1
    policy_noise: float = 0.0
    policy_delay: Count = 1
    exploration_initial_eps: Fraction = 1.0
    exploration_final_eps: Fraction = 0.3
    exploration_sigma: float = 0.6

    def exploration(self) -> Exploration:
        return EpsilonGaussian(self.exploration_initial_eps, self.exploration_final_eps, self.exploration_sigma)


@dataclass(frozen=True)
class ImprovedD3qn(DqnSettings, EnvSettings):
    """Duelling double DQN that explores only the most promising actions."""

    gamma: Fraction = 0.5
    choices: Count = 64
    """Where the codec's actions are continuous, how many of them are drawn, once, to choose among."""

    def start(self, scenario: ScenarioConfig, seed: int, rounds: int) -> OffPolicyTraining:
        env = self.make(scenario, seed)
        space: Any = env.env.single_action_space
        if isinstance(space, Box):
            table = np.random.default_rng(0).uniform(-1, 1, (self.choices, prod(space.shape)))
            env.to_codec.extend([Lookup(table), Rescale(space)])
        network = q_network(self, env.inputs, self.choices if isinstance(space, Box) else int(space.n))
        return OffPolicyTraining(env, Dqn(self, network), EpsilonGreedy(self), seed, rounds)


@dataclass(frozen=True)
class Ppo(PpoSettings, EnvSettings):
    """PPO, from Stable-Baselines3."""

    learning_rate: float = 3e-4
    gamma: Fraction = 0.5
    log_std_init: float = -0.5

    def start(self, scenario: ScenarioConfig, seed: int, rounds: int) -> PpoTraining:
        env = self.make(scenario, seed)
        space: Any = env.env.single_action_space
        if isinstance(space, Box):
            env.to_codec.append(Rescale(space))
            space = Box(-1, 1, (prod(space.shape),))
        return PpoTraining(self, env, nn.Identity(), space, seed)


_OWN_TERMS = "It learns this problem's own state, action and reward, and not its paper's."
_NO_GATE = "It has no RAPO gate or cyclical penalty, and the codec's decoder stands in for the double soft-max."
_BY_VALUE = "It ranks the actions to explore by their Q-values, where the paper's (9) ranks them by channel gain."


def learners(problem: str) -> dict[str, Recipe]:
    """Return the recipes for one problem, by name. Their settings choose their codec and reward."""

    def recipe(summary: str, config: Config, *departures: str) -> Recipe:
        return Recipe(summary, "", "", departures, 30, config)

    return {
        "rapo-td3": recipe("RAPO-TD3's learner: TD3 with prioritised replay", RapoTd3(problem), _OWN_TERMS, _NO_GATE),
        "qgjra": recipe("QGJRA's learner: DDPG with ε-greedy exploration", QgjraDdpg(problem), _OWN_TERMS),
        "d3qn": recipe("Improved D3QN's learner: duelling double DQN", ImprovedD3qn(problem), _OWN_TERMS, _BY_VALUE),
        "ppo": recipe("PPO, from Stable-Baselines3", Ppo(problem)),
    }
