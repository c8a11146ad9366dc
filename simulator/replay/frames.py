"""How bursty a slice's traffic is. A recording has only rates, but a packet's delay depends on the burst it came in."""

import dataclasses

import numpy as np

from simulator.replay.loop import Schedule, play, sample
from simulator.replay.series import as_recorded, known_mean
from simulator.replay.slas import scenario_of
from simulator.traces import Trace
from xapp.problems.ran.load import QUEUE_MS

INTERVALS_MS = (0, 4, 8, 12, 16, 24, 33, 50, 100)
"""The times between two frames that are tried. 0 is evenly spaced packets."""
_SAMPLE_S = 180


def with_frames(trace: Trace) -> Trace:
    """Give each slice that has a delay the `interval_ms` whose mean delays under the recorded ratios are nearest to
    the recorded ones. A standing queue says nothing of frames, so a slice that always has one gets none."""
    timed = ["dl_delay_ms" in sla for sla in trace.slas]
    if not any(timed) or trace.delay_ms is None or trace.ratios is None:
        return trace

    def framed(trace: Trace, intervals_ms: list[int]) -> Trace:
        slas = zip(trace.slas, intervals_ms, strict=True)
        return dataclasses.replace(trace, slas=[{**sla, "interval_ms": ms} if ms else sla for sla, ms in slas])

    telling = ((trace.delay_ms < QUEUE_MS) @ trace.members)[:, timed].any(axis=1)
    if not telling.any():
        return trace
    part = sample(trace.take(np.flatnonzero(telling)), _SAMPLE_S)
    recorded = as_recorded(part, scenario_of(part, {}))
    assert recorded is not None
    assert part.ratios is not None
    errors = []
    for interval_ms in INTERVALS_MS:
        scenario = scenario_of(framed(part, [interval_ms * each for each in timed]), {})
        delay_ms = play(part, scenario, Schedule(part.ratios, part.ue_caps)).delay_ms
        real_ms = recorded.delay_ms[np.arange(len(delay_ms)) * len(part.time_s) // len(delay_ms)]
        factors = delay_ms / np.where((real_ms > 0) & (real_ms < QUEUE_MS), real_ms, np.nan)
        errors.append(known_mean(abs(np.log(factors)).clip(max=1)))
    return framed(trace, (np.take(INTERVALS_MS, np.argmin(errors, axis=0)) * timed).tolist())
