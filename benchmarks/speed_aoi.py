"""CPU time of the `aoi` problem, without the transport: python -m benchmarks.speed_aoi [POLICY.onnx]"""

import sys
import time
from pathlib import Path

import gymnasium
import msgspec
import numpy as np

from simulator.aoi import WORLD
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.aoi import PROBLEM
from xapp.problems.aoi.messages import AoiReport
from xapp.problems.aoi.scenario import MAX_NODES, MAX_PRBS, Scenario


def met_in_service(decide, scenario, count):
    """Reports that a method meets in a closed loop."""
    world = WORLD(scenario, count, np.random.default_rng(0))
    world.reset()
    for _ in range(40):
        world.step(decide(world.reports()))
    return PROBLEM.unstack(world.reports())


def microseconds(decide, batches):
    """For each batch, the least of three times from reports to written decisions."""

    def once(batch):
        began = time.process_time()
        reports = PROBLEM.stack(batch)
        decisions = decide(reports)
        PROBLEM.feasible(decisions, reports)
        PROBLEM.write_decisions(decisions, reports)
        return time.process_time() - began

    return np.min([[once(batch) for batch in batches] for _ in range(3)], axis=0) * 1e6


def hardest(nodes, prbs):
    """Every node is due, all rank the PRBs alike, and together they pass the cap, so the sharing is redone."""
    gain = np.linspace(1.01, 1, prbs).tolist()
    scenario = Scenario(max_power_dbm=-50)
    return [
        AoiReport([0] * nodes, [99] * nodes, [rate_bps] * nodes, [gain] * nodes, scenario=scenario)
        for rate_bps in (1e6, 1e7, 1e8, 4e8, 1e9)
    ]


def main():
    files = {name: path for name, path in shipped_files().items() if name in ("aoi", "d3qn")}
    files = {sys.argv[1]: Path(sys.argv[1])} if sys.argv[1:] else files
    policies = {name: Policy(path.read_bytes()) for name, path in files.items()}
    print(f"{'method':8}{'size':>10}{'median µs':>11}{'p99 µs':>9}{'µs a row of 256':>17}")
    for nodes, prbs in ((2, 6), (16, 32), (32, 100)):
        scenario = msgspec.structs.replace(Scenario(), prbs=prbs, nodes=Scenario().nodes_for(nodes))
        usable = {name: each.decide for name, each in policies.items() if not each.size_objection((nodes, prbs))}
        for name, decide in (usable | {"rule": PROBLEM.rule}).items():
            reports = met_in_service(decide, scenario, 256)
            median, p99 = np.percentile(microseconds(decide, [[report] for report in reports]), [50, 99])
            row = microseconds(decide, [reports])[0] / len(reports)
            print(f"{name:8}{f'{nodes} x {prbs}':>10}{median:11.0f}{p99:9.0f}{row:17.1f}")
    worst = microseconds(PROBLEM.rule, [[report] for report in hardest(MAX_NODES, MAX_PRBS)]).max()
    print(f"The hardest report of the largest size: {worst:.0f} µs")

    envs = gymnasium.make_vec("xapp/Aoi-v0", 256)
    envs.reset(seed=0)
    began = time.process_time()
    for _ in range(300):
        envs.step(envs.action_space.sample())
    print(f"256 environments: {300 * 256 / (time.process_time() - began):,.0f} steps a second")


if __name__ == "__main__":
    main()
