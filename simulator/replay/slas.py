"""The scenario under which a trace is played: its slices, each with an SLA."""

import dataclasses
import math
from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from simulator.traces import Trace
from xapp.errors import BadInput
from xapp.problems.ran.scenario import MAX_SLICES, MAX_UES, STEP_S, Scenario, Slice

NEED_QUANTILE = 0.95
"""Where nothing says what a slice's UE needs, it is this quantile of what its UEs offered while they sent."""
MAX_BPS = 1e10
_CLOCK_ERROR = 0.03

type Stated = Mapping[str, Mapping[str, float]]
"""By the key of an SLA, or "offer_bps", and then by slice name, the values that override the trace's."""


def with_stated(trace: Trace, stated: Stated) -> Trace:
    """Return the trace with an SLA for each slice, and with what the user stated in place of what it has."""
    slas, demand_prbs = [], trace.demand_prbs
    for index, name in enumerate(trace.slices):
        sla = dict(trace.slas[index] if trace.slas else {"dl_bps": _usual_bps(trace, index)})
        sla |= {key: by_slice[name] for key, by_slice in stated.items() if name in by_slice}
        if offer_bps := sla.pop("offer_bps", None):
            assumed = trace.assumed & (trace.slice_of == index)
            demand_prbs = np.where(assumed, offer_bps / trace.bps_per_prb, demand_prbs)
        slas.append(sla)
    # Reports come a little early or late, which must not make a replay's reports drift against the recorded ones.
    whole_s = _whole_steps(trace.period_s)
    period_s = whole_s if math.isclose(whole_s, trace.period_s, rel_tol=_CLOCK_ERROR) else trace.period_s
    return dataclasses.replace(trace, slas=slas, demand_prbs=demand_prbs, period_s=period_s)


def with_load(trace: Trace, load: float) -> Trace:
    """Return the trace with its demand and its needs multiplied. Nothing was recorded at another load."""
    if load == 1:
        return trace
    slas = [{**sla, "dl_bps": min(sla["dl_bps"] * load, MAX_BPS)} if "dl_bps" in sla else sla for sla in trace.slas]
    return dataclasses.replace(trace, demand_prbs=trace.demand_prbs * load, granted_prbs=None, slas=slas)


def scenario_of(trace: Trace, stated: Stated, report_s: float | None = None) -> Scenario:
    """Return the scenario for a trace's downlink. By default it reports as often as a recording, or every second."""
    if not 1 <= (count := len(trace.slices)) <= min(MAX_SLICES, trace.prbs):
        raise BadInput(
            f"{trace.name}: has {count} slices, expected 1 to {min(MAX_SLICES, trace.prbs)}. "
            "Say which UE is in which with --slice NAME=UE,UE."
        )
    if (ues := np.count_nonzero(trace.slice_of >= 0)) > MAX_UES:
        raise BadInput(
            f"{trace.name}: its slices have {ues} UEs, but the limit is {MAX_UES}. Choose them with --slice."
        )
    slices = tuple(
        replace(Slice(sst=index + 1, name=name), **{**sla, "ul_bps": None, "ul_delay_ms": None})
        for index, (name, sla) in enumerate(zip(trace.slices, with_stated(trace, stated).slas, strict=True))
    )
    floors = [slice_.floor_prb_ratio or 0 for slice_ in slices]
    if sum(floors) > 100 or any(np.greater(floors, [slice_.ceiling_prb_ratio or 100 for slice_ in slices])):
        raise BadInput(f"{trace.name}: its slices' floor_prb_ratio add up to more than 100, or one passes its ceiling")
    period_s = _whole_steps(report_s or trace.settings.get("period_s", 1.0))
    return Scenario(**{**trace.settings, "prbs": trace.prbs, "slices": slices, "period_s": period_s})


def _whole_steps(seconds: float) -> float:
    return round(max(math.floor(seconds / STEP_S + 0.5), 1) * STEP_S, 9)


def _usual_bps(trace: Trace, index: int) -> float:
    own = trace.slice_of == index
    offered_bps = trace.demand_prbs[:, own] * trace.bps_per_prb[:, own]
    return float(np.quantile(offered_bps[offered_bps > 0], NEED_QUANTILE)) if offered_bps.any() else 0.0
