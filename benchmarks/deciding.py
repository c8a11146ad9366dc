"""CPU time from parsed reports to checked and written decisions, with no transport: python -m benchmarks.deciding"""

import time
import timeit

import numpy as np

from benchmarks.policies import cases
from benchmarks.scale import scaled
from benchmarks.tables import record
from xapp.policy.policy import Policy
from xapp.policy.shipped import shipped_files
from xapp.problems import get_problem
from xapp.problems.aoi.messages import AoiReport
from xapp.problems.aoi.scenario import MAX_NODES, MAX_PRBS, Scenario


def least_us(problem, decide, reports):
    """Return the least CPU time, in µs, that deciding these reports as one batch takes."""

    def answer():
        batch = problem.stack(reports)
        decisions = decide(batch)
        return problem.feasible(decisions, batch), problem.write_decisions(decisions, batch)

    return min(timeit.repeat(answer, timer=time.process_time, number=1, repeat=scaled(5, 1))) * 1e6


def figures(problem, decide, reports):
    """Return the median and the slowest time of one report, and the time of a row in a batch, in µs."""
    alone_us = [least_us(problem, decide, [report]) for report in reports]
    return np.median(alone_us), max(alone_us), least_us(problem, decide, reports) / len(reports)


def hardest_aoi():
    """Return the costliest reports: every node is due, all rank the PRBs alike, and together they pass the cap."""
    gain, scenario = [np.linspace(1.01, 1, MAX_PRBS).tolist()] * MAX_NODES, Scenario(max_power_dbm=-50)
    return [
        AoiReport([0] * MAX_NODES, [99] * MAX_NODES, [rate_bps] * MAX_NODES, gain, scenario=scenario)
        for rate_bps in (1e6, 1e7, 1e8, 4e8, 1e9)
    ]


def main():
    rows = []
    for label, requests in cases():
        if requests[0].state is None:
            policy = Policy(shipped_files()[requests[0].policy].read_bytes())
            problem, reports = policy.problem, [request.report for request in requests]
            rows.append((label, *figures(problem, policy.decide, reports), *figures(problem, problem.rule, reports)))
    aoi = get_problem("aoi")
    rows.append(("The hardest `aoi` reports", None, None, None, *figures(aoi, aoi.rule, hardest_aoi())))
    head = ("Median, µs", "Slowest, µs", "A row of a batch, µs")
    record("deciding", ("Request", *head, *(f"Rule: {each.lower()}" for each in head)), rows)


if __name__ == "__main__":
    main()
