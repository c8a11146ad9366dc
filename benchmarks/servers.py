"""/decide beside mosec and a plain FastAPI route: the same model and answer, on one core, in turns."""

import json
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.floors import ask, peer, rest_floor
from benchmarks.harness import pinned_xapp, time_calls
from benchmarks.kpm import indication
from benchmarks.scale import scaled
from benchmarks.support.processes import interpreted_copy
from benchmarks.tables import ROOT, record
from benchmarks.wrk import Load, run_wrk
from xapp.client import Client
from xapp.policy.shipped import shipped_files
from xapp.service.keep_warm import WARM_S

ROUNDS = scaled(9, 1)
BATCH = 256
PEER_PYTHON = str(ROOT / ".bench/bin/python")
MOSEC = ("with_mosec.py", "--address", "127.0.0.1", "--log-level", "error", "--port")
FASTAPI = ("-m", "uvicorn", "with_fastapi:app", "--no-access-log", "--log-level", "error", "--port")
OURS, POLLING, BATCHES = "slicing-xapp", "slicing-xapp --busy-poll", "slicing-xapp, batches"
BATCHING = "mosec, batches of 32"
"""The peer with the highest rate. Without batches, mosec has the lowest latency."""
PEERS = scaled(
    {
        "FastAPI route": (FASTAPI, {}),
        "mosec": (MOSEC, {"BATCH": "1"}),
        BATCHING: (MOSEC, {"BATCH": "32"}),
    },
    {},
)
"""Each one's arguments and variables. `make bench` installs them, and a quick run goes without."""

type Case = tuple[str, str, bytes]
"""A server's URL, a path and a body."""


def _hertz(url: str, body: bytes) -> list[list[float]]:
    return list(json.loads(ask(url, body) or b"")["decision"]["bandwidth_hz"].values())


def _sparse(url: str, path: str, body: bytes) -> Load:
    with Client(url) as client:
        return time_calls(partial(client.call, "POST", path, body), 1, 0.01)


def _wrk(connections: int, url: str, path: str, body: bytes) -> Load:
    return run_wrk(url + path, body, 4 if path.endswith("batch") else connections, 1)


def _in_turns(cases: dict[str, Case], measure: Callable[[str, str, bytes], Load], rounds: int) -> dict[str, Load]:
    """Return each case's figures, with an item for each round. The host's speed changes within a minute, so a round is
    short, and only figures of one round are divided."""
    loads: dict[str, list[Load]] = {name: [] for name in cases}
    for _ in range(rounds):
        for (name, case), following in zip(cases.items(), [*cases.values(), [None]][1:], strict=True):
            loads[name].append(measure(*case))
            if name.startswith(OURS) and following[0] != case[0]:
                time.sleep(scaled(WARM_S + 0.2, 0))  # It falls asleep, and leaves the core to the next server.
    return {name: Load(*np.transpose(rounds)) for name, rounds in loads.items()}


def main() -> None:
    with ExitStack() as stack:
        ours, polling = stack.enter_context(pinned_xapp()), stack.enter_context(pinned_xapp("--busy-poll"))
        described = ours.client.policy("rapo-td3")
        request = {"policy": "rapo-td3", "node": "mso-1", "seq": 17, "state": described["example_state"]}
        body = json.dumps(request).encode()
        start = partial(peer, body, PEER_PYTHON, POLICY_FILE=str(shipped_files()["rapo-td3"]))
        peers = {name: stack.enter_context(start(*words, **more)) for name, (words, more) in PEERS.items()}
        for url in (*peers.values(), polling.url):
            np.testing.assert_allclose(_hertz(url, body), _hertz(ours.url, body), rtol=1e-4)
        floor, report = stack.enter_context(rest_floor()), json.dumps(ours.client.policy("backhaul")["example"])
        cases: dict[str, Case] = {
            "floor: a constant reply": (floor, "/decide", body),
            **{name: (url, "/decide", body) for name, url in peers.items()},
            OURS: (ours.url, "/decide", body),
            f"{OURS}, `backhaul` report": (ours.url, "/decide", report.encode()),
            f"{OURS}, `/kpm` with 12 UEs": (ours.url, "/kpm", indication(ours, 3, 4)),
        }
        variables = interpreted_copy(stack.enter_context(TemporaryDirectory()))
        interpreted = stack.enter_context(pinned_xapp(**variables))
        last = {
            f"{OURS}, `/kpm`, installed with no C compiler": (interpreted.url, "/kpm", indication(interpreted, 3, 4)),
            POLLING: (polling.url, "/decide", body),
        }
        batches = {BATCHES: (ours.url, "/decide/batch", json.dumps({"requests": [request] * BATCH}).encode())}
        one = _in_turns(cases | last, partial(_wrk, 1), ROUNDS)
        many = _in_turns(cases | batches | last, partial(_wrk, 32), ROUNDS)
        sparse = _in_turns(cases | last, _sparse, scaled(3, 1))

    def p50(name: str) -> list[float | None]:
        figures = one[name].p50_us
        return [np.median(figures), np.median(figures / one["mosec"].p50_us) if PEERS else None]

    def rate(name: str, each: int = 1) -> list[float | None]:
        figures = many[name].per_s * each
        return [np.median(figures), np.median(figures / many[BATCHING].per_s) if PEERS else None]

    rows = [
        (name, *p50(name), np.median(one[name].p99_us), *rate(name), np.median(sparse[name].p50_us)) for name in one
    ]
    head = ("Server", "p50, µs", "÷ mosec", "p99, µs", "Requests/s", "÷ mosec with batches", "p50 at 100/s, µs")
    record("servers", head, rows)
    head = ("Requests in a `/decide/batch`", "Decisions/s", "÷ mosec with batches")
    record("servers_batch", head, [(BATCH, *rate(BATCHES, BATCH))])


if __name__ == "__main__":
    main()
