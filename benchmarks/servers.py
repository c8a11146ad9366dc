"""/decide beside mosec and a plain FastAPI route: the same model and answer, on one core, in turns."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.floors import ask, rest_floor, running
from benchmarks.harness import pinned_xapp, print_table, time_calls
from benchmarks.wrk import median, run_wrk
from tests.support.processes import eventually, free_port
from xapp.client import Client
from xapp.policy.shipped import shipped_files
from xapp.service.keep_warm import WARM_S

ROUNDS = 3
BATCH = 256
PEER_PYTHON = Path(__file__).parents[1] / ".bench/bin/python"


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
        mosec = ("with_mosec.py", "--address", "127.0.0.1", "--log-level", "error", "--port")
        fastapi = ("-m", "uvicorn", "with_fastapi:app", "--no-access-log", "--log-level", "error", "--port")
        urls = {
            "slicing-xapp": ours.url,
            "mosec": stack.enter_context(peer(body, *mosec, BATCH="1")),
            "mosec, batches of 32": stack.enter_context(peer(body, *mosec, BATCH="32")),
            "FastAPI route": stack.enter_context(peer(body, *fastapi)),
            "slicing-xapp --busy-poll": polling.url,
        }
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
                time.sleep(WARM_S + 0.2)  # The xApp before it falls asleep.
                for connections in (1, 32):
                    runs[name, connections].append(run_wrk(f"{url}/decide", sent, connections))
                with Client(url) as client:
                    runs[name, 0].append(time_calls(partial(client.call, "POST", "/decide", sent), 1.5, 0.01))
            batches.append(run_wrk(f"{ours.url}/decide/batch", json.dumps({"requests": [request] * BATCH}).encode(), 4))

    results = {key: median(loads) for key, loads in runs.items()}
    rows = [
        (
            name,
            results[name, 1].p50_us,
            results[name, 1].p50_us / results["mosec", 1].p50_us,
            results[name, 1].p99_us,
            results[name, 32].per_s,
            results[name, 32].per_s / results["mosec", 32].per_s,
            results[name, 0].p50_us,
        )
        for name in cases
    ]
    head = ("Server", "p50, µs", "÷ mosec", "p99, µs", "Requests/s, 32 connections", "÷ mosec", "p50 at 100/s, µs")
    print_table(f"/decide with a `rapo-td3` state: medians of {ROUNDS} turns", head, rows)
    decisions = median(batches).per_s * BATCH
    ratio = decisions / results["mosec, batches of 32", 32].per_s
    print(f"\n/decide/batch, {BATCH} a request: {decisions:,.0f} decisions/s, {ratio:.2f} × mosec with batches")


if __name__ == "__main__":
    main()
