"""The CPU time that it takes to validate each shipped policy, as every push does."""

import statistics
from itertools import islice

from benchmarks.harness import children_cpu_s
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp.policy.shipped import shipped_files
from xapp.policy.validation import validate_policy


def cpu_s(content: bytes) -> float:
    before_s = children_cpu_s()
    validate_policy(content)
    return children_cpu_s() - before_s


def main() -> None:
    rows = []
    for name, path in islice(shipped_files().items(), scaled(None, 1)):
        content = path.read_bytes()
        median_s = statistics.median(cpu_s(content) for _ in range(scaled(5, 1)))
        rows.append((f"`{name}`", len(content) / 1024, median_s * 1e3))
    record("validation", ("Policy", "KiB", "CPU time, ms"), rows)


if __name__ == "__main__":
    main()
