"""A recorded cell under each method.

One decision follows another, but only through the ratios in force, which are forgotten within a few reports. So a trace
is cut into segments that run as one batch, and each segment first plays the end of the one before, unscored.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.cell.plain import Decide, Traffic, even_split, no_quotas, steer
from simulator.replay.cells import RecordedCell
from xapp.oran.plain_cell import Measured, Ratios
from xapp.problems.arrays import Floats

SEGMENT_REPORTS = 30
WARMUP_REPORTS = 6
_UES_AT_ONCE = 20_000

EVEN_SPLIT, EVEN_MINIMUMS, NO_QUOTAS = "even split", "even minimums", "no quotas"
RECORDED_SPLIT, RECORDED_GRANTS = "recorded split", "recorded grants"


class MethodSeries(NamedTuple):
    """What one method did over time. Each array is (periods, slices), and `min_ratio` is in % of the PRBs."""

    unmet_bps: Floats
    satisfaction: Floats
    min_ratio: Floats


class Replay(NamedTuple):
    """A recorded cell's demand, and what each method did with it."""

    cell: RecordedCell
    offered_bps: Floats
    """(periods, slices)."""
    methods: dict[str, MethodSeries]


def replay(
    cell: RecordedCell,
    deciders: Mapping[str, Decide],
    report_s: float = 1.0,
    load: float = 1.0,
    segment_reports: int = SEGMENT_REPORTS,
) -> Replay:
    """Play a cell under each decider in a closed loop, then under fixed ratios, then as it was recorded."""
    trace, slices = cell.trace, len(cell.trace.slices)
    window = min(max(round(report_s / trace.period_s), 1), cell.periods)
    segment_periods = segment_reports * window
    starts = np.arange(0, cell.periods, segment_periods)
    segments_at_once = max(_UES_AT_ONCE // (cell.padded_ues * window), 1)
    chunk_periods = max(4 * _UES_AT_ONCE // cell.padded_ues, 1)
    steered = {
        name: np.concatenate(
            [
                _run_segments(cell, decide, starts[first : first + segments_at_once], segment_reports, window, load)
                for first in range(0, len(starts), segments_at_once)
            ],
            axis=1,
        )
        for name, decide in deciders.items()
    }

    required_bps = cell.setup(load).required_bps
    offered_bps, chunks = [], []
    for first in range(0, cell.periods, chunk_periods):
        periods = np.arange(first, min(first + chunk_periods, cell.periods))
        traffic, even = cell.traffic(periods, load), even_split(len(periods), slices)
        ratios = {name: Ratios(*by_report[:, periods // window]) for name, by_report in steered.items()}
        ratios[EVEN_SPLIT] = even._replace(most=even.least)
        ratios[EVEN_MINIMUMS], ratios[NO_QUOTAS] = even, no_quotas(len(periods), slices)
        if trace.recorded_share is not None:
            ratios[RECORDED_SPLIT] = cell.recorded_ratios(periods)
        chunk = {name: _score(traffic, traffic.serve(each), required_bps, each.least) for name, each in ratios.items()}
        if trace.granted_prbs is not None and load == 1:
            chunk[RECORDED_GRANTS] = _score(traffic, cell.granted_pct(periods), required_bps, 0 * even.least)
        offered_bps.append(traffic.offered_bps.sum(axis=2))
        chunks.append(chunk)
    methods = {name: MethodSeries(*np.concatenate([chunk[name] for chunk in chunks], axis=1)) for name in chunks[0]}
    return Replay(cell, np.concatenate(offered_bps), methods)


def _score(traffic: Traffic, granted_pct: Floats, required_bps: Floats, min_ratio: Floats) -> Floats:
    unmet_bps = np.maximum(traffic.offered_bps - granted_pct * traffic.bps_per_pct, 0).sum(axis=2)
    return np.array((unmet_bps, traffic.satisfaction(granted_pct, required_bps), min_ratio))


def _run_segments(
    cell: RecordedCell, decide: Decide, starts: NDArray[np.intp], reports: int, window: int, load: float
) -> Floats:
    """The minimum and the maximum in force, as (2, reports of all the segments, slices)."""
    setup = cell.setup(load)
    in_force = first = even_split(len(starts), len(cell.trace.slices))
    history = []
    for report in range(-WARMUP_REPORTS if starts.any() else 0, min(reports, -(-cell.periods // window))):
        if report == 0 and starts[0] == 0:  # The trace's own start has no past.
            in_force.least[0], in_force.most[0] = first.least[0], first.most[0]
        if report >= 0:
            history.append(in_force[:2])
        periods = np.clip((starts[:, None] + report * window + np.arange(window)).ravel(), 0, cell.periods - 1)
        traffic = cell.traffic(periods, load)
        granted_pct = traffic.serve(Ratios(in_force.least.repeat(window, 0), in_force.most.repeat(window, 0)))
        in_force = steer(decide, _over_the_window(traffic, granted_pct, window, setup.prbs), setup, in_force)
    return np.array(history).transpose(1, 2, 0, 3).reshape(2, -1, len(cell.trace.slices))


def _over_the_window(traffic: Traffic, granted_pct: Floats, window: int, prbs: int) -> Measured:
    """A report gives each UE's means over the periods in which it was there."""
    shape = (-1, window, *granted_pct.shape[1:])
    totals = np.array((traffic.seated, traffic.offered_bps, granted_pct, granted_pct * traffic.bps_per_pct))
    present, offered_bps, used_pct, throughput_bps = totals.reshape(4, *shape).sum(axis=2)
    bps_per_pct = np.where(used_pct > 0, throughput_bps / np.maximum(used_pct, 1e-300), 1)
    periods = np.maximum(present, 1)
    return Traffic(present > 0, offered_bps / periods, bps_per_pct).measure(used_pct / periods, prbs)
