"""Power and reliability of the `aoi` policies through a running xApp: python -m benchmarks.scores_aoi"""

from dataclasses import replace
from functools import cache, partial

import numpy as np

from benchmarks.closed_loop import served
from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.aoi import WORLD
from simulator.aoi.channels import Channel, ChannelWorld
from xapp.problems.aoi.rule import keep_fresh, proportional_fair
from xapp.problems.aoi.scenario import Node, Scenario

SEED = 2718
"""No policy was trained or chosen on it."""


def cell(distances_m, prbs=6):
    """Return a scenario with a node at each distance."""
    nodes = (
        Node(reliability=(0.99, 0.95)[index % 2], distance_m=float(each)) for index, each in enumerate(distances_m)
    )
    return Scenario(prbs=prbs, nodes=tuple(nodes))


def spread(nodes, prbs):
    """Return a scenario whose nodes are evenly spaced from 200 to 1,900 m."""
    return cell(np.linspace(200, 1900, nodes), prbs)


PAIR = cell((800, 1400))
RUNS = [
    ("d3qn", "800 and 1,400 m", PAIR, 200),
    ("aoi", "800 and 1,400 m", PAIR, 200),
    ("aoi", "32 nodes on 100 PRBs", spread(32, 100), 10),
    ("aoi", "32 nodes on 6 PRBs", spread(32, 6), 15),
]
CHANNELS = [
    ("The paper's", PAIR, 200, Channel()),
    ("Held gains", PAIR, 200, Channel(correlation=1)),
    ("All PRBs fade together", PAIR, 100, Channel(flat=True)),
    ("8 dB under `mean_gain`", PAIR, 100, Channel(loss_db=8)),
]


class NoBudgetWorld(ChannelWorld):
    """A world whose reports leave out the error budget."""

    def reports(self):
        return replace(super().reports(), budget=None)


@cache
def played(method, scenario, cells, channel=None):
    """The power and each slice's reliability of a method that needs no xApp, in the same slots."""
    kind = partial(ChannelWorld, channel=channel) if channel else WORLD
    world = kind(scenario, cells, np.random.default_rng(SEED))
    world.reset()
    outcomes = [world.step(method(world.reports())) for _ in range(scaled(world.episode_steps, 2))]
    reliability = np.mean([list(outcome.satisfaction.values()) for outcome in outcomes], axis=(0, 2)).tolist()
    return np.mean([outcome.details["power_w"] for outcome in outcomes]), reliability


def channel_row(client, name, scenario, cells, channel):
    """Return the power and reliability of `aoi`, of `aoi` with no budget, and of the rule, on one channel."""
    figures = []
    for kind in (ChannelWorld, NoBudgetWorld):
        result = served(client, "aoi", partial(kind, channel=channel), scenario, cells, SEED)
        assert not result["fallback_share"], "the figures would not be the policy's"
        figures.append((result["details"]["power_w"], [*result["satisfaction"].values()]))
    figures.append(played(keep_fresh, scenario, cells, channel))
    return name, *(figure for pair in figures for figure in pair)


def row(client, policy, name, scenario, cells):
    """Return a policy's row of the table, beside the bound, the rule and proportional fair."""
    result = served(client, policy, WORLD, scenario, cells, SEED)
    assert not result["fallback_share"], "the figures would not be the policy's"
    nodes, prbs = scenario.size
    # With fewer PRBs than nodes, proportional fair never serves some of them.
    fair_w = played(proportional_fair, scenario, cells)[0] if nodes <= prbs else None
    powers = (
        result["details"]["power_w"],
        result["details"]["bound_w"],
        played(keep_fresh, scenario, cells)[0],
        fair_w,
    )
    return f"`{policy}`", name, *powers, [*result["satisfaction"].values()]


def main():
    with pinned_xapp() as xapp:
        rows = [row(xapp.client, *run) for run in RUNS[: scaled(None, 1)]]
        channel_rows = [channel_row(xapp.client, *run) for run in CHANNELS[: scaled(None, 1)]]
    spent, bound, rule, fair = ((f"{name}, W", ".3g") for name in ("Power", "Bound", "Rule", "Fair"))
    reliability = ("Reliability", ".4f")
    columns = ("Policy", "Case", spent, bound, rule, fair, reliability)
    record("scores_aoi", columns, rows)
    pairs = (((f"{name}, W", ".3g"), reliability) for name in ("`aoi`", "With no budget", "Rule"))
    record("scores_aoi_channels", ("Channel", *(column for pair in pairs for column in pair)), channel_rows)


if __name__ == "__main__":
    main()
