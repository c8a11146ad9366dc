"""The child process of `validate_policy`. It reads the file on standard input, and prints any refusal."""

import os
import resource
import sys

from xapp.errors import BadInput, Malformed, TooLarge
from xapp.policy.limits import SANDBOX_BYTES, SANDBOX_CPU_S

# A tenth of a contested core. The lowest priority would starve a push for as long as the service is busy.
_NICENESS = 10


def main() -> int:
    """Limit this process, run the smoke test, and return the exit status."""
    os.nice(_NICENESS)
    _lower(resource.RLIMIT_CORE, 0, 0)
    _lower(resource.RLIMIT_CPU, SANDBOX_CPU_S, SANDBOX_CPU_S + 1)
    if sys.platform == "linux":
        _lower(resource.RLIMIT_DATA, SANDBOX_BYTES, SANDBOX_BYTES)

    # The imports are most of the work, so they too wait until the priority is low.
    from xapp.policy.smoke_test import smoke_test

    try:
        smoke_test(sys.stdin.buffer.read())
    except (BadInput, Malformed, TooLarge) as error:
        os.write(1, f"{error.title}\n{error}".encode(errors="replace"))
        return 1
    return 0


def _lower(kind: int, soft: int, hard: int) -> None:
    """Lower a resource limit. The service may itself run under a tighter one, which a process cannot raise."""
    if (ceiling := resource.getrlimit(kind)[1]) != resource.RLIM_INFINITY:
        soft, hard = min(soft, ceiling), min(hard, ceiling)
    resource.setrlimit(kind, (soft, hard))


if __name__ == "__main__":
    os._exit(main())  # Taking the interpreter apart would add a tenth to the cost.
