"""The latency of /kpm from 2 UEs to 640, on one connection."""

import json
from functools import partial

import numpy as np

from benchmarks.harness import pinned_xapp, print_table
from benchmarks.support.processes import Xapp
from benchmarks.wrk import median, run_wrk
from simulator.cell.plain import Traffic
from tests.support.kpm import Loop
from xapp.oran.plain_cell import Setup

PRBS = 273


def indication(xapp: Xapp, slices: int, ues_each: int, by_ue: bool = False) -> bytes:
    """A /kpm body, five periods into a closed loop."""
    rng, shape = np.random.default_rng(0), (1, slices, ues_each)
    required_bps = rng.uniform(2e6, 2e7, (1, slices, 1))
    offered_bps = required_bps * np.where(rng.random(shape) < 0.3, 0.3, 1.05)
    traffic = Traffic(np.ones(shape, bool), offered_bps, rng.uniform(2e6, 7e6, shape))
    loop = Loop(partial(xapp.client.call, "POST", "/kpm"), Setup(PRBS, required_bps, by_ue), 1)
    for _ in range(5):
        loop.period(traffic)
    body = loop.body(traffic.measure(traffic.serve(loop.in_force), PRBS), 0)
    assert json.loads(loop.post(body))["source"] == "policy"
    return body


def main() -> None:
    rows = []
    with pinned_xapp() as xapp:
        for slices, ues_each in ((2, 1), (3, 4), (8, 8), (8, 80)):
            for by_ue in (False, True):
                body = indication(xapp, slices, ues_each, by_ue)
                load = median([run_wrk(f"{xapp.url}/kpm", body, 1, 1) for _ in range(3)])
                rows.append([slices * ues_each, slices, "by UE" if by_ue else "by slice", *load])
    print_table("/kpm", ["UEs", "Slices", "Steering", "p50, µs", "p99, µs", "Requests/s"], rows)


if __name__ == "__main__":
    main()
