"""Ten times what one replica can decide, for a few seconds: who is answered, and how soon it is over."""

import socket
import threading
import time
from collections import Counter
from contextlib import suppress

import msgspec

from benchmarks.harness import pinned_redis, pinned_xapp, resident_mb
from benchmarks.scale import scaled
from benchmarks.streams import fill
from benchmarks.support.processes import RedisServer, Xapp, eventually
from benchmarks.tables import record
from benchmarks.wrk import run_wrk
from xapp import wire
from xapp.client import Answer, BaseClient, NoAnswer, RedisClient, Request

SECONDS = scaled(3, 0.02)
CONNECTIONS = scaled(16, 2)
PROMPT_S = scaled(0.05, 5)


def until_prompt(client: BaseClient, request: Request, flood_ends: float) -> float:
    """Seconds from the flood's end until another node's report has been decided within PROMPT_S."""
    time.sleep(max(flood_ends - time.perf_counter(), 0))
    client.timeout_s = PROMPT_S
    while True:
        with suppress(NoAnswer):
            if isinstance(client.send(request), Answer):
                return time.perf_counter() - flood_ends


def over_rest(xapp: Xapp, request: Request, per_s: float) -> tuple[object, ...]:
    body = msgspec.json.encode(request)
    burst = b"POST /decide HTTP/1.1\r\nhost: localhost\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body) * 100
    counted: list[Counter[str]] = []
    sent = [0] * CONNECTIONS

    def read(connection: socket.socket) -> None:
        tail, statuses = b"", Counter[str]()
        counted.append(statuses)
        while data := connection.recv(1 << 20):
            for status in ("200", "503"):
                statuses[status] += (tail + data).count(f"HTTP/1.1 {status}".encode())
            tail = data[-11:]

    def send(place: int) -> None:
        with socket.create_connection(("127.0.0.1", xapp.port)) as connection:
            reader = threading.Thread(target=read, args=(connection,))
            reader.start()
            while (elapsed := time.perf_counter() - started) < SECONDS:
                if sent[place] > elapsed * per_s / CONNECTIONS:
                    time.sleep(0.002)
                    continue
                connection.sendall(burst)
                sent[place] += 100
            connection.shutdown(socket.SHUT_WR)
            reader.join()

    started = time.perf_counter()
    senders = [threading.Thread(target=send, args=(place,)) for place in range(CONNECTIONS)]
    for sender in senders:
        sender.start()
    prompt_s = until_prompt(xapp.client, request, started + SECONDS)
    for sender in senders:
        sender.join()
    over_s = time.perf_counter() - started - SECONDS
    statuses = sum(counted, Counter[str]())
    return "REST, pipelined", sum(sent), statuses["200"], statuses["503"], 0, prompt_s, over_s


def over_redis(xapp: Xapp, redis: RedisServer, request: Request, per_s: float) -> tuple[object, ...]:
    sent, started = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - started) < SECONDS:
        if (due := min(int(elapsed * per_s) - sent, 1000)) > 0:
            fill(redis, [request], due)
            sent += due
        time.sleep(0.001)
    with RedisClient(redis.url) as client:
        prompt_s = until_prompt(client, request, started + SECONDS)
    eventually(lambda: not redis.client.xlen(wire.REPORTS_STREAM))
    over_s = time.perf_counter() - started - SECONDS
    decided = xapp.metric("xapp_decision_seconds_count", transport="redis")
    refused = xapp.metric("xapp_rejections_total", transport="redis")
    return "Redis", sent, decided, refused, xapp.metric("xapp_stream_dropped_total"), prompt_s, over_s


def main() -> None:
    with pinned_redis() as redis, pinned_xapp("--redis", redis.url) as xapp:
        request = Request("cell", "n", 1, report=xapp.client.policy("cell")["example"]["report"])
        capacity = run_wrk(f"{xapp.url}/decide", msgspec.json.encode(request), 32).per_s
        rows = [over_rest(xapp, request, 10 * capacity), over_redis(xapp, redis, request, 10 * capacity)]
        memory_mb = resident_mb(xapp.process.pid)
    head = ("Transport", "Sent", "Decided", "Refused", "Dropped", "Prompt again, s", "Backlog gone, s")
    record("overload", head, rows)
    print(f"\n32 connections get {capacity:,.0f} a second. Resident memory afterwards: {memory_mb:.0f} MB")


if __name__ == "__main__":
    main()
