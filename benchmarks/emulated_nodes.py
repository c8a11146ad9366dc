"""The time of a step of `xapp-sim run` with many nodes, and its memory: python -m benchmarks.emulated_nodes"""

import json
import os
import subprocess
import sys
import time

import numpy as np

from benchmarks.harness import running_xapp
from benchmarks.scale import scaled
from benchmarks.support.processes import environment
from benchmarks.tables import record

# UEs join a cell throughout its episode of ten steps, so the last ones take longest.
RUNS = scaled(
    [("cell", 100_000, 10), ("cell", 10_000, 10), ("aoi", 10_000, 5), ("backhaul", 10_000, 5), ("ran", 10_000, 3)],
    [("cell", 2, 1)],
)


def measure(xapp, problem, nodes, steps):
    """Return the mean and the longest step in seconds, of which the first includes the start, and the peak MiB."""
    options = {"--url": xapp.url, "--nodes": nodes, "--steps": steps, "--seed": 0, "--every": 0.05}
    command = [sys.executable, "-m", "simulator", "run", problem, "--json", *(f"{k}={v}" for k, v in options.items())]
    started_s = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as process:
        lines = [(time.perf_counter(), json.loads(line)) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    assert not status, "the run failed"
    times_s, results = zip(*lines, strict=True)
    assert results[-1]["decisions"] == nodes * steps, "answers were missed"
    return (times_s[-1] - started_s) / steps, np.diff([started_s, *times_s]).max(), usage.ru_maxrss / 1024


def main():
    with running_xapp() as xapp:
        rows = [(f"`{problem}`", nodes, *measure(xapp, problem, nodes, steps)) for problem, nodes, steps in RUNS]
    record("emulated_nodes", ("Problem", "Nodes", "Mean step, s", "Longest, s", "Peak memory, MiB"), rows)


if __name__ == "__main__":
    main()
