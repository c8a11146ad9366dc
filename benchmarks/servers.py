"""/decide beside mosec and a plain FastAPI route: the same model and answer, on one core, in turns."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.floors import ask, rest_floor, running
from benchmarks.harness import pinned_xapp, time_calls
from benchmarks.scale import scaled
from benchmarks.support.processes import eventually, free_port
from benchmarks.tables import record
from benchmarks.wrk import median, run_wrk
from xapp.client import Client
from xapp.policy.shipped import shipped_files
from xapp.service.keep_warm import WARM_S

ROUNDS = scaled(3, 1)
BATCH = 256
PEER_PYTHON = Path(__file__).parents[1] / ".bench/bin/python"
MOSEC = ("with_mosec.py", "--address", "127.0.0.1", "--log-level", "error", "--port")
FASTAPI = ("-m", "uvicorn", "with_fastapi:app", "--no-access-log", "--log-level", "error", "--port")
PEERS = scaled(
    {
        "mosec": (MOSEC, {"BATCH": "1"}),
        "mosec, batches of 32": (MOSEC, {"BATCH": "32"}),
        "FastAPI route": (FASTAPI, {}),
    },
    {},
)
"""Each one's arguments and variables. `make bench` installs them, and a quick run goes without."""


@contextmanager
def peer(body: bytes, *arguments: str, **variables: str) -> Iterator[str]:
    """Its URL, once it answers. The arguments end where the port goes."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    with running(str(PEER_PYTHON), *arguments, str(port), POLICY_FILE=str(shipped_files()["rapo-td3"]), **variables):
        eventually(lambda: ask(url, body))
        yield url


def _hertz(url: str, body: bytes) -> list[list[float]]:
    return list(json.loads(ask(url, body) or b"")["decision"]["bandwidth_hz"].values())


def main() -> None:
    with ExitStack() as stack:
        ours, polling = stack.enter_context(pinned_xapp()), stack.enter_context(pinned_xapp("--busy-poll"))
        described = ours.client.policy("rapo-td3")
        request = {"policy": "rapo-td3", "node": "mso-1", "seq": 17, "state": described["example_state"]}
        body = json.dumps(request).encode()
        peers = {name: stack.enter_context(peer(body, *words, **more)) for name, (words, more) in PEERS.items()}
        urls = {"slicing-xapp": ours.url, **peers, "slicing-xapp --busy-poll": polling.url}
        for url in urls.values():
            np.testing.assert_allclose(_hertz(url, body), _hertz(ours.url, body), rtol=1e-4)
        cases = {name: (url, body) for name, url in urls.items()}
        cases["floor: a constant reply"] = (stack.enter_context(rest_floor()), body)
        cases["slicing-xapp, `backhaul` report"] = (
            ours.url,
            json.dumps(ours.client.policy("backhaul")["example"]).encode(),
        )

        runs: dict[tuple[str, int], list] = {(name, load): [] for name in cases for load in (1, 32, 0)}
        batches = []
        for _ in range(ROUNDS):
            for name, (url, sent) in cases.items():
                time.sleep(scaled(WARM_S + 0.2, 0))  # The xApp before it falls asleep.
                for connections in (1, 32):
                    runs[name, connections].append(run_wrk(f"{url}/decide", sent, connections))
                with Client(url) as client:
                    runs[name, 0].append(time_calls(partial(client.call, "POST", "/decide", sent), 1.5, 0.01))
            batches.append(run_wrk(f"{ours.url}/decide/batch", json.dumps({"requests": [request] * BATCH}).encode(), 4))

    results = {key: median(loads) for key, loads in runs.items()}

    def ratio(value: float, peer_name: str, connections: int, measure: str) -> float | None:
        return value / getattr(results[peer_name, connections], measure) if peer_name in PEERS else None

    rows = [
        (
            name,
            results[name, 1].p50_us,
            ratio(results[name, 1].p50_us, "mosec", 1, "p50_us"),
            results[name, 1].p99_us,
            results[name, 32].per_s,
            ratio(results[name, 32].per_s, "mosec", 32, "per_s"),
            results[name, 0].p50_us,
        )
        for name in cases
    ]
    head = ("Server", "p50, µs", "÷ mosec", "p99, µs", "Requests/s, 32 connections", "÷ mosec", "p50 at 100/s, µs")
    record("servers", head, rows)
    decisions = median(batches).per_s * BATCH
    row = (BATCH, decisions, ratio(decisions, "mosec, batches of 32", 32, "per_s"))
    record("servers_batch", ("Requests in a `/decide/batch`", "Decisions/s", "÷ mosec with batches"), [row])


if __name__ == "__main__":
    main()
