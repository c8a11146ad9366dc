"""The data that `tuned` clones: the optimal bids of single nodes, drawn from wide ranges."""

import math
from typing import NamedTuple

import numpy as np

from simulator.aoi.single_node_mdp import MAX_PRICE, CostDistribution, solve
from trainer.recipe import widened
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
"""The expert uses this share of the stale slots allowed, which leaves the rest for the network's error."""
_SCENARIO_SHARE = 0.2
_NO_BUDGET_SHARE = 0.12
_STATES_PER_CASE = 128


class ExpertBatch(NamedTuple):
    """States and the expert's actions in them."""

    rows: Floats
    """(examples, 9): each is a node's row of the bid codecs' state."""
    log_bid: Floats
    """(examples,): the log of the bid as a share of the cap, which it may pass."""


class Expert:
    """Solves random single-node MDPs, on `num_links` random pairs of a PRB count and a rate.

    Each quantity is drawn from its range, and now and then from the scenario, which the ranges stretch to hold.
    """

    def __init__(self, scenario: Scenario, num_links: int, rng: np.random.Generator) -> None:
        count, prbs = scenario.size
        nodes = scenario.nodes_for(count)
        self._rng = rng
        self._scenario_values: dict[str, list[float]] = {
            "nodes": [count],
            "prbs": [prbs],
            "rate_per_prb_hz": [node.rate_bps / scenario.prb_hz for node in nodes],
            **{key: [getattr(node, key) for node in nodes] for key in ("max_age", "reliability", "arrival")},
        }
        self.ranges = widened(RANGES, self._scenario_values)
        self.prbs = self._draw("prbs", num_links, 0.5).round()
        self.rates = self._draw("rate_per_prb_hz", num_links, 1e-6)
        pairs = zip(self.prbs.astype(int).tolist(), self.rates * math.log(2), strict=True)
        self.costs = [CostDistribution(prbs, nats, 4096, rng) for prbs, nats in pairs]

    def sample(self) -> ExpertBatch:
        """Return examples from new cases of one age limit. They are fewer at long limits, where work is cubic."""
        rng = self._rng
        max_age = round(self._draw("max_age", 1, 0.5).item())
        cases = min(24, max(1, round(300 / max_age)))
        links = rng.integers(len(self.costs), size=cases)
        costs = [self.costs[link] for link in links]
        arrival = self._draw("arrival", cases, 0.3)
        # Stale shares are spread in the log, and thinly where they are too small to matter.
        wanted = (1 - self.ranges["reliability"][0]) * MAX_PACE * rng.random(cases) ** 2.5
        wanted *= rng.random(cases) >= _NO_BUDGET_SHARE
        own = 1 - rng.choice(self._scenario_values["reliability"], cases)
        allowed = np.where(rng.random(cases) < _SCENARIO_SHARE, own * rng.uniform(0.5, MAX_PACE, cases), wanted)
        median, log_std = np.array([(each.median, each.log_std) for each in costs]).T
        cap = median * np.exp(np.minimum(log_std * (rng.exponential(9.0, cases) - 2.5), 20))

        solutions = solve(max_age, costs, arrival, np.minimum(allowed * STALE_MARGIN, 0.9), cap, bisections=6)
        # A solution is exact for the reliability that it reaches, so a rough search will do.
        reached = solutions.price < 0.999 * MAX_PRICE * median
        allowed = np.minimum(np.where(reached, solutions.stale / STALE_MARGIN, allowed), 1)

        case = np.arange(cases).repeat(_STATES_PER_CASE)
        source_age, node_age = self._ages(max_age, arrival[case])
        bids = solutions.bids[case, node_age - 1, np.minimum(source_age, solutions.bids.shape[2] - 1)]
        fixed = [self.rates[links], cap, np.full(cases, max_age), 1 - allowed, arrival, self.prbs[links], allowed]
        rows = np.column_stack([source_age, node_age, *(column[case] for column in fixed)])
        return ExpertBatch(rows, np.log(np.maximum(bids, 1e-6 * median[case]) / cap[case]))

    def _ages(self, max_age: int, arrival: Floats) -> tuple[np.ndarray, np.ndarray]:
        """Draw source and node ages: mostly the source ages that occur, and node ages near the limit."""
        rng, count = self._rng, len(arrival)
        node_age = max_age + 1 - np.floor((max_age + 1) ** rng.random(count)).astype(int)
        likely = rng.geometric(np.maximum(arrival * rng.uniform(0.4, 1, count), 1e-6)) - 1
        # The codec cuts both ages off at the limit, so only there can equal ages hide something newer.
        oldest = node_age - (node_age < max_age)
        return np.where((likely <= oldest) & (rng.random(count) < 0.93), likely, rng.integers(oldest + 1)), node_age

    def _draw(self, key: str, count: int, shift: float) -> Floats:
        """Draw values that are log-uniform once `shift` is added, with a little extra weight on the range's ends."""
        low, high = self.ranges[key]
        values = (low + shift) * ((high + shift) / (low + shift)) ** self._rng.uniform(-0.03, 1.03, count) - shift
        own = self._rng.choice(self._scenario_values[key], count)
        return np.where(self._rng.random(count) < _SCENARIO_SHARE, own, values.clip(low, high))
