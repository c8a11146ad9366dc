"""The recipe `tuned`: fit each ask to the share worth asking for, and train the claims through the expected score."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor, nn

from simulator.backhaul.world import BackhaulWorld
from trainer.backhaul.domain_randomisation import MAX_HAAS, RANGES, random_scenario
from trainer.backhaul.fleet_actor import FleetActor, clear
from trainer.backhaul.sla_probability import SlaProbability
from trainer.optimisation import Optimisation, adam
from trainer.recipe import Artifact, GradientTraining, Row, widened
from trainer.settings import Count
from xapp.policy.writing import exact_ranges
from xapp.problems.arrays import Floats
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario

CODEC = PROBLEM.codecs["fleet"]
_NEVER_GRANTED = math.log(1.5)
_REFUSED_HANDICAP = 4.0


@dataclass(frozen=True)
class Tuned:
    """The hyperparameters of `tuned`."""

    width: Count = 48
    learning_rate: float = 5e-3
    round_steps: Count = 200
    batch_haas: Count = 384
    """HAAs in one update, in as many fleets as that makes."""
    pool_haas: Count = 3072
    """HAAs in each pool. A round draws new pools: one of the scenario, and `random_pools` of random ones."""
    random_pools: int = 4
    price: float = 0.5
    """What an HAA's even share of the band is taken to cost, in SLAs, when a slice works out its ask."""
    safety: float = 0.04
    """What a tiny ask adds to itself against the network's own error. Larger asks, which cost more, add less."""
    score_weight: float = 3.0
    prior_weight: float = 0.001
    """The pull towards margins in proportion to the asks, which settles the claims where the score does not."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> TunedTraining:
        return TunedTraining(self, scenario, seed, rounds)


@dataclass
class _Pool:
    """States of one fleet size."""

    states: Tensor
    probability: SlaProbability
    log_ask: Tensor


class TunedTraining(GradientTraining):
    """Supervised steps on pools of states, which each round draws anew. No decision changes a later state."""

    def __init__(self, config: Tuned, scenario: Scenario, seed: int, rounds: int) -> None:
        self._config, self._scenario, self._rng = config, scenario, np.random.default_rng(seed)
        self._actor, ranges = FleetActor(config.width), widened(RANGES, exact_ranges(PROBLEM, scenario))
        optimiser = adam(self._actor.parameters(), config.learning_rate, beta2=0.99)
        self._optimisation = Optimisation(optimiser, decay=1, power=1.5, max_grad_norm=1.0)
        checks = [replace(scenario, haas=haas, distance_m=None) for haas in (1, 7, MAX_HAAS)]
        super().__init__(Artifact(self._actor, ranges, checks), rounds, config.round_steps)

    def advance(self) -> Row:
        own = self._pool(self._own_states())
        log_sizes = self._rng.uniform(0, math.log(self.artifact.ranges["haas"][1] + 1), self._config.random_pools)
        self._pools = [own, *(self._pool(self._random_states(int(haas))) for haas in np.exp(log_sizes))]
        row = super().advance()
        score = 3 * own.probability.at(clear(self._actor.bids(own.states))).mean().item()
        return {"steps": row["steps"], "score": score} | row

    def step(self) -> Row:
        config, pool = self._config, self._pools[self.steps % len(self._pools)]
        rows = torch.randint(len(pool.states), (-(-config.batch_haas // pool.states.shape[1]),))
        bids, target = self._actor.bids(pool.states[rows]), pool.log_ask[rows]
        # Any ask above the band is as good as another.
        error = torch.where(target < _NEVER_GRANTED, bids.ask - target, (_NEVER_GRANTED - bids.ask).relu())
        fit = nn.functional.smooth_l1_loss(error, torch.zeros_like(error), beta=0.02)
        # The score has no gradient for the risk of being refused, so it must not move the asks.
        ask = bids.ask.detach().clamp(max=_NEVER_GRANTED)
        satisfied = SlaProbability(pool.probability.log_need[rows]).at(clear(bids._replace(ask=ask))).mean()
        prior = (bids.claim_if_granted - ask).square() + (bids.claim_if_refused + _REFUSED_HANDICAP - ask).square()
        loss = fit - config.score_weight * satisfied + config.prior_weight * prior.mean()
        return {"loss": self._optimisation.step(loss, self.progress)}

    def _pool(self, states: Floats) -> _Pool:
        probability, haas = SlaProbability.of(states), states.shape[1]
        log_ask = probability.log_ask(self._config.price * haas)
        return _Pool(
            torch.from_numpy(states), probability, log_ask + self._config.safety / (1 + 16 * haas * log_ask.exp())
        )

    def _own_states(self) -> Floats:
        """Return the states of a day of the scenario in a few periods, one of them in a surge."""
        periods = 12
        scenario = replace(self._scenario, day_periods=periods)
        world = self._world(scenario, self._config.pool_haas // periods)
        day = []
        for period in range(periods):
            if period == periods - 1:
                world.trigger("surge")
            world.step(world.current_allocation())
            day.append(CODEC.encode(world.reports()))
        states = np.concatenate(day)
        highest = zip(CODEC.state_layout(()), states.max(axis=(0, 1)).tolist(), strict=True)
        self.artifact.ranges = widened(self.artifact.ranges, {each.quantity: [value] for each, value in highest})
        return states

    def _random_states(self, haas: int) -> Floats:
        scenarios = 48
        worlds = [
            self._world(random_scenario(haas, self._rng), self._config.pool_haas // scenarios) for _ in range(scenarios)
        ]
        return np.concatenate([CODEC.encode(world.reports()) for world in worlds])

    def _world(self, scenario: Scenario, haas_in_all: int) -> BackhaulWorld:
        world = BackhaulWorld(scenario, -(-haas_in_all // scenario.fleet), self._rng)
        world.reset()
        return world
