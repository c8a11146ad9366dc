"""CPU time of the `cell` problem, without the transport: python -m benchmarks.speed_cell"""

import time

import gymnasium
import numpy as np

from simulator.cell import WORLD
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.scenario import MAX_SLICES, Scenario, Slice

ROWS = 256


def least_s(work, *arguments):
    """Of three tries."""
    times_s = []
    for _ in range(3):
        began = time.process_time()
        work(*arguments)
        times_s.append(time.process_time() - began)
    return min(times_s)


def answer(decide, messages):
    batch = PROBLEM.stack(messages)
    decisions = decide(batch)
    return PROBLEM.feasible(decisions, batch), PROBLEM.write_decisions(decisions, batch)


def main():
    ours, paper = (Policy(shipped_files()[name].read_bytes()).decide for name in ("cell", "qgjra"))
    print("method  slices  median µs  p99 µs  µs a row of 256")
    for slices, methods in (
        (Scenario().slices, {"cell": ours, "qgjra": paper}),
        ((Slice(),) * 8, {"cell": ours}),
        ((Slice(),) * MAX_SLICES, {}),
    ):
        world = WORLD(Scenario(ues=80, slices=slices), ROWS, np.random.default_rng(0))
        world.reset()
        messages = PROBLEM.unstack(world.reports())
        for name, decide in (methods | {"rule": PROBLEM.rule}).items():
            median, p99 = np.percentile([least_s(answer, decide, [each]) * 1e6 for each in messages], [50, 99])
            print(
                f"{name:8}{len(slices):6}{median:11.0f}{p99:8.0f}{least_s(answer, decide, messages) * 1e6 / ROWS:17.1f}"
            )

    envs = gymnasium.make_vec("xapp/Cell-v0", ROWS)
    envs.reset(seed=0)
    actions, steps = envs.action_space.sample(), envs.world.episode_steps
    # The step after the episode's last is the reset, which costs time and counts for nothing.
    episode_s = least_s(lambda: [envs.step(actions) for _ in range(steps + 1)])
    print(f"{ROWS} environments: {steps * ROWS / episode_s:,.0f} steps a second")
    full = WORLD(Scenario(ues=120), ROWS, np.random.default_rng(0))
    full.reset()
    print(f"The optimum at 120 UEs: {least_s(full.best_score) * 1e3 / ROWS:.2f} ms a cell")


if __name__ == "__main__":
    main()
