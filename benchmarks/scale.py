"""The size of a run. With `BENCH_QUICK=1` a benchmark only shows that it works, and its figures mean nothing."""

import os


def scaled[T](full: T, quick: T) -> T:
    """Return `quick` in a quick run, and otherwise `full`."""
    return quick if os.environ.get("BENCH_QUICK") == "1" else full
