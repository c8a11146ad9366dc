"""This checkout's speed over `/decide` and Redis beside another checkout's, in one paired and interleaved run.

Each round starts both xApps anew, on the same core and each with a Redis of its own. It then takes every measure from
one straight after the other, and the one that goes first alternates. Both get the same bytes from the same client.
"""

import argparse
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from scipy import stats

from benchmarks.harness import pinned_redis, pinned_xapp, time_calls
from benchmarks.scale import scaled
from benchmarks.streams import drain_rate
from benchmarks.support.processes import RedisServer, Xapp, environment
from benchmarks.tables import ROOT, record
from benchmarks.wrk import run_wrk
from xapp.client import RedisClient, Request

POLICIES = ("backhaul", "cell", "aoi")


class Server(NamedTuple):
    xapp: Xapp
    redis: RedisServer
    streams: RedisClient


@contextmanager
def serving(checkout: Path, python: str) -> Iterator[Server]:
    # Without PYTHONSAFEPATH the working folder's package would come first.
    variables = {"PYTHONPATH": str(checkout), "PYTHONSAFEPATH": "1"}
    command = [python, "-c", "import xapp; print(xapp.__file__)"]
    found = subprocess.check_output(command, env=environment(**variables), text=True).strip()
    if Path(found) != checkout / "xapp/__init__.py":
        sys.exit(f"error: {checkout} has no package xapp, so {python} would run {found}")
    # An xApp that kept its caches warm would take the core from the other one.
    options = ("--no-keep-warm", "--max-report-age", "60")
    with (
        pinned_redis() as redis,
        pinned_xapp("--redis", redis.url, *options, python=python, **variables) as xapp,
        RedisClient(redis.url) as streams,
    ):
        yield Server(xapp, redis, streams)
        assert not xapp.metric("xapp_rejections_total"), f"{checkout} refused requests"
        assert not xapp.metric("xapp_decisions_total", source="fallback"), f"{checkout} fell back to its rule"


def rest_latency(server: Server, request: Request) -> dict[str, float]:
    load = run_wrk(f"{server.xapp.url}/decide", msgspec.json.encode(request), 1, 1)
    return {"`/decide` p50, µs": load.p50_us, "`/decide` p99, µs": load.p99_us}


def rest_rate(server: Server, request: Request) -> dict[str, float]:
    return {"`/decide` requests/s": run_wrk(f"{server.xapp.url}/decide", msgspec.json.encode(request), 32, 1).per_s}


def redis_latency(server: Server, request: Request) -> dict[str, float]:
    load = time_calls(partial(server.streams.send, request), 1)
    return {"Redis p50, µs": load.p50_us, "Redis p99, µs": load.p99_us}


def redis_rate(server: Server, request: Request) -> dict[str, float]:
    return {"Redis decisions/s": drain_rate(server.redis, [request])}


MEASURES: list[Callable[[Server, Request], dict[str, float]]] = [rest_latency, rest_rate, redis_latency, redis_rate]


def paired_ratio(ours: Sequence[float], theirs: Sequence[float]) -> tuple[float, list[float]]:
    """Return the geometric mean of the rounds' ratios, and its 95% confidence interval (Student's t)."""
    logs = np.log(np.divide(ours, theirs))
    margin = stats.t.ppf(0.975, len(logs) - 1) * stats.sem(logs)
    return float(np.exp(logs.mean())), np.exp([logs.mean() - margin, logs.mean() + margin]).tolist()


def main(*arguments: str) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="the other checkout, as `git worktree add` makes one")
    parser.add_argument("--python", default=sys.executable, help="a Python that has the other checkout's dependencies")
    parser.add_argument("--rounds", type=int, default=8, help="at least 2, and best an even number")
    parser.add_argument("--policies", nargs="+", default=POLICIES, help="shipped policies that both checkouts have")
    given = parser.parse_args(arguments)
    if given.rounds < 2:
        parser.error("a confidence interval needs at least 2 rounds")

    checkouts = {"theirs": (given.checkout.resolve(), given.python), "ours": (ROOT.resolve(), sys.executable)}
    samples: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: {"ours": [], "theirs": []})
    for number in range(given.rounds):
        order = [*checkouts][:: -1 if number % 2 else 1]
        with ExitStack() as stack:
            servers = {side: stack.enter_context(serving(*checkouts[side])) for side in order}
            for policy in given.policies:
                report = servers["theirs"].xapp.client.policy(policy)["example"]["report"]
                request = Request(policy, "n", 1, report=report)
                for measure in MEASURES:
                    for side, server in servers.items():
                        time.sleep(scaled(0.2, 0))  # The other xApp ends what it does after its replies.
                        for name, value in measure(server, request).items():
                            samples[policy, name][side].append(value)
        print(f"Round {number + 1} of {given.rounds} is done", file=sys.stderr)

    rows = [
        (f"`{policy}`", name, np.median(sides["ours"]), np.median(sides["theirs"]), *paired_ratio(**sides))
        for (policy, name), sides in samples.items()
    ]
    ratios = (("This ÷ other", ".3f"), ("95% interval", ".3f"))
    record("compare", ("Policy", "Measure", "This checkout", "The other", *ratios), rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
