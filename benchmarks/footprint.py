"""Start-up time, memory and idle CPU, and the simulator's rate."""

import subprocess
import sys
import time

import gymnasium

import simulator  # noqa: F401  Registers the environments.
from benchmarks.harness import cpu_s, pinned_xapp, print_table, resident_mb
from xapp import plugins

IDLE_S = 5
NETWORKS = 1024


def command_s(module: str) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", module, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


def steps_per_s(problem: str) -> float:
    networks = gymnasium.make_vec(f"xapp/{problem.capitalize()}-v0", NETWORKS)
    networks.reset(seed=0)
    actions, steps, started = networks.action_space.sample(), 0, time.process_time()
    while time.process_time() - started < 1.5:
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
        rows.append((f"`{name} --help`, s", min(command_s(module) for _ in range(2))))
    rows += [
        (f"`{name}` environment, {NETWORKS} networks, steps a CPU second", steps_per_s(name))
        for name in plugins.names(plugins.PROBLEMS)
    ]
    print_table("Footprint", ("Measure", "Value"), rows)


if __name__ == "__main__":
    main()
