"""What keeping the caches warm between sparse reports saves, and what it costs."""

import time
from functools import partial

import msgspec
import numpy as np

from benchmarks.harness import cpu_s, pinned_xapp, time_calls
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp.wire import DEFAULT_POLICY

ROUNDS = scaled(3, 1)
SECONDS = 4


def main() -> None:
    rows = []
    for per_s in scaled((100, 10), (100,)):
        runs: dict[str, list] = {"--keep-warm": [], "--no-keep-warm": []}
        for option in [*runs] * ROUNDS:
            with pinned_xapp(option) as xapp:
                body = msgspec.json.encode(xapp.client.policy(DEFAULT_POLICY)["example"])
                call = partial(xapp.client.call, "POST", "/decide", body)
                call()
                time.sleep(0.1)
                before_s = cpu_s(xapp.process.pid)
                load = time_calls(call, SECONDS, 1 / per_s)
                runs[option].append((load.p50_us, (cpu_s(xapp.process.pid) - before_s) / SECONDS * 100))
        rows += [(per_s, f"`{option}`", *np.median(results, axis=0)) for option, results in runs.items()]
    record("keep_warm", ("Reports/s", "Option", "p50, µs", "CPU, % of a core"), rows)


if __name__ == "__main__":
    main()
