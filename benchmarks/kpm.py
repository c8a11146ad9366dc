"""The latency of /kpm from 2 UEs to 640, on one connection."""

import json

import msgspec
import numpy as np

from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.support.processes import Xapp
from benchmarks.tables import record
from benchmarks.wrk import median, run_wrk
from simulator.ran.world import RanWorld
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario


def indication(xapp: Xapp, slices: int, ues_each: int, by_ue: bool = False) -> bytes:
    """Return a /kpm body from a busy cell of 273 PRBs, five periods into a closed loop under the rule."""
    kinds = [VIDEO, ROBOTS, BULK] * 3
    busy = [
        msgspec.structs.replace(kinds[index], sst=index + 1, name=None, ues=ues_each, ue_busy_share=1.0)
        for index in range(slices)
    ]
    scenario = Scenario(prbs=273, slices=tuple(busy), steer="ue" if by_ue else "slice")
    world = RanWorld(scenario, 1, np.random.default_rng(0))
    world.reset()
    for _ in range(5):
        world.step(PROBLEM.rule(world.reports()))
    body = msgspec.json.encode(PROBLEM.unstack(world.reports())[0])
    assert json.loads(xapp.client.call("POST", "/kpm", body))["source"] == "policy"
    return body


def main() -> None:
    rows = []
    with pinned_xapp() as xapp:
        for slices, ues_each in scaled(((2, 1), (3, 4), (8, 8), (8, 80)), ((2, 1),)):
            for by_ue in (False, True):
                body = indication(xapp, slices, ues_each, by_ue)
                load = median([run_wrk(f"{xapp.url}/kpm", body, 1, 1) for _ in range(scaled(3, 1))])
                rows.append([slices * ues_each, slices, "by UE" if by_ue else "by slice", *load])
    record("kpm", ["UEs", "Slices", "Steering", "p50, µs", "p99, µs", "Requests/s"], rows)


if __name__ == "__main__":
    main()
