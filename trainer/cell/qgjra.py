"""QGJRA-SUL: DDPG on q − β·ς, with ε-greedy exploration and clipped actions (its paper's Algorithm 2)."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from simulator.cell.rewards import Utility
from simulator.envs import NetworksEnv
from trainer.networks import Standardise, mlp
from trainer.td3 import Actor, Td3Settings
from trainer.td3_training import Td3Training
from xapp.policy.writing import exact_ranges
from xapp.problems.arrays import Floats
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.scenario import Scenario

ROUND_STEPS = 200
DEPARTURES = (
    "Each of the paper's 10,000 updates follows a step in 16 cells, not in one, and takes a batch of 256, not 64.",
    "An exploring step draws its random action around the actor's own, since the paper gives no distribution.",
    "The paper gives no widths, learning rates, discount or schedule for ε, so these are ours.",
)
# An action changes the next report but not the next load, so little of the future is worth counting.
_DDPG = Td3Settings(actor_rate=2e-4, discount=0.1, target_rate=0.01, critic_widths=(128, 128)).as_ddpg()


@dataclass(frozen=True)
class Qgjra:
    """The variant with no SUL is this on a scenario with `sul_prbs = 0`."""

    reward: Utility = field(default_factory=Utility)
    ddpg: Td3Settings = _DDPG
    actor_widths: tuple[int, ...] = (128, 128)
    cells: int = 16
    first_epsilon: float = 1.0
    last_epsilon: float = 0.3
    noise: float = 0.3

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "QgjraTraining":
        return QgjraTraining(self, scenario, seed, rounds)

    def explore(self, raw: Floats, progress: float, rng: np.random.Generator) -> Floats:
        epsilon = self.first_epsilon + progress * (self.last_epsilon - self.first_epsilon)
        exploring = rng.random((len(raw), 1)) < epsilon
        chosen: Floats = raw + exploring * self.noise * rng.standard_normal(raw.shape)
        return chosen


class TanhAndSoftmax(nn.Module):
    """tanh for the threshold and the TDD split, and a soft-max over the slices in each direction."""

    def __init__(self, slices: int) -> None:
        super().__init__()
        self.slices = slices

    def forward(self, raw: Tensor) -> Tensor:
        # tanh moved onto 0 to 1, which is one node in the graph.
        settings = (2 * raw[:, :2]).sigmoid()
        claims = raw[:, 2:].reshape(-1, 2, self.slices).softmax(dim=2)
        return torch.cat((settings, claims.reshape(-1, 2 * self.slices)), dim=1)


class QgjraTraining(Td3Training):
    def __init__(self, qgjra: Qgjra, scenario: Scenario, seed: int, rounds: int) -> None:
        self._qgjra = qgjra
        env = NetworksEnv(PROBLEM.name, qgjra.cells, scenario, qgjra.reward, "qgjra")
        actor, ranges = _actor(qgjra, len(scenario.slices)), exact_ranges(PROBLEM, scenario)
        super().__init__(
            env, actor, qgjra.ddpg, qgjra.explore, ranges, seed=seed, rounds=rounds, round_steps=ROUND_STEPS
        )

    def shape(self, rewards: Floats) -> Floats:
        # A constant and a scale change no policy's rank, and bring the values near the critic's first guess.
        return (rewards - 0.9 * self._qgjra.reward.alpha) * 10

    def settings(self) -> dict[str, Any]:
        own = asdict(self._qgjra)
        del own["ddpg"]
        return super().settings() | own


def _actor(qgjra: Qgjra, slices: int) -> Actor:
    pools = 2 * slices
    centre = torch.tensor([0.95] * pools + [0.8] * (pools + 1) + [1 / pools] * pools)
    spread = torch.tensor([0.1] * pools + [0.25] * (pools + 1) + [1 / pools] * pools)
    body = mlp(len(centre), *qgjra.actor_widths, 2 + pools)
    with torch.no_grad():
        for weights in body[-1].parameters():
            weights.mul_(0.01)
    view = Standardise(torch.tensor([0.25] * 2 + [1 / slices] * pools), torch.full((2 + pools,), 0.15))
    return Actor(Standardise(centre, spread), body, TanhAndSoftmax(slices), view)
