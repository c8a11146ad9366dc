"""Plays a trace through the slot-level cell under one method.

A queue drains within a report or two, so a long trace is cut into segments that run as one batch of cells.
"""

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from simulator.ran.cells import Cells, Served
from simulator.ran.recorded import RecordedTraffic, starts_of
from simulator.ran.rewards import slice_misses
from simulator.ran.traffic import Traffic
from simulator.ran.world import RanWorld
from simulator.replay.series import Series
from simulator.traces import Trace
from xapp.problems.arrays import Floats
from xapp.problems.ran.batch import MAX, MIN, Decisions, Reports
from xapp.problems.ran.scenario import STEP_S, Scenario

SEGMENT_REPORTS = 100
MAX_UES_AT_ONCE = 2000
_STRETCH = 4


class Schedule(NamedTuple):
    """Limits that no report changes, in percent."""

    ratios: Floats
    """(slices, 2), or that for each of the trace's periods."""
    ue_caps: Floats | None = None
    """(periods, UEs)."""


type Method = Schedule | Callable[[Reports], Decisions]


def play(trace: Trace, scenario: Scenario, method: Method) -> Series:
    """Return what a method makes of each report of the trace."""
    periods, reports = len(trace.time_s), _reports(trace, scenario)
    segments = max(min(min(reports, periods) // SEGMENT_REPORTS, MAX_UES_AT_ONCE // len(trace.ues)), 1)
    if isinstance(method, Schedule):
        ratios = np.broadcast_to(method.ratios, (periods, len(trace.slices), 2))
        steps = _open_loop(trace, scenario, segments, lambda at: ratios[at], method.ue_caps)
    else:
        steps = _closed_loop(trace, scenario, segments, method)
    first = starts_of(trace, segments) * reports // periods
    table = np.empty((len(Series._fields), reports, len(trace.slices)))
    # A segment's first report only fills its queues. The segment before it plays that one again, and scores it.
    for step, series in enumerate(islice(steps, int(np.diff(first, append=reports).max())), start=1):
        table[:, (first + step) % reports] = series
    return Series(*table)


def play_each(trace: Trace, scenario: Scenario, candidates: Floats) -> Series:
    """Play the whole trace under each of some fixed ratios. The arrays are (candidates, reports, slices)."""
    steps = _open_loop(trace, scenario, len(candidates), lambda _: candidates, None)
    return Series(*np.stack(list(islice(steps, _reports(trace, scenario))), axis=2))


def sample(trace: Trace, seconds: float) -> Trace:
    """Return short stretches from all over a trace that last about so long together, or all of a shorter trace."""
    length = math.ceil(_STRETCH / trace.period_s)
    stretches = math.ceil(seconds / trace.period_s / length)
    if stretches * length >= len(trace.time_s):
        return trace
    return trace.take((starts_of(trace, stretches)[:, None] + np.arange(length)).ravel())


def _reports(trace: Trace, scenario: Scenario) -> int:
    return max(math.ceil(len(trace.time_s) * trace.period_s / scenario.period_s - 1e-6), 1)


def _closed_loop(
    trace: Trace, scenario: Scenario, count: int, decide: Callable[[Reports], Decisions]
) -> Iterator[Series]:
    world = RanWorld(scenario, count, np.random.default_rng(0), trace)
    world.reset()
    while True:
        decisions = decide(world.reports())
        yield _measure(world.step(decisions).served, world.traffic, decisions.ratios)


def _open_loop(
    trace: Trace, scenario: Scenario, count: int, ratios_at: Callable[[np.ndarray], Floats], ue_caps: Floats | None
) -> Iterator[Series]:
    """Packets arrive as in the closed loop, but no report is written, and ratios and caps can hold together."""
    rng, steps = np.random.default_rng(0), round(scenario.period_s / STEP_S)
    traffic = RecordedTraffic(trace, scenario, count, rng)
    cells = Cells(traffic.layout, rng)

    def step() -> Series:
        at = traffic.coming_periods(steps)[steps // 2]
        ratios = ratios_at(at)
        cells.control(ratios[..., MIN], ratios[..., MAX], 100 if ue_caps is None else ue_caps[at][:, traffic.ues])
        return _measure(cells.run(traffic.next_period(steps)), traffic, ratios)

    step()
    while True:
        yield step()


def _measure(served: Served, traffic: Traffic, ratios: Floats) -> Series:
    """One report of each cell, as (cells, slices)."""
    layout = traffic.layout
    members = np.eye(layout.slices)[layout.slice_of]
    delay_bit_ms = served.delay_sum_ms * 8 * np.asarray(layout.packet_bytes)
    admitted, sent, dropped, delay = (
        each[:, 0] @ members / served.period_s
        for each in (served.admitted_bits, served.sent_bits, served.dropped_bits, delay_bit_ms)
    )
    misses, active = slice_misses(served, traffic.slas, layout.slice_of)
    delay_ms = delay / np.where(delay > 0, sent, np.nan)
    return Series(
        admitted + dropped, sent, dropped, np.where(active, misses, np.nan), delay_ms, *ratios.transpose(2, 0, 1)
    )
