"""The recipe `tuned`: a critic is fitted to each slice's misses one period on, and the actor climbs it.

This is a deterministic policy gradient with a discount of zero, since a queue drains within about a period.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from simulator.ran.world import RanWorld
from simulator.replay.slas import scenario_of, with_load, with_stated
from simulator.traces import Trace
from trainer.optimisation import Optimisation, adam
from trainer.ran.domain_randomisation import MAX_SLICES, draw_scenario
from trainer.ran.networks import COLUMNS, OVERSHOOT, Actor, Critic, column, squash
from trainer.recipe import Artifact, Row, Training, mean_row
from trainer.settings import Count
from xapp.errors import BadInput
from xapp.problems.ran.codec import RatioCodec
from xapp.problems.ran.scenario import VIDEO, Scenario

_CODEC = RatioCodec()
_STATE, _ACTION = len(COLUMNS), 2
_TRACE_LOADS = (0.7, 3.0)
"""Half of the time a trace is played at another load than was recorded, so that the policy suits other days too."""
_CRITIC_ALONE = 0.35
_WARM_LR = 0.2
"""A policy file has no critic. So an actor that is already trained waits for this share of the rounds, while a new
critic learns, and then takes smaller steps."""
_TRACE_PERIODS = 10_000
_LEAST_GAIN = 0.005
_KEPT_EASY = 0.2


@dataclass(frozen=True)
class Tuned:
    """The hyperparameters. Counts of scenarios and of steps are for each round."""

    actor_width: Count = 64
    critic_width: Count = 64
    actor_lr: float = 1.5e-3
    critic_lr: float = 3e-3
    batch_size: Count = 256
    buffer_size: Count = 200_000
    """Periods, for each number of slices."""
    scenarios: Count = 10
    own_scenarios: int = 1
    """How many of them are the scenario that was given. The others are drawn."""
    cells: Count = 32
    periods: Count = 16
    critic_steps: Count = 220
    actor_steps: Count = 100
    policy_noise: float = 0.15
    """On the actor's logits while it learns. It keeps the actor away from the edges of what the critic trusts."""
    use_weight: float = 0.2
    """What using the whole cell's PRBs is worth, beside a score of 1."""

    def start(self, scenario: Scenario, seed: int, rounds: int, traces: Sequence[Trace] = ()) -> TunedTraining:
        sliced = [with_stated(trace, {}) for trace in traces if len(trace.slices) != 1]
        if traces and not sliced:
            raise BadInput(f"{traces[0].name}: has one slice. Split its UEs with --slice NAME=UE,UE.")
        return TunedTraining(self, scenario, seed, rounds, sliced)

    start_on_traces = start


