"""Algorithm 1 of the improved D3QN paper, whose equations are in brackets. DQN and plain D3QN are switches."""

from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from simulator.aoi.rewards import AoiOutcome, PaperReward
from simulator.envs import NetworksEnv
from trainer.aoi.q_network import QNetwork
from trainer.recipe import Training
from trainer.replay import Batch, Replay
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
class D3qn:
    duelling: bool = True
    double: bool = True
    explored: float = 0.5
    """l of (9), as a share of the actions."""
    theta: float = 12.0
    """Θ of (10), in units of the sum of the nodes' mean floors."""
    discount: float = 0.9
    width: int = 128
    learning_rate: float = 1e-3
    batch: int = 256
    capacity: int = 500_000
    target_every: int = 200
    last_epsilon: float = 0.03
    cells: int = 128
    round_steps: int = 500

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "D3qnTraining":
        return D3qnTraining(self, scenario, seed, rounds)

    def reward(self, outcome: AoiOutcome) -> Floats:
        """(10) and (11) less their constant, in the cell's own unit. A deep fade's cost is cut off."""
        unit_w = outcome.mean_floor_w.sum(axis=1)
        reward_w = PaperReward(self.theta * unit_w)(outcome) - outcome.fresh.shape[1] * outcome.cap_w
        scaled: Floats = np.maximum(reward_w / unit_w, -2 * self.theta)
        return scaled


def best_actions(gain: Floats, count: int) -> NDArray[np.intp]:
    """(9): for each cell, the `count` actions with the largest sum of gains over the PRBs as they give them out."""
    cells, nodes, prbs = gain.shape
    held = allocations(nodes, prbs)[:, None] == np.arange(nodes)[:, None]
    sums = gain.reshape(cells, nodes * prbs) @ held.reshape(len(held), -1).T
    return np.argpartition(-sums, count - 1, axis=1)[:, :count]


def target_values(online: QNetwork, target: QNetwork, batch: Batch, method: D3qn) -> Tensor:
    """(5). Without `double`, the target network also picks the action."""
    with torch.no_grad():
        ahead = target.values(batch.next_states)
        picked = (online.values(batch.next_states) if method.double else ahead).argmax(dim=1, keepdim=True)
        return batch.rewards + method.discount * ahead.gather(1, picked)[:, 0]


class D3qnTraining(Training):
    def __init__(self, method: D3qn, scenario: Scenario, seed: int, rounds: int) -> None:
        self._method = method
        self._scenario = scenario
        self._rng = np.random.default_rng([seed, 1])
        self._env = NetworksEnv("aoi", method.cells, scenario, method.reward)
        self._online = QNetwork(scenario, method.width, method.duelling)
        self._target = deepcopy(self._online)
        self._optimiser = torch.optim.Adam(self._online.parameters(), method.learning_rate, fused=True)
        self._replay = Replay(method.capacity, self._rng)
        self._explored = max(1, round(method.explored * len(allocations(*scenario.size))))
        self._total_steps = rounds * method.round_steps
        self._steps = 0
        self._scaled = self._scale(self._env.reset(seed=seed)[0])

    def advance(self) -> dict[str, float]:
        rows = [self._step() for _ in range(self._method.round_steps)]
        means = {key: float(np.mean([row[key] for row in rows])) for key in rows[0]}
        return {"steps": self._steps * self._method.cells} | means

    def actor(self) -> nn.Module:
        return self._online

    def ranges(self) -> dict[str, tuple[float, float]]:
        rates = [node.rate_bps / 1e6 for node in self._scenario.nodes_for(self._scenario.size[0])]
        return exact_ranges(PROBLEM, self._scenario) | {"rate_mbps": (min(rates), max(rates))}

    def settings(self) -> dict[str, Any]:
        return asdict(self._method) | {"steps": self._total_steps * self._method.cells}

    def _step(self) -> dict[str, Any]:
        progress = self._steps / self._total_steps
        actions = self._act(epsilon=max(1 - 4 * progress, self._method.last_epsilon))
        states, rewards, _, truncated, info = self._env.step(actions)
        scaled = self._scale(states)
        self._replay.add(self._scaled.numpy(), actions, rewards, scaled.numpy())
        # Resetting here keeps the environment's own reset step, which is no transition, out of the replay.
        self._scaled = self._scale(self._env.reset()[0]) if truncated[0] else scaled
        self._steps += 1
        loss = self._update(progress)
        reliability = {f"reliability_{name}": fresh for name, fresh in info["satisfaction"].items()}
        return {"reward": rewards, "score": info["score"], "power_w": info["power_w"], "loss": loss} | reliability

    def _act(self, epsilon: float) -> NDArray[np.int64]:
        """(8), with the random choice among the actions of (9)."""
        with torch.no_grad():
            actions: NDArray[np.int64] = self._online.values(self._scaled).numpy().argmax(axis=1)
        cells = np.flatnonzero(self._rng.random(len(actions)) < epsilon)
        options = best_actions(self._env.world.reports().gain[cells], self._explored)
        actions[cells] = options[np.arange(len(cells)), self._rng.integers(self._explored, size=len(cells))]
        return actions

    def _update(self, progress: float) -> float:
        method = self._method
        batch = self._replay.sample(method.batch)
        taken = self._online.values(batch.states).gather(1, batch.actions[:, None])[:, 0]
        # Squared, since a robust loss would make light of rare stale slots.
        loss = nn.functional.mse_loss(taken, target_values(self._online, self._target, batch, method))
        self._optimiser.param_groups[0]["lr"] = method.learning_rate * min(1.0, 1.5 * (1 - progress))
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        if self._steps % method.target_every == 0:
            self._target.load_state_dict(self._online.state_dict())
        return loss.item()

    def _scale(self, states: Floats) -> Tensor:
        return self._online.scale(torch.from_numpy(states))
