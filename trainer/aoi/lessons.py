"""What `tuned` learns from: the exact bids of single nodes, drawn from wide ranges."""

import math
from typing import NamedTuple

import numpy as np

from simulator.aoi.alone import MAX_PRICE, Costs, solve
from xapp.problems.aoi.bid_codec import MAX_PACE
from xapp.problems.aoi.scenario import Scenario
from xapp.problems.arrays import Floats

RANGES = {
    "nodes": (1, 32),
    "prbs": (1, 100),
    "rate_per_prb_hz": (0.01, 32),
    "max_age": (2, 100),
    "reliability": (0.7, 1),
    "arrival": (0.05, 1),
}
STALE_MARGIN = 0.92
"""Plans use this share of the stale slots allowed, which leaves the rest for the network's error."""
_OWN_SHARE = 0.2
_NO_BUDGET_SHARE = 0.12
_STATES_PER_CASE = 128


class Lesson(NamedTuple):
    rows: Floats
    """As in a state of the codec `bids`."""
    log_bid: Floats
    """As a share of the cap, though it may pass it."""


class Teacher:
    """Draws each quantity from its range, and now and then from the scenario, which the ranges stretch to hold."""

    def __init__(self, scenario: Scenario, markets: int, rng: np.random.Generator) -> None:
        count, prbs = scenario.size
        nodes = scenario.nodes_for(count)
        self._rng = rng
        self._own: dict[str, list[float]] = {
            "nodes": [count],
            "prbs": [prbs],
            "rate_per_prb_hz": [node.rate_bps / scenario.prb_hz for node in nodes],
            **{key: [getattr(node, key) for node in nodes] for key in ("max_age", "reliability", "arrival")},
        }
        self.ranges = {
            key: (min(low, *self._own[key]), max(high, *self._own[key])) for key, (low, high) in RANGES.items()
        }
        self.prbs = self._draw("prbs", markets, 0.5).round()
        self.rates = self._draw("rate_per_prb_hz", markets, 1e-6)
        pairs = zip(self.prbs.astype(int).tolist(), self.rates * math.log(2), strict=True)
        self.costs = [Costs(prbs, nats, 4096, rng) for prbs, nats in pairs]

    def lesson(self) -> Lesson:
        """Some cases of one age limit, fewer as it grows, since their work grows with its cube."""
        rng = self._rng
        max_age = round(self._draw("max_age", 1, 0.5).item())
        cases = min(24, max(1, round(300 / max_age)))
        markets = rng.integers(len(self.costs), size=cases)
        costs = [self.costs[market] for market in markets]
        arrival = self._draw("arrival", cases, 0.3)
        # Stale shares are spread in the log, and thinly where they are too small to matter.
        wanted = (1 - self.ranges["reliability"][0]) * MAX_PACE * rng.random(cases) ** 2.5
        wanted *= rng.random(cases) >= _NO_BUDGET_SHARE
        own = 1 - rng.choice(self._own["reliability"], cases)
        allowed = np.where(rng.random(cases) < _OWN_SHARE, own * rng.uniform(0.5, MAX_PACE, cases), wanted)
        median, spread = np.array([(each.median, each.spread) for each in costs]).T
        cap = median * np.exp(np.minimum(spread * (rng.exponential(9.0, cases) - 2.5), 20))

        plans = solve(max_age, costs, arrival, np.minimum(allowed * STALE_MARGIN, 0.9), cap, bisections=6)
        # A plan is exact for the reliability that it reaches, so a rough search will do.
        reached = plans.price < 0.999 * MAX_PRICE * median
        allowed = np.minimum(np.where(reached, plans.stale / STALE_MARGIN, allowed), 1)

        case = np.arange(cases).repeat(_STATES_PER_CASE)
        source_age, node_age = self._ages(max_age, arrival[case])
        bids = plans.bids[case, node_age - 1, np.minimum(source_age, plans.bids.shape[2] - 1)]
        fixed = [self.rates[markets], cap, np.full(cases, max_age), 1 - allowed, arrival, self.prbs[markets], allowed]
        rows = np.column_stack([source_age, node_age, *(column[case] for column in fixed)])
        return Lesson(rows, np.log(np.maximum(bids, 1e-6 * median[case]) / cap[case]))

    def _ages(self, max_age: int, arrival: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Mostly the source ages that occur, and the node ages near the limit, where the choice matters."""
        rng, count = self._rng, len(arrival)
        node_age = max_age + 1 - np.floor((max_age + 1) ** rng.random(count)).astype(int)
        likely = rng.geometric(np.maximum(arrival * rng.uniform(0.4, 1, count), 1e-6)) - 1
        # The codec cuts both ages off at the limit, so only there can equal ages hide something newer.
        oldest = node_age - (node_age < max_age)
        return np.where((likely <= oldest) & (rng.random(count) < 0.93), likely, rng.integers(oldest + 1)), node_age

    def _draw(self, key: str, count: int, shift: float) -> Floats:
        """Even in the log of the value plus `shift`. It runs a little past each end, so the ends get their share."""
        low, high = self.ranges[key]
        values = (low + shift) * ((high + shift) / (low + shift)) ** self._rng.uniform(-0.03, 1.03, count) - shift
        own = self._rng.choice(self._own[key], count)
        return np.where(self._rng.random(count) < _OWN_SHARE, own, values.clip(low, high))
