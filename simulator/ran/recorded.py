"""A recorded trace as the traffic of simulated cells."""

import numpy as np

from simulator.ran.cells import Conditions
from simulator.ran.radio import FRAMES
from simulator.ran.records import STEADY
from simulator.ran.traffic import Traffic, layout_of, slas_of
from simulator.traces import Trace
from xapp.errors import BadInput
from xapp.problems.ran.scenario import STEP_S, Scenario


class RecordedTraffic(Traffic):
    """`count` cells that play one trace's downlink in a loop, from starts that are spread evenly over it.

    The trace gives the PRBs, the UEs, their demand and their channels. The scenario gives the gNB, and an SLA for
    each of the trace's slices, by name. A UE sends its demand evenly over each of the trace's periods.
    """

    def __init__(self, trace: Trace, scenario: Scenario, count: int, rng: np.random.Generator) -> None:
        names = [part.label for part in scenario.slices]
        if sorted(names) != sorted(trace.slices):
            raise BadInput(f"the trace has the slices {', '.join(trace.slices)}, but the scenario {', '.join(names)}")
        # The last item is for UEs in no slice, which are left out.
        slice_of = np.array([*map(names.index, trace.slices), len(names)])[trace.slice_of]
        self._ues = np.argsort(slice_of, kind="stable")[: np.count_nonzero(slice_of < len(names))]
        self._trace, self._step = trace, 0
        self._starts = np.arange(count) * len(trace.time_s) // count
        self._slots_per_s = FRAMES[scenario.duplex].data_slots_per_s(uplink=False)
        self.exists = np.ones((count, len(self._ues)), bool)
        self.slas = slas_of(scenario, count, 1, rng)
        packet_bytes = np.array([part.packet_bytes or 1400 for part in scenario.slices])[slice_of[self._ues]]
        self.layout = layout_of(
            scenario,
            self.slas,
            np.full(count, trace.prbs),
            slice_of[self._ues],
            np.array(STEADY),
            np.zeros(1),
            packet_bytes,
        )

    def next_period(self, steps: int) -> Conditions:
        trace = self._trace
        elapsed = ((self._step + np.arange(steps) + 0.5) * STEP_S // trace.period_s).astype(np.int64)
        self._step += steps
        at = ((elapsed[:, None] + self._starts) % len(trace.time_s))[..., None, None], self._ues
        bps_per_prb = trace.bps_per_prb[at]
        return Conditions(trace.demand_prbs[at] * bps_per_prb, bps_per_prb / self._slots_per_s, trace.present[at])
