"""One replica through Redis: the round trip, the rate, and how soon it recovers. Redis shares the load's core."""

import time

import msgspec

from benchmarks.harness import pinned_redis, pinned_xapp, time_calls
from benchmarks.scale import scaled
from benchmarks.support.processes import RedisServer, eventually
from benchmarks.tables import record
from xapp import wire
from xapp.client import NoAnswer, RedisClient, Request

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


def seconds_until_answered(redis: RedisServer, request: Request) -> float:
    started = time.perf_counter()
    with RedisClient(redis.url, scaled(0.05, 0.5)) as client:
        while True:
            try:
                client.send(request)
                return time.perf_counter() - started
            except NoAnswer:
                continue


def main() -> None:
    rows = []
    with (
        pinned_redis() as redis,
        pinned_xapp("--redis", redis.url, "--max-report-age", "60") as xapp,
        RedisClient(redis.url) as client,
    ):
        state, report = (
            xapp.client.policy("rapo-td3")["example_state"],
            xapp.client.policy("backhaul")["example"]["report"],
        )
        for label, make in (
            ("`rapo-td3` state", lambda node: Request("rapo-td3", node, 1, state)),
            ("`backhaul` report", lambda node: Request("backhaul", node, 1, report=report)),
        ):
            trip = time_calls(lambda request=make("n"): client.send(request))  # noqa: B008
            rates = [
                max(drain_rate(redis, [make(f"n{n}") for n in range(nodes)]) for _ in range(2)) for nodes in (10, 1000)
            ]
            rows.append((label, trip.p50_us, trip.p99_us, *rates))
        assert xapp.metric("xapp_rejections_total") == 0
        redis.client.flushall()
        flushed_s = seconds_until_answered(redis, make("n"))
        redis.stop()
        time.sleep(scaled(4, 0))
        redis.start()
        restarted_s = seconds_until_answered(redis, make("n"))
    record("streams", ("Request", "p50, µs", "p99, µs", "Decisions/s, 10 nodes", "1,000 nodes"), rows)
    record(
        "streams_recovery", ("After", "Decisions flow again, s"), [("A flush", flushed_s), ("A restart", restarted_s)]
    )


if __name__ == "__main__":
    main()
