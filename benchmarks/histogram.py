"""The latency that Prometheus is given, beside what a client measures less the transport's floor."""

from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec
import numpy as np

from benchmarks.floors import redis_floor, rest_floor
from benchmarks.harness import time_calls, xapp_on_redis
from benchmarks.kpm import indication
from benchmarks.policies import cases
from benchmarks.support.processes import Xapp
from benchmarks.tables import record
from xapp.client import Client
from xapp.service.metrics import BUCKETS_S


def buckets(xapp: Xapp) -> np.ndarray:
    """Return the histogram's cumulative counts, over every policy and transport."""
    counts = [sample.value for sample in xapp.samples() if sample.name == "xapp_decision_seconds_bucket"]
    return np.reshape(counts, (-1, len(BUCKETS_S) + 1)).sum(axis=0)


def compare(xapp: Xapp, call: Callable[[], Any], bare: Callable[[], Any]) -> list[float]:
    """Return the medians in µs: the client's, the floor's, their difference, and the histogram's."""
    before = buckets(xapp)
    client_us = time_calls(call).p50_us
    counts = buckets(xapp) - before
    floor_us = time_calls(bare, 1).p50_us
    # As histogram_quantile does it.
    shown_us = np.interp(counts[-1] / 2, [0, *counts[:-1]], [0, *BUCKETS_S]) * 1e6
    return [client_us, floor_us, client_us - floor_us, shown_us]


def main() -> None:
    requests, rows = dict(cases()), []
    with xapp_on_redis() as (xapp, _, client), rest_floor() as url, Client(url) as bare, redis_floor() as bare_streams:
        rest, streams = (xapp.client, bare), (client, bare_streams)

        def over_rest(label: str, path: str, body: bytes) -> None:
            calls = (partial(client.call, "POST", path, body) for client in rest)
            rows.append((label, f"`{path}`", *compare(xapp, *calls)))

        for label in ("`rapo-td3` state", "`cell` report", "`aoi` 16 nodes, 32 PRBs"):
            over_rest(label, "/decide", msgspec.json.encode(requests[label][0]))
            rows.append((label, "Redis", *compare(xapp, *(partial(c.send, requests[label][0]) for c in streams))))
        over_rest("64 `cell` reports", "/decide/batch", msgspec.json.encode({"requests": requests["`cell` report"]}))
        over_rest("64 UEs", "/kpm", indication(xapp, 8, 8))
    record("histogram", ("Request", "Through", "Client", "Floor", "Client less floor", "Prometheus"), rows)


if __name__ == "__main__":
    main()
