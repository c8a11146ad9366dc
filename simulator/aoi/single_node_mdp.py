"""The constrained Markov decision process (MDP) of one node with the band to itself, solved exactly.

The state is (source age, node age), and a stale slot has a price, the Lagrange multiplier of the reliability.
The optimal policy sends when the update costs less than a threshold, its bid, which is what the update saves later.
Policy iteration finds the bids, and bisection the price at which the reliability holds. Powers are in units of the
node's noise over its mean gain, so one solution serves every distance.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xapp.problems.aoi.radio import floor_w, water_fill_w
from xapp.problems.arrays import Floats

MAX_PRICE = 1000.0
"""In median costs of an update. It is the price wherever updates arrive too seldom for the reliability."""
_MAX_SOURCE_AGES = 128
_MAX_IMPROVEMENTS = 12
_MIN_SEND_PROBABILITY = 1e-9  # Of sending, so that no state is a dead end.


class CostDistribution:
    """The distribution of the power that an update takes under Rayleigh fading, from `draws` samples."""

    def __init__(self, prbs: int, nats: float, draws: int, rng: np.random.Generator) -> None:
        powers = water_fill_w(floor_w(rng.standard_exponential((draws, prbs)), 1.0), np.array(nats))
        ordered = np.sort(powers.sum(axis=1)) + 1e-30
        self.median = float(ordered[draws // 2])
        self.log_std = float(np.log(ordered).std())
        # Every draw in the tails, where reliability is decided, and fewer between them.
        ranks = np.unique((draws / (1 + np.exp(-np.linspace(-12, 12, 400)))).astype(int))
        self._bids = ordered[ranks]
        self._chance = (ranks + 1) / draws
        self._spent = ordered.cumsum()[ranks] / draws

    def under(self, bids: Floats) -> tuple[Floats, Floats]:
        """Return the chance that an update costs no more than each bid, and the mean power of sending just then."""
        return np.interp(bids, self._bids, self._chance, left=0), np.interp(bids, self._bids, self._spent, left=0)


class Solutions(NamedTuple):
    """The optimal bids of several MDPs, with the price, mean power and stale share of each. Axis 0 is the case."""

    bids: Floats  # (cases, node age - 1, source age). The last of each age stands for all above it.
    price: Floats
    power: Floats
    stale: Floats


def solve(
    max_age: int,
    costs: Sequence[CostDistribution],
    arrival: Floats,
    allowed_stale: Floats,
    cap: Floats,
    bisections: int,
) -> Solutions:
    """Solve several cases that share an age limit. Each bisection brings the stale share nearer the allowed one."""
    chain = _Chain(max_age, arrival)
    median = np.array([each.median for each in costs])
    low, high = np.log(median / (100 * max_age)), np.log(median * MAX_PRICE)
    solutions = Solutions(np.broadcast_to(median[:, None, None], chain.shape), median, median, median)
    for _ in range(bisections):
        middle = (low + high) / 2
        solutions = _policy_iteration(chain, costs, cap, np.exp(middle), solutions.bids)
        too_stale = solutions.stale > allowed_stale
        low, high = np.where(too_stale, middle, low), np.where(too_stale, high, middle)
    return _policy_iteration(chain, costs, cap, np.exp(high), solutions.bids)


def _policy_iteration(
    chain: _Chain, costs: Sequence[CostDistribution], cap: Floats, price: Floats, bids: Floats
) -> Solutions:
    """Improve `bids` until they are optimal at `price`."""
    before = np.full(len(costs), np.inf)
    for _ in range(_MAX_IMPROVEMENTS):
        offered = np.minimum(bids, cap[:, None, None]) * chain.newer
        chance, spent = np.stack([each.under(row) for each, row in zip(costs, offered, strict=True)], axis=1)
        means, savings = chain.evaluate(np.maximum(chance, _MIN_SEND_PROBABILITY), spent)
        bids = savings[..., 0] + price[:, None, None] * savings[..., 1]
        total = means[:, 0] + price * means[:, 1]
        if (abs(before - total) < 1e-3 * total).all():
            break
        before = total
    return Solutions(bids, price, means[:, 0], means[:, 1])


class _Chain:
    """The ages as a Markov chain. A node's age only grows between deliveries, so one sweep down the node ages gives
    every value in terms of those just after a delivery, which leaves a small linear system."""

    def __init__(self, max_age: int, arrival: Floats) -> None:
        # Source ages that hardly occur are taken as younger, which can only lower the power.
        rare = math.log(1e-6) / math.log1p(-float(np.clip(arrival.min(), 1e-6, 0.999)))
        sources = min(max_age, math.ceil(rare), _MAX_SOURCE_AGES)
        self.shape = (len(arrival), max_age, sources)
        node_age, source_age = np.arange(1, max_age + 1)[:, None], np.arange(sources)
        self.newer = source_age < node_age
        self._stale_waiting = (node_age + 1 >= max_age) * 1.0
        self._stale_sent = (source_age + 1 >= max_age) * 1.0
        self._arrival = arrival[:, None, None]
        self._older = np.minimum(source_age + 1, sources - 1)

    def evaluate(self, chance: Floats, spent: Floats) -> tuple[Floats, Floats]:
        """Mean power and stale share of a policy, and what sending saves of each in every state, on the last axis."""
        cases, ages, sources = self.shape
        stale = chance * self._stale_sent + (1 - chance) * self._stale_waiting
        slot = np.stack([spent, stale], axis=-1)

        # Columns: the value after a delivery at each source age, the mean per slot, power, stale slots.
        unknowns = np.eye(sources, sources + 3)
        padded = np.concatenate([np.full((*self.shape, 1), -1.0), slot], axis=-1)
        system = np.empty((cases, sources, sources + 3))
        for age, ahead in self._sweep(chance, padded, unknowns):
            if age < sources:
                system[:, age] = ahead[:, age] - unknowns[age]
        # Values are relative, so the first is 0.
        solved = np.linalg.solve(system[:, :, 1:-2], -system[:, :, -2:])
        means, delivered = solved[:, -1], np.concatenate([np.zeros((cases, 1, 2)), solved[:, :-1]], axis=1)

        values = np.stack([ahead for _, ahead in self._sweep(chance, slot - means[:, None, None], delivered)], axis=1)
        savings = values[:, np.maximum(ages - 2 - np.arange(ages), 0)] - delivered[:, None]
        savings[..., 1] += self._stale_waiting - self._stale_sent
        return means, savings

    def _sweep(self, chance: Floats, slot: Floats, delivered: Floats) -> Iterator[tuple[int, Floats]]:
        """From the oldest node age down: its index, and the mean value of reaching it from each source age."""
        ages, sources = self.shape[1:]
        ahead: Floats | None = None
        for age in reversed(range(ages)):
            sends = chance[:, age, :, None]
            value: Floats = sends * delivered
            value[:, :, -slot.shape[-1] :] += slot[:, age]
            if ahead is None:
                value = np.linalg.solve(
                    np.eye(sources) - (1 - sends) * self._after_a_slot(np.eye(sources)[None]), value
                )
            else:
                value += (1 - sends) * ahead
            ahead = self._after_a_slot(value)
            yield age, ahead

    def _after_a_slot(self, value: Floats) -> Floats:
        """The mean of a value by source age (the second axis), one slot on from each."""
        mean: Floats = value.take(self._older, 1) * (1 - self._arrival)
        mean += value[:, :1] * self._arrival
        return mean
