"""/decide beside mosec and a plain FastAPI route: the same model and answer, on one core, in turns."""

import json
import time
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.floors import ask, peer, rest_floor
from benchmarks.harness import pinned_xapp, time_calls
from benchmarks.kpm import indication
from benchmarks.scale import scaled
from benchmarks.tables import ROOT, record
from benchmarks.wrk import median, run_wrk
from xapp.client import Client
from xapp.policy.shipped import shipped_files
from xapp.service.keep_warm import WARM_S

ROUNDS = scaled(3, 1)
BATCH = 256
P50, RATE = 0, 2
"""Columns of a server's medians."""
PEER_PYTHON = str(ROOT / ".bench/bin/python")
MOSEC = ("with_mosec.py", "--address", "127.0.0.1", "--log-level", "error", "--port")
FASTAPI = ("-m", "uvicorn", "with_fastapi:app", "--no-access-log", "--log-level", "error", "--port")
BATCHING = "mosec, batches of 32"
"""The peer with the highest rate. Without batches, mosec has the lowest latency."""
PEERS = scaled(
    {
        "mosec": (MOSEC, {"BATCH": "1"}),
        BATCHING: (MOSEC, {"BATCH": "32"}),
        "FastAPI route": (FASTAPI, {}),
    },
    {},
)
"""Each one's arguments and variables. `make bench` installs them, and a quick run goes without."""


def _hertz(url: str, body: bytes) -> list[list[float]]:
    return list(json.loads(ask(url, body) or b"")["decision"]["bandwidth_hz"].values())


def main() -> None:
    with ExitStack() as stack:
        ours, polling = stack.enter_context(pinned_xapp()), stack.enter_context(pinned_xapp("--busy-poll"))
        described = ours.client.policy("rapo-td3")
        request = {"policy": "rapo-td3", "node": "mso-1", "seq": 17, "state": described["example_state"]}
        body = json.dumps(request).encode()
        start = partial(peer, body, PEER_PYTHON, POLICY_FILE=str(shipped_files()["rapo-td3"]))
        peers = {name: stack.enter_context(start(*words, **more)) for name, (words, more) in PEERS.items()}
        urls = {"slicing-xapp": ours.url, **peers, "slicing-xapp --busy-poll": polling.url}
        for url in urls.values():
            np.testing.assert_allclose(_hertz(url, body), _hertz(ours.url, body), rtol=1e-4)
        cases = {name: (url, "/decide", body) for name, url in urls.items()}
        cases["floor: a constant reply"] = (stack.enter_context(rest_floor()), "/decide", body)
        report = json.dumps(ours.client.policy("backhaul")["example"]).encode()
        cases["slicing-xapp, `backhaul` report"] = (ours.url, "/decide", report)
        cases["slicing-xapp, `/kpm` with 12 UEs"] = (ours.url, "/kpm", indication(ours, 3, 4))

        runs, batches = {name: [] for name in cases}, []
        for _ in range(ROUNDS):
            for name, (url, path, sent) in cases.items():
                time.sleep(scaled(WARM_S + 0.2, 0))  # The xApp before it falls asleep.
                one, many = (run_wrk(url + path, sent, connections) for connections in (1, 32))
                with Client(url) as client:
                    sparse = time_calls(partial(client.call, "POST", path, sent), 1.5, 0.01)
                runs[name].append((one.p50_us, one.p99_us, many.per_s, sparse.p50_us))
            batches.append(run_wrk(f"{ours.url}/decide/batch", json.dumps({"requests": [request] * BATCH}).encode(), 4))

    medians = {name: np.median(rounds, axis=0) for name, rounds in runs.items()}

    def ratio(value: float, peer_name: str, column: int) -> float | None:
        return value / medians[peer_name][column] if peer_name in PEERS else None

    rows = [
        (name, p50_us, ratio(p50_us, "mosec", P50), p99_us, per_s, ratio(per_s, BATCHING, RATE), sparse_us)
        for name, (p50_us, p99_us, per_s, sparse_us) in medians.items()
    ]
    head = ("Server", "p50, µs", "÷ mosec", "p99, µs", "Requests/s", "÷ mosec with batches", "p50 at 100/s, µs")
    record("servers", head, rows)
    decisions = median(batches).per_s * BATCH
    row = (BATCH, decisions, ratio(decisions, BATCHING, RATE))
    record("servers_batch", ("Requests in a `/decide/batch`", "Decisions/s", "÷ mosec with batches"), [row])


if __name__ == "__main__":
    main()
