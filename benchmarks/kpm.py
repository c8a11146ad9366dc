"""The latency of /kpm with 64 UEs in 8 slices of an overloaded cell, on one connection."""

import json
from functools import partial

import numpy as np

from benchmarks.harness import pinned_xapp, print_table
from benchmarks.wrk import median, run_wrk
from simulator.cell.plain import Traffic
from tests.support.kpm import Loop
from xapp.oran.plain_cell import Setup

SHAPE = (1, 8, 8)
PRBS = 273


def main() -> None:
    rng = np.random.default_rng(0)
    required_bps = rng.uniform(2e6, 2e7, (1, SHAPE[1], 1))
    offered_bps = required_bps * np.where(rng.random(SHAPE) < 0.3, 0.3, 1.05)
    traffic = Traffic(np.ones(SHAPE, bool), offered_bps, rng.uniform(2e6, 7e6, SHAPE))
    rows = []
    with pinned_xapp() as xapp:
        for by_ue in (False, True):
            loop = Loop(partial(xapp.client.call, "POST", "/kpm"), Setup(PRBS, required_bps, by_ue), 1)
            for _ in range(5):
                loop.period(traffic)
            body = loop.body(traffic.measure(traffic.serve(loop.in_force), PRBS), 0)
            assert json.loads(loop.post(body))["source"] == "policy"
            rows.append(
                ["by UE" if by_ue else "by slice", *median([run_wrk(f"{xapp.url}/kpm", body, 1, 1) for _ in range(3)])]
            )
    print_table("/kpm with 64 UEs", ["Steering", "p50, µs", "p99, µs", "Requests/s"], rows)


if __name__ == "__main__":
    main()
