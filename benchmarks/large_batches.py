"""How long another node waits behind 256 of the largest `aoi` reports, and the xApp's peak memory, on each path.

python -m benchmarks.large_batches
"""

import multiprocessing
import re
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httptools
import numpy as np

from benchmarks.harness import pinned_redis, pinned_xapp
from benchmarks.scale import scaled
from benchmarks.support.large_reports import batch_of, large_request, post
from benchmarks.support.processes import eventually
from benchmarks.tables import record
from xapp import wire
from xapp.client import RedisClient

REPORTS = scaled(256, 2)
PAUSE_S = 0.001
"""Between the other node's requests."""


class Replies:
    """A count of HTTP responses, each of which must have status 200."""

    def __init__(self):
        self.count = 0
        self.parser = httptools.HttpResponseParser(self)

    def on_message_complete(self):
        assert self.parser.get_status_code() == 200
        self.count += 1


def exchange(port, requests):
    """Send the requests without waiting, and take their replies."""
    with socket.create_connection(("127.0.0.1", port)) as peer:
        threading.Thread(target=lambda: [peer.sendall(request) for request in requests]).start()
        replies = Replies()
        while replies.count < len(requests):
            data = peer.recv(1 << 16)
            assert data, "the xApp closed the connection"
            replies.parser.feed_data(data)


def over_connections(port, requests):
    """Send each request on a connection of its own, all at once."""
    with ThreadPoolExecutor(len(requests)) as pool:
        list(pool.map(lambda request: exchange(port, [request]), requests))


def over_redis(redis, bodies):
    """Add the bodies to the stream of reports, and wait for their replies."""
    with redis.pipeline(transaction=False) as commands:
        for body in bodies:
            commands.xadd(wire.REPORTS_STREAM, {"json": body})
        commands.execute()
    eventually(lambda: redis.xlen(wire.REPLY_PREFIX + "large") >= len(bodies))
    redis.delete(wire.REPLY_PREFIX + "large")


def peak_mib(pid):
    """Return a process's peak resident memory."""
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure(redis, load, other_over_redis):
    """The other node's median and longest wait in ms, the load's seconds, and the peak memory before and after."""
    with pinned_xapp("--redis", redis.url, "--max-report-age", "60") as xapp, RedisClient(redis.url) as streams:
        client = streams if other_over_redis else xapp.client
        report = xapp.client.policy("backhaul")["example"]["report"]
        client.decide(report=report, node="other")
        before_mib, waits_ms, started = peak_mib(xapp.process.pid), [], time.perf_counter()
        (sender := multiprocessing.get_context("fork").Process(target=load, args=(xapp.port,))).start()
        while sender.is_alive() or not waits_ms:
            asked = time.perf_counter()
            client.decide(report=report, node="other")
            waits_ms.append(1e3 * (time.perf_counter() - asked))
            time.sleep(PAUSE_S)
        assert sender.exitcode == 0
        seconds = time.perf_counter() - started
        return np.median(waits_ms), max(waits_ms), seconds, before_mib, peak_mib(xapp.process.pid)


def cases(redis):
    """Return each way to send the reports: its name, the other node's transport, and the function that sends."""
    bodies = [large_request(seq) for seq in range(REPORTS)]
    singles, batch = [post("/decide", body) for body in bodies], post("/decide/batch", batch_of(bodies))
    short = [post("/decide/batch", batch_of(bodies[start : start + 16])) for start in range(0, REPORTS, 16)]
    return [
        ("One batch", "REST", lambda port: exchange(port, [batch])),
        ("One batch", "Redis", lambda port: exchange(port, [batch])),
        ("16 batches at once, each under 1 MiB", "REST", lambda port: over_connections(port, short)),
        ("One pipeline of /decide", "REST", lambda port: exchange(port, singles)),
        ("/decide on 256 connections", "REST", lambda port: over_connections(port, singles)),
        ("The Redis stream", "REST", lambda _: over_redis(redis.client, bodies)),
        ("The Redis stream", "Redis", lambda _: over_redis(redis.client, bodies)),
    ]


def main():
    with pinned_redis() as redis:
        chosen = cases(redis)[: scaled(None, 1)]
        rows = [(name, other, *measure(redis, load, other == "Redis")) for name, other, load in chosen]
    head = ("Sent as", "Other node", "Median wait, ms", "Longest, ms", "All decided, s", "MiB before", "Peak MiB")
    record("large_batches", head, rows)


if __name__ == "__main__":
    main()
