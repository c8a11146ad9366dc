"""Every check of a policy file, in order of cost. It runs the file's graph, so only the sandbox calls it."""

import itertools
import re
import sys
import time
from pathlib import Path

import numpy as np

from xapp.errors import BadInput, TooLarge
from xapp.policy import limits
from xapp.policy.graph import check_graph, parse_model
from xapp.policy.metadata import read_metadata
from xapp.policy.policy import Policy
from xapp.policy.session import runtime_refusal
from xapp.problems import get_codec, get_problem
from xapp.problems.base import Size

_MAX_SIZES = 64
_COPIES_WHILE_LOADING = 5


def smoke_test(content: bytes) -> None:
    """Check, load and run a policy file at its sizes. Raise BadInput or TooLarge if it fails or costs too much."""
    try:
        model = parse_model(content)
        # A bare export often has other faults that `xapp policy wrap` mends, so the lack of metadata is told first.
        metadata = read_metadata({entry.key: entry.value for entry in model.metadata_props})
        check_graph(model)
        get_codec(get_problem(metadata.problem), metadata.codec)  # Their imports are no part of the file's cost.
        del model
        _try_sizes(_load(content))
    except MemoryError:
        raise TooLarge("the policy needs too much memory to load") from None
    except UnicodeDecodeError:
        raise BadInput("the ONNX file is damaged: a name in it is not UTF-8 text") from None


def _load(content: bytes) -> Policy:
    memory, start = _peak_bytes(), time.process_time()
    policy = Policy(content)
    _limit("memory", "to load", _peak_bytes() - memory, limits.LOAD_BYTES + _COPIES_WHILE_LOADING * len(content))
    _limit("time", "to load", time.process_time() - start, limits.LOAD_CPU_S)
    return policy


def _try_sizes(policy: Policy) -> None:
    memory = _peak_bytes()
    for size in _sizes_to_try(policy):
        _try_batch(policy, size, 1, limits.DECISION_CPU_S, memory)
    for size in dict.fromkeys([policy.size, policy.largest_size]):
        _try_batch(policy, size, limits.BATCH, limits.BATCH_CPU_S, memory)


def _sizes_to_try(policy: Policy) -> list[Size]:
    """Return every size that the policy takes or, where they are many, an even grid of them from end to end."""
    ends = list(zip(policy.smallest_size, policy.largest_size, strict=True))
    steps = int(_MAX_SIZES ** (1 / max(1, sum(low < high for low, high in ends))) + 1e-9)
    counts = [sorted(set(np.linspace(low, high, steps).round().astype(int).tolist())) for low, high in ends]
    return list(itertools.product(*counts))


def _try_batch(policy: Policy, size: Size, count: int, limit_s: float, memory: int) -> None:
    counts = ", ".join(f"{name} = {value}" for name, value in zip(policy.problem.size_names, size, strict=True))
    task = f"for {'one decision' if count == 1 else f'a batch of {count}'} at {counts}"
    # Cost does not depend on a state's values, so any that are in range will do.
    states = policy.bounds(size).nearest(np.ones((count, *policy.codec.state_shape(size)), np.float32))
    best_s = np.inf
    # The first run at a size also pays for its memory, and any run may lose its caches to another process.
    for _ in range(3):
        start = time.process_time()
        try:
            actions = policy.act(states)
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise runtime_refusal(f"the policy fails {task}", error) from None
        best_s = min(best_s, time.process_time() - start)
        _limit("memory", task, _peak_bytes() - memory, limits.RUN_BYTES)
        if best_s <= limit_s or best_s > 1 + limit_s:
            break
    _limit("time", task, best_s, limit_s)
    if actions.shape != (needed := (count, *policy.codec.action_shape(size))):
        raise BadInput(f'{task} the action has shape {actions.shape}, but codec "{policy.codec.name}" needs {needed}')


def _limit(resource: str, task: str, used: float, limit: float) -> None:
    """Refuse a use of "time", in seconds, or of "memory", in bytes, that is over its limit."""
    if used > limit:
        unit, size = ("ms", 1e-3) if resource == "time" else ("MiB", limits.MIB)
        figures = f"{used / size:.0f} {unit}, and the limit is {limit / size:.0f}"
        raise TooLarge(f"the policy needs too much {resource} {task}: {figures}")


def _peak_bytes() -> int:
    if sys.platform != "linux":
        return 0
    # getrusage would report the parent's peak where that is higher, since it outlives an exec.
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
