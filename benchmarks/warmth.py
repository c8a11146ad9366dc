"""What rehearsing between sparse reports saves, and what it costs."""

import time
from functools import partial

import msgspec

from benchmarks.harness import cpu_s, pinned_xapp, print_table, time_calls
from benchmarks.wrk import median
from xapp.wire import DEFAULT_POLICY

ROUNDS = 3
SECONDS = 4


def main() -> None:
    rows = []
    for per_s in (100, 10):
        runs: dict[str, list] = {"--keep-warm": [], "--no-keep-warm": []}
        for option in [*runs] * ROUNDS:
            with pinned_xapp(option) as xapp:
                body = msgspec.json.encode(xapp.client.policy(DEFAULT_POLICY)["example"])
                call = partial(xapp.client.call, "POST", "/decide", body)
                call()
                time.sleep(0.1)
                before_s = cpu_s(xapp.process.pid)
                load = time_calls(call, SECONDS, 1 / per_s)
                runs[option].append((load, (cpu_s(xapp.process.pid) - before_s) / SECONDS * 100))
        for option, results in runs.items():
            loads, shares = zip(*results, strict=True)
            rows.append((per_s, f"`{option}`", median(list(loads)).p50_us, sorted(shares)[ROUNDS // 2]))
    print_table(f"/decide, medians of {ROUNDS} turns", ("Reports/s", "Option", "p50, µs", "CPU, % of a core"), rows)


if __name__ == "__main__":
    main()
