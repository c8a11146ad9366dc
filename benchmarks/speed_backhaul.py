"""CPU time of the `backhaul` problem, without the transport: python -m benchmarks.speed_backhaul"""

import time
import timeit

import numpy as np

from simulator.backhaul import WORLD
from simulator.envs import NetworksEnv
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario


def least_s(work, repeats):
    return min(timeit.repeat(work, timer=time.process_time, number=repeats, repeat=7)) / repeats


def row_us(decide, haas, count):
    """From reports as parsed to decisions in an array."""
    world = WORLD(Scenario(haas=haas), count, np.random.default_rng(0))
    world.reset()
    reports = PROBLEM.unstack(world.reports())
    return least_s(lambda: decide(PROBLEM.stack(reports)), 200) / count * 1e6


def main():
    methods = {name: Policy(shipped_files()[name].read_bytes()).decide for name in ("backhaul", "rapo-td3")}
    methods["rule"] = PROBLEM.rule
    print(f"{'method':10}{'HAAs':>5}{'µs alone':>10}{'µs a row of 32':>16}")
    for name, haas in (("backhaul", 4), ("rapo-td3", 4), ("rule", 4), ("backhaul", 32), ("rule", 32)):
        print(f"{name:10}{haas:5}{row_us(methods[name], haas, 1):10.1f}{row_us(methods[name], haas, 32):16.1f}")

    envs = NetworksEnv("backhaul", 1024)
    envs.reset(seed=0)
    actions = envs.action_space.sample()
    print(f"1,024 environments: {1024 / least_s(lambda: envs.step(actions), 100):,.0f} steps a second")


if __name__ == "__main__":
    main()
