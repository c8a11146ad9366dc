"""One replica through Redis: the round trip and the rate. Redis shares the load's core."""

import time
from functools import partial

import msgspec

from benchmarks.harness import time_calls, xapp_on_redis
from benchmarks.scale import scaled
from benchmarks.support.processes import RedisServer, eventually
from benchmarks.tables import record
from xapp import wire
from xapp.client import Request

REPORTS = scaled(90_000, 10)
_FILL = "for i = 1, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'json', ARGV[2 + i % (#ARGV - 1)]) end"


def fill(redis: RedisServer, requests: list[Request], count: int) -> None:
    """Add reports from inside Redis, faster than any client could."""
    redis.client.eval(_FILL, 1, wire.REPORTS_STREAM, count, *map(msgspec.json.encode, requests))


def drain_rate(redis: RedisServer, requests: list[Request]) -> float:
    """Decisions a second, from a full stream until the last reply is written."""
    fill(redis, requests, REPORTS)
    started = time.perf_counter()
    eventually(lambda: not redis.client.xlen(wire.REPORTS_STREAM))
    return REPORTS / (time.perf_counter() - started)


def main() -> None:
    rows = []
    with xapp_on_redis("--max-report-age", "60") as (xapp, redis, client):
        state = Request("rapo-td3", "n", 1, xapp.client.policy("rapo-td3")["example_state"])
        report = Request("backhaul", "n", 1, report=xapp.client.policy("backhaul")["example"]["report"])
        for label, request in (("`rapo-td3` state", state), ("`backhaul` report", report)):
            trip = time_calls(partial(client.send, request))
            by_node = [msgspec.structs.replace(request, node=f"n{n}") for n in range(1000)]
            rates = [max(drain_rate(redis, by_node[:nodes]) for _ in range(2)) for nodes in (10, 1000)]
            rows.append((label, trip.p50_us, trip.p99_us, *rates))
        assert xapp.metric("xapp_rejections_total") == 0
    record("streams", ("Request", "p50, µs", "p99, µs", "Decisions/s, 10 nodes", "1,000 nodes"), rows)


if __name__ == "__main__":
    main()
