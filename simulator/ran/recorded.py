"""A recorded trace as the traffic of simulated cells."""

import numpy as np

from simulator.ran.cells import Conditions, Ints
from simulator.ran.radio import FRAMES
from simulator.ran.records import TRAFFIC
from simulator.ran.traffic import Traffic, layout_of, slas_of
from simulator.traces import Trace
from xapp.errors import BadInput
from xapp.problems.ran.scenario import STEP_S, Scenario


def starts_of(trace: Trace, count: int) -> Ints:
    """The periods of a trace at which `count` cells begin to play it."""
    return np.arange(count) * len(trace.time_s) // count


class RecordedTraffic(Traffic):
    """`count` cells that play one trace's downlink in a loop, from starts that are spread evenly over it.

    The trace gives the PRBs, the UEs, their demand and their channels. The scenario gives the gNB, and an SLA for
    each of the trace's slices, by name. A UE sends its demand evenly over each of the trace's periods, or in frames if
    its slice has an `interval_ms`.
    """

    def __init__(self, trace: Trace, scenario: Scenario, count: int, rng: np.random.Generator) -> None:
        names = [part.label for part in scenario.slices]
        if sorted(names) != sorted(trace.slices):
            raise BadInput(f"the trace has the slices {', '.join(trace.slices)}, but the scenario {', '.join(names)}")
        # The last item is for UEs in no slice, which are left out.
        slice_of = np.array([*map(names.index, trace.slices), len(names)])[trace.slice_of]
        self.ues = np.argsort(slice_of, kind="stable")[: np.count_nonzero(slice_of < len(names))]
        """For each place in the layout, the trace's column."""
        self._trace, self._step = trace, 0
        self._starts = starts_of(trace, count)
        self._slots_per_s = FRAMES[scenario.duplex].data_slots_per_s(uplink=False)
        self.exists = np.ones((count, len(self.ues)), bool)
        self.slas = slas_of(scenario, count, 1, rng)
        slice_of = slice_of[self.ues]
        packet_bytes = np.array([part.packet_bytes or 1400 for part in scenario.slices])[slice_of]
        interval_ms = np.array([np.mean(part.interval_ms or 0) for part in scenario.slices])[slice_of]
        traffic = np.where(interval_ms > 0, TRAFFIC.index("frames"), TRAFFIC.index("steady"))
        prbs = np.full(count, trace.prbs)
        self.layout = layout_of(scenario, self.slas, prbs, slice_of, traffic, interval_ms, packet_bytes)

    def coming_periods(self, steps: int) -> Ints:
        """The trace's period in each of the next so many steps, as (steps, C)."""
        elapsed = ((self._step + np.arange(steps) + 0.5) * STEP_S // self._trace.period_s).astype(np.int64)
        return (elapsed[:, None] + self._starts) % len(self._trace.time_s)

    def next_period(self, steps: int) -> Conditions:
        trace, at = self._trace, (self.coming_periods(steps)[..., None, None], self.ues)
        self._step += steps
        bps_per_prb = trace.bps_per_prb[at]
        return Conditions(trace.demand_prbs[at] * bps_per_prb, bps_per_prb / self._slots_per_s, trace.present[at])
