"""Each problem's policy at its default and largest size, through REST, Redis and a batch."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
import numpy as np

from benchmarks.harness import time_calls, xapp_on_redis
from benchmarks.scale import scaled
from benchmarks.tables import record
from benchmarks.wrk import median, run_wrk
from simulator.world import get_world
from xapp import plugins
from xapp.client import Request
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

BATCH = scaled(64, 2)


def _slices(count: int) -> list[dict[str, Any]]:
    return [{"name": f"s{n}", "sst": n + 1, "dl_bps": 1e6, "ul_bps": 1e6} for n in range(count)]


OTHER_SIZES: dict[str, dict[str, dict[str, Any]]] = {
    "backhaul": {"32 HAAs": {"haas": 32, "bandwidth_hz": 80e6}},
    "cell": {"8 slices": {"slices": _slices(8)}},
    "aoi": {"32 nodes, 100 PRBs": {"nodes": [{}] * 32, "prbs": 100}},
}


def cases() -> Iterator[tuple[str, list[Request]]]:
    """Reports from the simulator, some way into an episode."""
    for name, path in shipped_files().items():
        policy = Policy(path.read_bytes())
        problem = policy.problem
        others = {
            label: msgspec.convert(keys, problem.scenario_type) for label, keys in OTHER_SIZES.get(name, {}).items()
        }
        for label, scenario in {"": policy.scenario.brief(), **others}.items():
            world = get_world(problem.name)(scenario, BATCH, np.random.default_rng(0))
            world.reset()
            for _ in range(scaled(7, 1)):
                world.step(policy.decide(world.reports()))
            yield (
                f"`{name}` {label or 'report'}",
                [Request(name, "n", 1, report=r) for r in problem.unstack(world.reports())],
            )
            if policy.codec.vector and not label:
                states = policy.codec.vector.encode(world.reports()).tolist()
                yield f"`{name}` state", [Request(name, "n", 1, state) for state in states]


def main() -> None:
    rows = []
    with xapp_on_redis() as (xapp, _, streams):
        ours = (case for case in cases() if case[1][0].policy in plugins.names(plugins.PROBLEMS))
        for label, requests in islice(ours, scaled(None, 1)):
            one = requests[0]
            assert xapp.client.send(one).source == "policy", label
            rest = median([run_wrk(f"{xapp.url}/decide", msgspec.json.encode(one), 1, 1) for _ in range(scaled(3, 1))])
            # wrk does not count the batches that are under way at its end, and a large one takes a quarter of a second.
            batch = run_wrk(f"{xapp.url}/decide/batch", msgspec.json.encode({"requests": requests}), 4, 5)
            stream = time_calls(lambda one=one: streams.send(one), 1)
            pairs = ([load.p50_us, load.p99_us] for load in (rest, stream))
            rows.append((label, *pairs, batch.per_s * BATCH))
    record("policies", ("Request", "REST", "Redis", "Decisions/s in batches"), rows)


if __name__ == "__main__":
    main()
