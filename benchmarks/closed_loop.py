"""One episode of emulated nodes against a running xApp, as `xapp-sim run` plays it."""

import numpy as np

from benchmarks.scale import scaled
from simulator.nodes import Nodes
from simulator.run_stats import RunStats


def served(client, policy, kind, scenario, num_envs, seed):
    """Return the summary of one episode that the xApp decides."""
    world = kind(scenario, num_envs, np.random.default_rng(seed))
    nodes, stats = Nodes(world, client, policy, "scores"), RunStats()
    for _ in range(scaled(world.episode_steps, 2)):
        stats.add(nodes.period())
    summary = stats.summary()
    assert not summary["missed"], "the figures would not be the policy's"
    return summary
