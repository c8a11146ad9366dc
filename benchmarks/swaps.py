"""200 swaps, each of a file that the xApp has never seen, under full load."""

import threading
from concurrent.futures import ThreadPoolExecutor

import msgspec
import numpy as np

from benchmarks.harness import pinned_xapp, print_table, resident_mb
from benchmarks.wrk import run_wrk
from tests.support.variants import blended
from xapp.client import Client, Request
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files

SWAPS = 200


def swap_under_load(connections: int) -> tuple[object, ...]:
    live = shipped_files()["rapo-td3"].read_bytes()
    files = [blended(live, swap / 400, swap) for swap in range(SWAPS)]
    with pinned_xapp() as xapp, ThreadPoolExecutor() as pool:
        request = Request("rapo-td3", "n", 1, xapp.client.policy("rapo-td3")["example_state"])
        policies = (Policy(file) for file in (live, *files))
        embb_share = {policy.version: policy.act(np.float32([request.state]))[0, 0] for policy in policies}
        body, done = msgspec.json.encode(request), threading.Event()

        def check() -> tuple[int, int]:
            answers = []
            with Client(xapp.url) as client:
                while not done.wait(0.01):
                    answers.append(client.send(request))
            shares = [(a.decision["slice_share"]["embb"], embb_share[a.version]) for a in answers]
            # The decoder scales the shares to sum to 1, which these files' do already.
            return len(answers), sum(abs(got - expected) > 1e-5 for got, expected in shares)

        run_wrk(f"{xapp.url}/decide", body, connections)
        before_mb = resident_mb(xapp.process.pid)
        load = pool.submit(
            lambda: [run_wrk(f"{xapp.url}/decide", body, connections, 5) for _ in iter(done.is_set, True)]
        )
        checked = pool.submit(check)
        try:
            for file in files:
                xapp.client.push("rapo-td3", file)
        finally:
            done.set()
        loads = load.result()
        worst_p99, rate = max(load.p99_us for load in loads), np.mean([load.per_s for load in loads])
        return connections, rate, worst_p99, *checked.result(), before_mb, resident_mb(xapp.process.pid)


def main() -> None:
    head = (
        "Connections",
        "Requests/s",
        "Worst p99 of any 5 s, µs",
        "Answers checked",
        "Wrong",
        "MB before",
        "MB after",
    )
    print_table(f"{SWAPS} swaps; a failed request would end the run", head, [swap_under_load(n) for n in (1, 32)])


if __name__ == "__main__":
    main()
