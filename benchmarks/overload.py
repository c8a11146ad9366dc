"""Ten times what one replica can decide, for a few seconds: who is answered, and how soon it is over."""

import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec

from benchmarks.harness import resident_mb, xapp_on_redis
from benchmarks.scale import scaled
from benchmarks.streams import fill
from benchmarks.support.large_reports import post
from benchmarks.support.processes import RedisServer, Xapp, eventually
from benchmarks.tables import record
from benchmarks.wrk import run_wrk
from xapp import wire
from xapp.client import Answer, BaseClient, NoAnswer, RedisClient, Request

SECONDS = scaled(3, 0.02)
CONNECTIONS = scaled(16, 2)
BURST = 100
PROMPT_S = scaled(0.05, 5)


def seconds_until_answered(client: BaseClient, request: Request, timeout_s: float, since: float) -> float:
    """Wait for the `perf_counter` time `since`, and return the seconds until a try is decided within `timeout_s`."""
    time.sleep(max(since - time.perf_counter(), 0))
    client.timeout_s = timeout_s
    while True:
        with suppress(NoAnswer):
            if isinstance(client.send(request), Answer):
                return time.perf_counter() - since


def over_rest(xapp: Xapp, request: Request, per_s: float) -> tuple[object, ...]:
    """Flood /decide with pipelined requests, and return the table's row."""
    burst = post("/decide", msgspec.json.encode(request)) * BURST

    def read(connection: socket.socket) -> Counter[str]:
        tail, statuses = b"", Counter[str]()
        while data := connection.recv(1 << 20):
            for status in ("200", "503"):
                statuses[status] += (tail + data).count(f"HTTP/1.1 {status}".encode())
            tail = data[-11:]
        return statuses

    def flood() -> Counter[str]:
        with socket.create_connection(("127.0.0.1", xapp.port)) as connection:
            statuses, sent = pool.submit(read, connection), 0
            while (elapsed := time.perf_counter() - started) < SECONDS:
                if sent > elapsed * per_s / CONNECTIONS:
                    time.sleep(0.002)
                    continue
                connection.sendall(burst)
                sent += BURST
            connection.shutdown(socket.SHUT_WR)
            return statuses.result() + Counter(sent=sent)

    with ThreadPoolExecutor(2 * CONNECTIONS) as pool:
        started = time.perf_counter()
        floods = [pool.submit(flood) for _ in range(CONNECTIONS)]
        prompt_s = seconds_until_answered(xapp.client, request, PROMPT_S, started + SECONDS)
        counts = sum((each.result() for each in floods), Counter[str]())
        over_s = time.perf_counter() - started - SECONDS
    return "REST, pipelined", counts["sent"], counts["200"], counts["503"], 0, prompt_s, over_s


def over_redis(
    xapp: Xapp, redis: RedisServer, client: RedisClient, request: Request, per_s: float
) -> tuple[object, ...]:
    """Flood the stream of reports, and return the table's row."""
    sent, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS:
        if (due := min(int(elapsed * per_s) - sent, 1000)) > 0:
            fill(redis, [request], due)
            sent += due
        time.sleep(0.001)
    prompt_s = seconds_until_answered(client, request, PROMPT_S, started + SECONDS)
    eventually(lambda: not redis.client.xlen(wire.REPORTS_STREAM))
    over_s = time.perf_counter() - started - SECONDS
    decided = xapp.metric("xapp_decision_seconds_count", transport="redis")
    refused = xapp.metric("xapp_rejections_total", transport="redis")
    return "Redis", sent, decided, refused, xapp.metric("xapp_stream_dropped_total"), prompt_s, over_s


def main() -> None:
    with xapp_on_redis() as (xapp, redis, client):
        request = Request("cell", "n", 1, report=xapp.client.policy("cell")["example"]["report"])
        capacity = run_wrk(f"{xapp.url}/decide", msgspec.json.encode(request), 32).per_s
        rows = [over_rest(xapp, request, 10 * capacity), over_redis(xapp, redis, client, request, 10 * capacity)]
        memory_mb = resident_mb(xapp.process.pid)
    head = ("Transport", "Sent", "Decided", "Refused", "Dropped", "Prompt again, s", "Backlog gone, s")
    record("overload", head, rows)
    print(f"\n32 connections get {capacity:,.0f} a second. Resident memory afterwards: {memory_mb:.0f} MB")


if __name__ == "__main__":
    main()
