"""The CPU time and memory of `xapp-sim replay`, for a busy cell of 16 UEs that reports every second."""

import os
import subprocess
import sys
import tempfile
from itertools import cycle
from pathlib import Path

from msgspec.structs import replace

from benchmarks.scale import scaled
from benchmarks.support.traces import write_recording
from benchmarks.tables import record
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario

SLICES = replace(VIDEO, ues=6), replace(ROBOTS, ues=5), replace(BULK, ues=5)
UES = sum(slice_.ues for slice_ in SLICES)
SIMULATED_S = 1200
"""A longer recording repeats these."""


def write(path, seconds):
    """Write a recording under static ratios, with volumes and drop rates."""
    scenario = Scenario(106, SLICES, measurements="all")
    write_recording(path, scenario, min(seconds, SIMULATED_S), [[0, 100], [30, 100], [0, 25]])
    requests = cycle([line.partition(b",")[2] for line in path.read_bytes().splitlines(keepends=True)])
    with path.open("wb") as file:
        file.writelines(b'{"time_s":%d,%b' % (second, next(requests)) for second in range(seconds))


def main():
    rows = []
    for seconds in scaled((8640, 86_400), (3,)):
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder, "cell.jsonl"), seconds)
            command = [sys.executable, "-m", "simulator", "replay", folder, "--plot", f"{folder}/replay.svg"]
            with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
                _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit("the replay failed")
        cpu_s = usage.ru_utime + usage.ru_stime
        rows.append([seconds / 3600, seconds * UES, cpu_s, seconds * UES / cpu_s, usage.ru_maxrss / 1024])
    record("replay", [("Hours", "g"), "Rows", "CPU seconds", "Rows/s", "Peak memory, MiB"], rows)


if __name__ == "__main__":
    main()
