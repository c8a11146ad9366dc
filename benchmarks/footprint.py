"""Start-up time, memory and idle CPU, and the simulator's rate."""

import subprocess
import sys
import time
import timeit
from functools import partial

import gymnasium

import simulator  # noqa: F401  Registers the environments.
from benchmarks.harness import cpu_s, pinned_xapp, resident_mb
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp import plugins

IDLE_S = scaled(5, 0.01)
NETWORKS = scaled(1024, 2)


def command_s(module: str) -> float:
    """Return the shortest time that a command's `--help` takes."""
    run = partial(subprocess.run, [sys.executable, "-m", module, "--help"], check=True, capture_output=True)
    return min(timeit.repeat(run, number=1, repeat=scaled(2, 1)))


def steps_per_s(problem: str) -> float:
    """Return the steps that a problem's vector environment takes in a second of CPU time."""
    networks = gymnasium.make_vec(f"xapp/{problem.capitalize()}-v0", NETWORKS)
    networks.reset(seed=0)
    actions, steps, started = networks.action_space.sample(), 0, time.process_time()
    while time.process_time() - started < scaled(1.5, 0) or not steps:
        networks.step(actions)
        steps += NETWORKS
    return steps / (time.process_time() - started)


def main() -> None:
    started = time.perf_counter()
    with pinned_xapp() as xapp:
        rows = [("`xapp serve`, until ready, s", time.perf_counter() - started)]
        rows.append(("Resident memory, MB", resident_mb(xapp.process.pid)))
        busy_s = cpu_s(xapp.process.pid)
        time.sleep(IDLE_S)
        rows.append(("CPU when idle, % of a core", (cpu_s(xapp.process.pid) - busy_s) / IDLE_S * 100))
    for name, module in (("xapp", "xapp"), ("xapp-sim", "simulator"), ("xapp-train", "trainer")):
        rows.append((f"`{name} --help`, s", command_s(module)))
    rows += [
        (f"`{name}` environment, {NETWORKS} networks, steps a CPU second", steps_per_s(name))
        for name in plugins.names(plugins.PROBLEMS)
    ]
    record("footprint", ("Measure", "Value"), rows)


if __name__ == "__main__":
    main()