class TunedTraining(Training):
    """Each round plays new cells under the actor with noise, then trains the critic, then the actor."""

    def __init__(self, config: Tuned, scenario: Scenario, seed: int, rounds: int, traces: Sequence[Trace]) -> None:
        self._traces = traces
        self._config, self._scenario, self._rounds = config, scenario, rounds
        self._round = self._periods = 0
        self._rng = np.random.default_rng([seed, 1])
        self._actor, self._critic = Actor(config.actor_width, 2), Critic(config.critic_width, 2)
        self._actor_step = _optimisation(self._actor, config.actor_lr)
        self._critic_step = _optimisation(self._critic, config.critic_lr)
        self._first_actor_round = 0
        self._buffers: dict[int, Tensor] = {}
        """By the number of slices: (periods, slices, the state, the action, the misses and the share used)."""
        largest = max(MAX_SLICES, len(scenario.slices), *(len(scenario_of(trace, {}).slices) for trace in traces))
        checks = [Scenario(slices=tuple(replace(VIDEO, sst=s, name=None) for s in range(n))) for n in (1, largest)]
        self.artifact = Artifact(self._actor, {"slices": (1, largest)}, checks)
        if traces:
            self.artifact.settings["trace_rows"] = sum(trace.rows for trace in traces)

    def on_warm_start(self) -> None:
        self._actor_step = _optimisation(self._actor, _WARM_LR * self._config.actor_lr)
        self._first_actor_round = int(_CRITIC_ALONE * self._rounds)

    def advance(self) -> Row:
        config = self._config
        drawn = (draw_scenario(self._rng) for _ in range(config.scenarios - config.own_scenarios))
        scenarios = [*[self._scenario] * config.own_scenarios, *drawn]
        worlds = [
            self._recorded_world() if self._traces and index % 2 else RanWorld(scenario, config.cells, self._rng)
            for index, scenario in enumerate(scenarios)
        ]
        played = mean_row([self._play(world) for world in worlds])
        losses = {
            "critic_loss": self._descend(self._critic_loss, self._critic_step, config.critic_steps, 0),
            "actor_loss": self._descend(
                self._actor_loss, self._actor_step, config.actor_steps, self._first_actor_round
            ),
        }
        self._round += 1
        return {"steps": self._periods, **played, **losses}

    def _descend(self, loss: Callable[[Tensor], Tensor], optimisation: Optimisation, steps: int, first: int) -> float:
        """Take this round's steps, from round `first` on. Return the mean loss."""
        if self._round < first:
            return loss(self._sample()).item()
        progress = (self._round - first + np.arange(steps) / steps) / (self._rounds - first)
        return float(np.mean([optimisation.step(loss(self._sample()), done) for done in progress.tolist()]))

    def _recorded_world(self) -> RanWorld:
        """Return cells that play one of the traces, from a drawn time on and at a drawn load."""
        trace = self._traces[int(self._rng.integers(len(self._traces)))]
        periods = len(trace.time_s)
        load = float(np.exp(self._rng.uniform(*np.log(_TRACE_LOADS)))) if self._rng.random() < 0.5 else 1.0
        start = self._rng.integers(periods)
        played = with_load(trace.take((start + np.arange(min(periods, _TRACE_PERIODS))) % periods), load)
        return RanWorld(scenario_of(played, {}), self._config.cells, self._rng, played)

    @torch.no_grad()
    def _play(self, world: RanWorld) -> Row:
        config, scenario, rows, scores = self._config, world.scenario, [], []
        world.reset()
        members = np.eye(len(scenario.slices))[world.traffic.layout.slice_of]
        for _ in range(config.periods):
            reports = world.reports()
            states = torch.from_numpy(_CODEC.encode(reports))
            actions = self._explore(states)
            outcome = world.step(_CODEC.decode(actions.numpy(), reports))
            used = outcome.served.prbs.mean(axis=1) @ members / world.traffic.layout.prbs[:, None]
            rows.append(torch.cat((states, actions, torch.tensor(np.stack((outcome.misses, used), axis=2))), dim=2))
            scores.append(outcome.score)
        self._periods += config.cells * config.periods
        self._keep(torch.cat(rows).half())
        return {"score": float(np.mean(scores))}

    def _explore(self, states: Tensor) -> Tensor:
        """The actor's actions, with a noise whose size each cell draws, and a few ratios drawn afresh."""
        logits = self._actor.logits(states)
        actions = squash(logits + 1.5 * torch.rand(len(states), 1, 1) ** 2 * torch.randn_like(logits))
        fresh = torch.rand_like(actions) < 0.04 + 0.3 * max(1 - 5 * self._round / self._rounds, 0)
        return torch.where(fresh, (1.2 * torch.rand_like(actions)).clamp(max=1), actions)

    def _keep(self, rows: Tensor) -> None:
        """Add the periods in which the action made a difference, but only some of those with one active slice."""
        free = ((column(rows, "highest_min_ratio") > 0) | (column(rows, "lowest_max_ratio") < 1)).any(dim=(1, 2))
        free &= ((column(rows, "log_active_ues") > 0).sum(dim=(1, 2)) > 1) | (torch.rand(len(rows)) < _KEPT_EASY)
        free[0] = True  # No buffer may be empty.
        kept = self._buffers.get(rows.shape[1], rows[:0])
        self._buffers[rows.shape[1]] = torch.cat((kept[-self._config.buffer_size :], rows[free]))

    def _sample(self) -> Tensor:
        buffers = list(self._buffers.values())
        sizes = np.array([len(buffer) for buffer in buffers])
        buffer = buffers[self._rng.choice(len(buffers), p=sizes / sizes.sum())]
        return buffer.index_select(0, torch.randint(len(buffer), (self._config.batch_size,))).float()

    def _critic_loss(self, batch: Tensor) -> Tensor:
        states, actions, seen = torch.split(batch, [_STATE, _ACTION, 2], dim=2)
        return binary_cross_entropy_with_logits(self._critic(states, actions), seen)

    def _actor_loss(self, batch: Tensor) -> Tensor:
        states = batch[..., :_STATE]
        logits = self._actor.logits(states)
        actions = squash(logits + self._config.policy_noise * torch.randn_like(logits))
        costs = self._costs(states, actions)
        # A maximum that holds nobody back has no gradient, so the actor also moves towards a jump that costs less.
        with torch.no_grad():
            jumps = _jump(states, actions)
            gains = (costs - self._costs(states, jumps) - _LEAST_GAIN).clamp(min=0)
        distances = (logits.sigmoid() - jumps / OVERSHOOT)[..., 1].mul(jumps[..., 1] != actions[..., 1]).abs().sum(1)
        secants = gains * distances / distances.detach().clamp(min=0.2)
        # Without the last term, a ratio that the projection overrules would have no gradient to come back by.
        loss: Tensor = (costs + secants - secants.detach()).mean() + 5e-5 * logits.square().mean()
        return loss

    def _costs(self, states: Tensor, actions: Tensor) -> Tensor:
        """The critic's estimate of each cell's weighted misses, less the worth of the PRBs that it uses."""
        misses, used = self._critic(states, actions).sigmoid().split(1, dim=2)
        # The score is a mean over the slices that will be active, which are mostly those that are.
        weight = column(states, "relative_weight")
        total = (weight * (0.1 + 0.9 * (column(states, "log_active_ues") > 0))).sum(dim=1, keepdim=True)
        costs: Tensor = weight * misses / total.clamp(min=1e-3) - self._config.use_weight * used
        return costs.sum(dim=(1, 2))


def _optimisation(network: nn.Module, learning_rate: float) -> Optimisation:
    return Optimisation(adam(network.parameters(), learning_rate, 0.99), warmup=True, decay=0.7, max_grad_norm=1.0)


def _jump(states: Tensor, actions: Tensor) -> Tensor:
    """Actions in which the slices that queue have other maximums: none, what they want, or what room is left."""
    wanted, room = column(states, "wanted_share"), column(states, "room_share")
    luck = torch.rand_like(wanted)
    others = torch.where(luck < 0.25, 1.0, 1.05 * wanted.minimum(room * torch.where(luck < 0.5, 0.9, 4 * luck - 2)))
    chosen = (column(states, "log_backlogged_ues") > 0) & (torch.rand_like(wanted) < 0.7)
    return torch.cat((actions[..., :1], torch.where(chosen, others.clamp(max=1), actions[..., 1:])), dim=2)
