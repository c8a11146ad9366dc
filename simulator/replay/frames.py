"""How bursty a slice's traffic is. A recording has only rates, but a packet's delay depends on the burst it came in."""

import dataclasses

import numpy as np

from simulator.replay.loop import Schedule, play, sample
from simulator.replay.series import as_recorded, known_mean
from simulator.replay.slas import scenario_of
from simulator.traces import Trace
from xapp.problems.ran.load import QUEUE_MS

SENSOR, SENSOR_BPS = {"packet_bytes": 100}, 1e5
"""Small packets, and the most that a UE which may have them offers. More would take the others' turns in every slot."""
PATTERNS = ({}, SENSOR, *({"interval_ms": ms} for ms in (4, 8, 12, 16, 24, 33, 50, 100)))
"""What is tried, as keys of a scenario's slice: evenly spaced packets, a sensor's, and frames."""
_SAMPLE_S = 180


def with_frames(trace: Trace) -> Trace:
    """Give each slice that has a delay the pattern whose mean delays under the recorded ratios are nearest to
    the recorded ones. A standing queue says nothing of frames, so a slice that always has one gets none."""
    timed = ["dl_delay_ms" in sla for sla in trace.slas]
    if not any(timed) or trace.delay_ms is None or trace.ratios is None:
        return trace

    def framed(trace: Trace, patterns: list[int]) -> Trace:
        slas = zip(trace.slas, patterns, strict=True)
        return dataclasses.replace(trace, slas=[{**sla, **PATTERNS[pattern]} for sla, pattern in slas])

    telling = ((trace.delay_ms < QUEUE_MS) @ trace.members)[:, timed].any(axis=1)
    if not telling.any():
        return trace
    part = sample(trace.take(np.flatnonzero(telling)), _SAMPLE_S)
    recorded = as_recorded(part, scenario_of(part, {}))
    assert recorded is not None
    assert part.ratios is not None
    tried, errors = np.outer(np.arange(len(PATTERNS)), timed), []
    sending = np.count_nonzero(part.demand_prbs, axis=0) @ part.members
    tried[PATTERNS.index(SENSOR)] *= part.offered_bps.sum(axis=0) <= SENSOR_BPS * sending
    for patterns in tried.tolist():
        scenario = scenario_of(framed(part, patterns), {})
        delay_ms = play(part, scenario, Schedule(part.ratios, part.ue_caps)).delay_ms
        real_ms = recorded.delay_ms[np.arange(len(delay_ms)) * len(part.time_s) // len(delay_ms)]
        factors = delay_ms / np.where((real_ms > 0) & (real_ms < QUEUE_MS), real_ms, np.nan)
        errors.append(known_mean(abs(np.log(factors)).clip(max=1)))
    return framed(trace, tried[np.argmin(errors, axis=0), np.arange(len(timed))].tolist())
