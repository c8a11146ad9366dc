"""The CPU time that it takes to validate each shipped policy, as every push does."""

import resource
import statistics

from xapp.policy.shipped import shipped_files
from xapp.policy.validation import validate_policy


def cpu_s(content: bytes) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    validate_policy(content)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    for name, path in shipped_files().items():
        content = path.read_bytes()
        median_s = statistics.median(cpu_s(content) for _ in range(5))
        print(f"{name:10} {len(content) / 1024:6.0f} KiB {median_s * 1e3:6.0f} ms")


if __name__ == "__main__":
    main()
