"""The CPU time of the environment `xapp/Ran-v0`, and of one decision: python -m benchmarks.ran_speed"""

import time

import gymnasium
import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks.ran_loop import POLICY, THREE_SLICES
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.ran.world import RanWorld
from xapp.parsing import Reader
from xapp.policy.safe import SafePolicy
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.messages import RanReport
from xapp.problems.ran.scenario import Scenario

CELLS, REPEATS = scaled((256, 30), (2, 1))


def with_ues(each):
    return Scenario(slices=tuple(replace(slice_, ues=each) for slice_ in THREE_SLICES.slices))


def cpu_s(call):
    """The median CPU time of a call."""
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return float(np.median(times))


def cell_seconds_per_s():
    envs = gymnasium.make_vec("xapp/Ran-v0", CELLS, scenario=with_ues(4))
    actions = POLICY.act(envs.reset(seed=0)[0])
    return CELLS / cpu_s(lambda: envs.step(actions))


def unread_cell_seconds_per_s():
    """The same cells under decisions that are held, with no report written or read."""
    world = RanWorld(with_ues(4), CELLS, np.random.default_rng(0))
    world.reset()
    decisions = POLICY.decide(world.reports())
    return CELLS / cpu_s(lambda: world.step(decisions))


def decision_us(ues):
    """From a report's JSON to its decision's, one report at a time, over the reports of different cells."""
    world = RanWorld(with_ues(ues // 3), scaled(20, 1), np.random.default_rng(0))
    world.reset()
    bodies = [msgspec.json.encode(report) for report in world.wire_reports()]
    read, policy = Reader(RanReport), SafePolicy(POLICY, RanReport.scenario, (3,))

    def decide():
        for body in bodies:
            cells = PROBLEM.stack([read(body)])
            msgspec.json.encode(PROBLEM.write_decisions(policy.decide(cells)[0], cells)[0])

    return 1e6 * cpu_s(decide) / len(bodies)


def main():
    rows = [(f"Cell-seconds that {CELLS} environments of 12 UEs make in a CPU second", cell_seconds_per_s())]
    rows.append(("The same, with no report written or read", unread_cell_seconds_per_s()))
    rows += [(f"One decision for {ues:,} UEs, from JSON to JSON, µs", decision_us(ues)) for ues in (3, 12, 1023)]
    record("ran_speed", ("What", "On one core"), rows)


if __name__ == "__main__":
    main()
