"""RAPO-TD3. Numbers in brackets are its paper's equations. The defaults are its Table II, but for the discount."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from simulator.backhaul.rewards import BASE_WEIGHTS, EMBB_RAMP, RapoReward, penalty_factor
from simulator.envs import NetworksEnv
from trainer.networks import Standardise, mlp
from trainer.td3 import Actor, Td3Settings
from trainer.td3_training import Td3Training
from xapp.policy.writing import exact_ranges
from xapp.problems.arrays import Floats
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario

ROUND_STEPS = 200
_FIRST_SPLIT = (0.78, 0.18, 0.04)
# No decision changes a later period, so the paper's discount of 0.99 only adds later fading to the critics' targets.
_TD3 = Td3Settings(actor_rate=5e-5, critic_rate=5e-4, discount=0.5, prioritised=True)
_TELLING = ("gain", "urllc_demand_ratio")
_QUIETER = 5.0
"""The other inputs are mostly Poisson noise, so they enter this many times smaller."""
_HEADROOM = 1.5
"""A policy takes gains and demands up to this many times the highest in a sample of its scenario."""


@dataclass(frozen=True)
class Rapo:
    """Each ingredient has a switch, here or in `td3`."""

    td3: Td3Settings = _TD3
    actor_widths: tuple[int, ...] = (256, 256)
    reserved_ratio: float = 0.0
    gate: bool = True
    cyclical_penalty: bool = True
    printed_reward: bool = False
    """Whether eMBB utility is (29) as printed, or a ramp around the minimum rate."""
    selective_noise: bool = True
    noise: float = 0.15
    noise_reversion: float = 0.15

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "RapoTraining":
        return RapoTraining(self, scenario, seed, rounds)


class DoubleSoftmax(nn.Module):
    """(28) across the services, then a soft-max across the HAAs for each service, as (13) demands."""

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


class OrnsteinUhlenbeck:
    """Correlated noise on the logits from `first` on."""

    def __init__(self, first: int, deviation: float, reversion: float) -> None:
        self._first = first
        self._deviation = deviation
        self._reversion = reversion
        self.reset()

    def reset(self) -> None:
        self._noise: Floats | float = 0.0

    def __call__(self, raw: Floats, progress: float, rng: np.random.Generator) -> Floats:
        noisy = raw.copy()
        kick = rng.standard_normal(noisy[:, self._first :].shape)
        self._noise = (1 - self._reversion) * self._noise + self._deviation * kick
        noisy[:, self._first :] += self._noise
        return noisy


class RapoTraining(Td3Training):
    def __init__(self, rapo: Rapo, scenario: Scenario, seed: int, rounds: int) -> None:
        self._rapo = rapo
        self._episodes = max(1, rounds * ROUND_STEPS // scenario.day_periods)
        self._reward = RapoReward(None if rapo.printed_reward else EMBB_RAMP, rapo.gate)
        self._best_reward = float(scenario.fleet * BASE_WEIGHTS.sum())
        self._noise = OrnsteinUhlenbeck(3 * rapo.selective_noise, rapo.noise, rapo.noise_reversion)
        env = NetworksEnv(PROBLEM.name, 1, scenario, self._reward)
        sample = _sample_states(scenario, seed)
        actor, ranges = _actor(rapo, scenario.fleet, sample), _ranges(scenario, sample)
        super().__init__(env, actor, rapo.td3, self._noise, ranges, seed=seed, rounds=rounds, round_steps=ROUND_STEPS)
        self.begin_episode()

    def begin_episode(self) -> None:
        self._noise.reset()
        if self._rapo.cyclical_penalty:
            self._reward.penalty_factor = penalty_factor(self.episode, self._episodes)

    def shape(self, rewards: Floats) -> Floats:
        # A constant and a scale change no policy's rank. They put the usual reward near zero, where the critics start.
        return (rewards / self._best_reward - 0.95) * 10

    def settings(self) -> dict[str, Any]:
        own = asdict(self._rapo)
        del own["td3"]
        return super().settings() | own


def _sample_states(scenario: Scenario, seed: int) -> Floats:
    """States from one day of many networks, with a surge in it."""
    env = NetworksEnv(PROBLEM.name, 64, scenario)
    states = [env.reset(seed=seed)[0]]
    env.world.trigger("surge")
    even = np.ones((env.num_envs, 3 + 3 * scenario.fleet))
    every = -(-scenario.day_periods // ROUND_STEPS)
    for period in range(scenario.day_periods):
        state = env.step(even)[0]
        if period % every == 0:
            states.append(state)
    return np.concatenate(states)


def _quantities(haas: int) -> NDArray[np.str_]:
    return np.array([number.quantity for number in PROBLEM.codecs["rapo"].state_layout((haas,))])


def _actor(rapo: Rapo, haas: int, sample: Floats) -> Actor:
    actions = 3 + 3 * haas
    usual = torch.tensor([*_FIRST_SPLIT, *[1 / haas] * (3 * haas)])
    centre, spread = (
        torch.from_numpy(sample.mean(axis=0, dtype=np.float64)),
        torch.from_numpy(sample.std(axis=0, dtype=np.float64)),
    )
    centre[-2 - actions : -2] = usual
    spread[spread < 1e-6] = 1.0  # The SLAs and the even allocation are constant in the sample.
    spread[torch.from_numpy(~np.isin(_quantities(haas), _TELLING))] *= _QUIETER
    body = mlp(sample.shape[1], *rapo.actor_widths, actions)
    last = body[-1]
    assert isinstance(last, nn.Linear)
    with torch.no_grad():
        last.weight *= 0.01
        last.bias.copy_(usual.log())
    view = Standardise(usual, torch.full((actions,), 0.4 / haas))
    return Actor(Standardise(centre, spread), body, DoubleSoftmax(haas, rapo.reserved_ratio), view)


def _ranges(scenario: Scenario, sample: Floats) -> dict[str, tuple[float, float]]:
    """The scenario's own conditions and SLAs, and any gain or demand that it could give."""
    quantities = _quantities(scenario.fleet)
    ranges = exact_ranges(PROBLEM, scenario)
    for quantity in ("embb_min_mbps", "embb_target_mbps", "urllc_target_ms", "urllc_max_ms", "mmtc_target_success"):
        value = float(f"{sample[0, quantities == quantity][0]:.7g}")
        ranges[quantity] = (value, value)
    for quantity in ("gain", "total_demand_mbps"):
        ranges[quantity] = (0.0, float(f"{_HEADROOM * sample[:, quantities == quantity].max():.2g}"))
    return ranges
