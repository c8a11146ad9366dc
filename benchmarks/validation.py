"""The CPU time that it takes to validate each shipped policy, as every push does."""

import statistics
import timeit
from functools import partial
from itertools import islice

from benchmarks.harness import children_cpu_s
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp.policy.shipped import shipped_files
from xapp.policy.validation import validate_policy


def main() -> None:
    rows = []
    for name, path in islice(shipped_files().items(), scaled(None, 1)):
        content = path.read_bytes()
        times_s = timeit.repeat(partial(validate_policy, content), timer=children_cpu_s, number=1, repeat=scaled(5, 1))
        rows.append((f"`{name}`", len(content) / 1024, statistics.median(times_s) * 1e3))
    record("validation", ("Policy", "KiB", "CPU time, ms"), rows)


if __name__ == "__main__":
    main()
