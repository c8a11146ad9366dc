"""The lower bound on power, and the price of a stale slot that goes with it."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from simulator.aoi.single_node_mdp import CostDistribution, solve
from xapp.errors import BadInput
from xapp.problems.aoi.scenario import Scenario, params_of
from xapp.problems.arrays import Floats

MAX_SIMULATED_AGE = 1000


class LowerBound(NamedTuple):
    """Each node's lower bounds and price. Each is (nodes,), in units of the node's noise over its mean gain."""

    power: Floats
    """No method that meets the reliability spends less: it gives the node every PRB, and no cap."""
    price: Floats
    """The power that one more stale slot would save there."""
    priced: Floats
    """No method at all has a lower mean of power plus the price of its stale slots."""


def lower_bound(scenario: Scenario) -> LowerBound:
    """Solve each node's MDP with the band to itself and no power cap."""
    count, prbs = scenario.size
    nodes, nats_per_bps = scenario.nodes_for(count), params_of(scenario, count).nats_per_bps
    if (longest := max(node.max_age for node in nodes)) > MAX_SIMULATED_AGE:
        raise BadInput(f"scenario.nodes: max_age is {longest}, but the simulator takes at most {MAX_SIMULATED_AGE}")
    rows = [
        _single_node_bound(prbs, node.rate_bps * nats_per_bps, node.max_age, node.arrival, node.reliability)
        for node in nodes
    ]
    return LowerBound(*np.array(rows).T)


@lru_cache(maxsize=256)
def _single_node_bound(
    prbs: int, nats: float, max_age: int, arrival: float, reliability: float
) -> tuple[float, float, float]:
    allowed = np.array([1 - reliability])
    solution = solve(max_age, [_costs(prbs, nats)], np.array([arrival]), allowed, np.array([np.inf]), bisections=14)
    priced = solution.power + solution.price * solution.stale
    # Where the reliability is out of reach, the bound is for the most that can be had.
    power = priced - solution.price * np.maximum(allowed, solution.stale)
    return max(power.item(), 0.0), solution.price.item(), priced.item()


@lru_cache(maxsize=16)
def _costs(prbs: int, nats: float) -> CostDistribution:
    return CostDistribution(prbs, nats, max(400_000 // prbs, 10_000), np.random.default_rng(0))
