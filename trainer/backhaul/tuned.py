"""The recipe `tuned`: fit each ask to the share worth asking for, and train the claims through the expected score."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn

from simulator.backhaul.world import BackhaulWorld
from trainer.backhaul.fleet_actor import FleetActor, clear
from trainer.backhaul.odds import Odds
from trainer.backhaul.variety import MOST_HAAS, RANGES, random_scenario
from trainer.recipe import Training
from xapp.policy.writing import exact_ranges
from xapp.problems.arrays import Floats
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario

CODEC = PROBLEM.codecs["fleet"]
_NEVER_GRANTED = math.log(1.5)
_REFUSED_HANDICAP = 4.0


@dataclass(frozen=True)
class Tuned:
    width: int = 48
    learning_rate: float = 5e-3
    round_steps: int = 200
    batch_haas: int = 384
    """HAAs in one update, in as many fleets as that makes."""
    pool_haas: int = 3072
    """HAAs in each pool. A round draws new pools: one of the scenario, and `random_pools` of random ones."""
    random_pools: int = 4
    price: float = 0.5
    """What an HAA's even share of the band is taken to cost, in SLAs, when a slice works out its ask."""
    safety: float = 0.04
    """What a tiny ask adds to itself against the network's own error. Larger asks, which cost more, add less."""
    score_weight: float = 3.0
    prior_weight: float = 0.001
    """The pull towards margins in proportion to the asks, which settles the claims where the score does not."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "TunedTraining":
        return TunedTraining(self, scenario, seed, rounds)


@dataclass
class _Pool:
    """States of one fleet size."""

    states: Tensor
    odds: Odds
    log_ask: Tensor


class TunedTraining(Training):
    def __init__(self, tuned: Tuned, scenario: Scenario, seed: int, rounds: int) -> None:
        self._tuned = tuned
        self._scenario = scenario
        self._rng = np.random.default_rng(seed)
        self._actor = FleetActor(tuned.width)
        self._optimiser = torch.optim.Adam(self._actor.parameters(), betas=(0.9, 0.99), fused=True)
        self._steps = 0
        self._total_steps = rounds * tuned.round_steps
        self._ranges = dict(RANGES)
        for name, (value, _) in exact_ranges(PROBLEM, scenario).items():
            self._widen(name, value)

    def advance(self) -> dict[str, float]:
        tuned = self._tuned
        own = self._pool(self._own_states())
        sizes = np.exp(self._rng.uniform(0, math.log(self._ranges["haas"][1] + 1), tuned.random_pools)).astype(int)
        pools = [own, *(self._pool(self._random_states(haas)) for haas in sizes.tolist())]
        loss = np.mean([self._update(pools[step % len(pools)]) for step in range(tuned.round_steps)])
        with torch.no_grad():
            score = 3 * own.odds.chance(clear(self._actor.bids(own.states))).mean().item()
        return {"steps": self._steps, "score": score, "loss": float(loss)}

    def actor(self) -> nn.Module:
        return self._actor

    def ranges(self) -> dict[str, tuple[float, float]]:
        return self._ranges

    def settings(self) -> dict[str, Any]:
        return asdict(self._tuned)

    def check_scenarios(self) -> Sequence[Scenario]:
        return [replace(self._scenario, haas=haas, distance_m=None) for haas in (1, 7, MOST_HAAS)]

    def _update(self, pool: _Pool) -> float:
        tuned = self._tuned
        rows = torch.randint(len(pool.states), (-(-tuned.batch_haas // pool.states.shape[1]),))
        bids, target = self._actor.bids(pool.states[rows]), pool.log_ask[rows]
        # Any ask above the band is as good as another.
        error = torch.where(target < _NEVER_GRANTED, bids.ask - target, (_NEVER_GRANTED - bids.ask).relu())
        fit = nn.functional.smooth_l1_loss(error, torch.zeros_like(error), beta=0.02)
        # The score has no gradient for the risk of being refused, so it must not move the asks.
        ask = bids.ask.detach().clamp(max=_NEVER_GRANTED)
        chance = Odds(pool.odds.log_need[rows]).chance(clear(bids._replace(ask=ask))).mean()
        prior = (bids.claim_if_granted - ask).square() + (bids.claim_if_refused + _REFUSED_HANDICAP - ask).square()
        loss = fit - tuned.score_weight * chance + tuned.prior_weight * prior.mean()

        self._optimiser.param_groups[0]["lr"] = tuned.learning_rate * (1 - self._steps / self._total_steps) ** 1.5
        self._optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(self._actor.parameters(), 1.0)
        self._optimiser.step()
        self._steps += 1
        return loss.item()

    def _pool(self, states: Floats) -> _Pool:
        odds, haas = Odds.of(states), states.shape[1]
        log_ask = odds.log_ask(self._tuned.price * haas)
        return _Pool(torch.from_numpy(states), odds, log_ask + self._tuned.safety / (1 + 16 * haas * log_ask.exp()))

    def _own_states(self) -> Floats:
        """A day of the scenario in a few periods, one of them in a surge."""
        periods = 12
        scenario = replace(self._scenario, day_periods=periods)
        world = self._world(scenario, self._tuned.pool_haas // periods)
        day = []
        for period in range(periods):
            if period == periods - 1:
                world.trigger("surge")
            world.step(world.standing())
            day.append(CODEC.encode(world.reports()))
        states = np.concatenate(day)
        for number, highest in zip(CODEC.state_layout(()), states.max(axis=(0, 1)).tolist(), strict=True):
            if number.quantity in self._ranges:
                self._widen(number.quantity, highest)
        return states

    def _random_states(self, haas: int) -> Floats:
        scenarios = 48
        worlds = [
            self._world(random_scenario(haas, self._rng), self._tuned.pool_haas // scenarios) for _ in range(scenarios)
        ]
        return np.concatenate([CODEC.encode(world.reports()) for world in worlds])

    def _world(self, scenario: Scenario, haas_in_all: int) -> BackhaulWorld:
        world = BackhaulWorld(scenario, -(-haas_in_all // scenario.fleet), self._rng)
        world.reset()
        return world

    def _widen(self, name: str, value: float) -> None:
        low, high = self._ranges[name]
        self._ranges[name] = (min(low, value), max(high, value))
