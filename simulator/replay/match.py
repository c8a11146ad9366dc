"""How closely a replay under the recorded ratios matches what was recorded."""

import msgspec
import numpy as np

from simulator.replay.loop import Schedule, play
from simulator.replay.series import Series, as_recorded
from simulator.replay.slas import scenario_of
from simulator.traces import Trace
from xapp.problems.arrays import Floats


class SliceMatch(msgspec.Struct):
    """One slice, as it was recorded and as it was replayed. A delay is the median of the reports' means."""

    slice: str
    recorded_bps: float
    replayed_bps: float
    error: float
    """The replayed throughput over the recorded one, less 1."""
    recorded_delay_ms: float | None
    """None unless the slice's SLA has a delay, like the next."""
    replayed_delay_ms: float | None
    frame_ms: float | None
    """The time between two frames that fits the recorded delays, or None for evenly spaced packets."""
    assumed_share: float
    """Of the reports in which the slice had data, the share in which some UE's offer is an assumption."""
    assumed_bps: float | None
    """The mean of those UEs' assumed offers."""


def match(trace: Trace, played: Series | None = None) -> list[SliceMatch]:
    """Compare each slice. `played` is the trace under its recorded ratios, if the caller has that already."""
    scenario = scenario_of(trace, {})
    if trace.ratios is None or not (recorded := as_recorded(trace, scenario)):
        return []
    played = played or play(trace, scenario, Schedule(trace.ratios, trace.ue_caps))
    matches = []
    for index, (name, sla) in enumerate(zip(trace.slices, trace.slas, strict=True)):
        real_bps, replayed_bps = (float(each.sent_bps[:, index].mean()) for each in (recorded, played))
        delays_ms = (_median(each.delay_ms[:, index]) if "dl_delay_ms" in sla else None for each in (recorded, played))
        assumed = trace.assumed & (trace.slice_of == index)
        assumed_bps = trace.demand_prbs[assumed] * trace.bps_per_prb[assumed]
        matches.append(
            SliceMatch(
                name,
                real_bps,
                replayed_bps,
                # A packet or two more in a slice that is all but idle is no error.
                (replayed_bps - real_bps) / max(real_bps, 2e4),
                next(delays_ms),
                next(delays_ms),
                sla.get("interval_ms"),
                int(assumed.any(axis=1).sum()) / max(int(np.count_nonzero(recorded.offered_bps[:, index])), 1),
                float(assumed_bps.mean()) if assumed_bps.size else None,
            )
        )
    return matches


def _median(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if known.size else None
