"""Power and reliability of the `aoi` policies through a running xApp: python -m benchmarks.scores_aoi"""

from functools import cache

import numpy as np

from benchmarks.closed_loop import served
from benchmarks.harness import pinned_xapp, print_table
from simulator.aoi import WORLD
from xapp.problems.aoi.rule import keep_fresh, proportional_fair
from xapp.problems.aoi.scenario import Node, Scenario

SEED = 2718
"""No policy was trained or chosen on it."""


def cell(distances_m, prbs=6, **keys):
    nodes = (
        Node(**{"reliability": (0.99, 0.95)[place % 2], "distance_m": float(each)} | keys)
        for place, each in enumerate(distances_m)
    )
    return Scenario(prbs=prbs, nodes=tuple(nodes))


def spread(nodes, prbs):
    return cell(np.linspace(200, 1900, nodes), prbs)


PAIRS = [(f"{near:,} and {far:,} m", cell((near, far))) for near, far in ((400, 1000), (800, 1400), (1400, 2000))]
CHANGES = [
    {"max_age": 4, "arrival": 0.9},
    {"max_age": 40},
    {"reliability": 0.8},
    {"reliability": 0.999},
    {"arrival": 0.2, "max_age": 30},
    {"rate_bps": 200_000},
    {"rate_bps": 6_000_000},
    {"speed_mps": 30},
]
RUNS = [
    *((policy, name, scenario, 200) for policy in ("d3qn", "aoi") for name, scenario in PAIRS),
    *(
        ("aoi", f"{nodes} nodes on {prbs} PRB{'s' * (prbs > 1)}", spread(nodes, prbs), cells)
        for nodes, prbs, cells in ((16, 32, 100), (32, 100, 10), (8, 6, 50), (16, 6, 25), (32, 6, 15), (4, 1, 100))
    ),
    *(("aoi", ", ".join(f"`{k}` {v:,}" for k, v in keys.items()), cell((800, 1400), **keys), 100) for keys in CHANGES),
]


@cache
def power_w(method, scenario, cells):
    """Of a method that needs no xApp, in the same slots."""
    world = WORLD(scenario, cells, np.random.default_rng(SEED))
    world.reset()
    return np.mean([world.step(method(world.reports())).details["power_w"] for _ in range(world.episode_steps)])


def row(client, policy, name, scenario, cells):
    result = served(client, policy, WORLD, scenario, cells, SEED)
    spent_w, bound_w = result["details"]["power_w"], result["details"]["bound_w"]
    nodes, prbs = scenario.size
    # With fewer PRBs than nodes, proportional fair never serves some of them.
    fair = f"{power_w(proportional_fair, scenario, cells):.3g}" if nodes <= prbs else ""
    reliability = ", ".join(f"{value:.4f}" for value in result["satisfaction"].values())
    powers = (f"{spent_w:.3g}", f"{bound_w:.3g}", f"{spent_w / bound_w:.2f}")
    rule = f"{power_w(keep_fresh, scenario, cells):.3g}"
    return f"`{policy}`", name, *powers, rule, fair, reliability, f"{result['fallback_share']:.2%}"


def main():
    with pinned_xapp() as xapp:
        rows = [row(xapp.client, *run) for run in RUNS]
    head = ("Policy", "Case", "Power, W", "Bound, W", "× bound", "Rule, W", "Fair, W", "Reliability", "Fallbacks")
    print_table("Power and reliability", head, rows)


if __name__ == "__main__":
    main()
