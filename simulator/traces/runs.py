"""Tell apart the runs (separate experiments) that one folder of Colosseum files holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simulator.traces.trace import MAX_GAP_MS, utc
from xapp.problems.arrays import Floats


class UeLog(NamedTuple):
    """The rows of one UE under one header of one file."""

    path: Path
    ue: str
    table: Floats
    """(columns, rows) in order of time. Column 0 is the time in ms."""
    notes: Counter[str]
    """The rows that were left out of the file. All of its logs share this counter."""


def split_runs(logs: Sequence[UeLog]) -> Iterator[tuple[str, list[UeLog]]]:
    """Yield the name and the logs of each run.

    A run ends where no UE reports for `MAX_GAP_MS`. An IMSI is attached only once, so two different logs of it over the
    same time are also of different runs.
    """
    times_ms = np.sort(np.concatenate([log.table[0] for log in logs]))
    starts_ms = times_ms[np.diff(times_ms, prepend=-np.inf) > MAX_GAP_MS]
    sessions: dict[float, list[UeLog]] = defaultdict(list)
    for log in logs:
        starts, first_rows = np.unique(np.searchsorted(starts_ms, log.table[0], "right") - 1, return_index=True)
        for start, table in zip(starts, np.split(log.table, first_rows[1:], axis=1), strict=True):
            sessions[starts_ms[start]].append(log._replace(table=table))
    for start_ms, session in sorted(sessions.items()):
        runs = _without_overlap(session)
        for number, run in enumerate(runs, start=1):
            path = run[0].path
            name = str(path if all(log.path == path for log in run) else path.parent)
            name += f" from {utc(start_ms)}" * (len(sessions) > 1)
            yield name + f", overlapping run {number} of {len(runs)}" * (len(runs) > 1), run


def _without_overlap(logs: list[UeLog]) -> list[list[UeLog]]:
    """Put each log in the first run that has no other rows of its UE at that time."""
    runs: dict[int, list[UeLog]] = defaultdict(list)
    latest: dict[tuple[int, str], Floats] = {}
    for log in sorted(logs, key=lambda log: log.table[0, 0]):
        run = 0
        while (earlier := latest.get((run, log.ue))) is not None and _conflict(earlier, log.table):
            run += 1
        runs[run].append(log)
        if earlier is None or earlier[0, -1] < log.table[0, -1]:
            latest[run, log.ue] = log.table
    return list(runs.values())


def _conflict(earlier: Floats, later: Floats) -> bool:
    """Whether two logs differ over the time that both cover. A copy, whole or in part, does not."""
    start_ms, end_ms = later[0, 0], min(earlier[0, -1], later[0, -1])
    if start_ms >= end_ms:
        return False
    first, second = (
        set(map(tuple, np.nan_to_num(table[:, (table[0] >= start_ms) & (table[0] <= end_ms)].T).tolist()))
        for table in (earlier, later)
    )
    return not (first <= second or second <= first)
