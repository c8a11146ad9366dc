"""The scenario under which a trace is played: its slices, each with an SLA."""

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

type Stated = Mapping[str, Mapping[str, float]]
"""By the key of an SLA and then by slice name, the values that override the trace's."""


def scenario_of(trace: Trace, stated: Stated, report_s: float = 1.0, load: float = 1.0) -> Scenario:
    """Return the scenario for a trace, with every need multiplied by `load`."""
    if not 1 <= (count := len(trace.slices)) <= min(MAX_SLICES, trace.prbs):
        raise BadInput(
            f"{trace.name}: has {count} slices, expected 1 to {min(MAX_SLICES, trace.prbs)}. "
            "Say which UE is in which with --slice NAME=UE,UE."
        )
    if (ues := np.count_nonzero(trace.slice_of >= 0)) > MAX_UES:
        raise BadInput(
            f"{trace.name}: its slices have {ues} UEs, but the limit is {MAX_UES}. Choose them with --slice."
        )
    slices = []
    for index, name in enumerate(trace.slices):
        sla = dict(trace.slas[index] if trace.slas else {"dl_bps": _usual_bps(trace, index)})
        sla |= {key: by_slice[name] for key, by_slice in stated.items() if name in by_slice}
        if "dl_bps" in sla:
            sla["dl_bps"] = min(sla["dl_bps"] * load, MAX_BPS)
        slices.append(replace(Slice(sst=index + 1, name=name), **sla))
    return Scenario(
        prbs=trace.prbs, slices=tuple(slices), period_s=max(math.floor(report_s / STEP_S + 0.5), 1) * STEP_S
    )


def _usual_bps(trace: Trace, index: int) -> float:
    own = trace.slice_of == index
    offered_bps = trace.demand_prbs[:, own] * trace.bps_per_prb[:, own]
    return float(np.quantile(offered_bps[offered_bps > 0], NEED_QUANTILE)) if offered_bps.any() else 0.0
