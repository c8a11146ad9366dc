"""How often and how soon the guard rolls back, through a running xApp, with `rapo-td3` live."""

import sys
from statistics import median

import numpy as np

from benchmarks.harness import pinned_xapp, print_table
from simulator.backhaul import WORLD
from simulator.nodes import Nodes
from tests.support.variants import blended
from xapp.client import Client
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul.scenario import Scenario
from xapp.wire import DEFAULT_PERCENT

RUNS = 20
PERIODS = 1000
DAY_PERIODS = 2000


def score(content: bytes) -> float:
    world, policy = WORLD(Scenario(), 200, np.random.default_rng(1)), Policy(content)
    world.reset()
    return float(np.mean([world.step(policy.decide(world.reports())).score for _ in range(world.episode_steps)]))


def share_that_loses(live: bytes, loss: float) -> float:
    low, high, target = 0.0, 1.0, (1 - loss) * score(live)
    for _ in range(10):
        middle = (low + high) / 2
        low, high = (middle, high) if score(blended(live, middle)) > target else (low, middle)
    return low


def last_change(client: Client) -> dict[str, str]:
    return next(policy["last_change"] for policy in client.policies() if policy["name"] == "rapo-td3")


def periods_until_rollback(client: Client, file: bytes, stage: str, nodes: int, periods: int, seed: int) -> int | None:
    scenario = Scenario(day_periods=DAY_PERIODS)
    loop = Nodes(WORLD(scenario, nodes, np.random.default_rng(seed)), client, "rapo-td3", f"run{seed}")
    for _ in range(200 if stage == "live" else 0):
        loop.period()
    version = client.push("rapo-td3", file, stage)["version"]
    for period in range(1, periods + 1):
        loop.period()
        if period % 10 == 0 and last_change(client)["action"] == "rollback":
            return period
    client.rollback("rapo-td3", version)
    return None


def main(runs: int = RUNS) -> None:
    live = shipped_files()["rapo-td3"].read_bytes()
    share = share_that_loses(live, 0.05)
    loss = 1 - score(blended(live, share)) / score(live)
    rows, seeds = [], iter(range(1000, 10**6))
    with pinned_xapp() as xapp:
        for stage in ("canary", "live"):
            for nodes in (20, 1):
                for label, mixed, periods in ((f"{loss:.1%} worse", share, PERIODS), ("as good", 0.0, DAY_PERIODS)):
                    ends = []
                    for _, seed in zip(range(runs), seeds, strict=False):
                        file = blended(live, mixed, seed)
                        ends.append(periods_until_rollback(xapp.client, file, stage, nodes, periods, seed))
                    acted = [end for end in ends if end]
                    timing = (median(acted), max(acted)) if acted else ("-", "-")
                    rows.append((stage, nodes, label, periods, f"{len(acted)} of {runs}", *timing))
    head = ("Pushed as", "Nodes", "Version", "Periods", "Rolled back", "Median period", "Latest")
    print_table(f"The guard, with canaries at the default {DEFAULT_PERCENT:g}%", head, rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
