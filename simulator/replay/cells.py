"""Turn a trace into the traffic of a simulated cell."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from simulator.cell.plain import Traffic
from simulator.traces import Trace
from xapp.errors import BadInput
from xapp.oran.plain_cell import Ratios, Setup
from xapp.problems.arrays import Floats
from xapp.problems.cell.scenario import MAX_SLICES

REQUIRED_QUANTILE = 0.95
"""Where nothing says what a slice's UE needs, it is this quantile of what its UEs offered while they sent."""
_MAX_BPS = 1e10


class RecordedCell:
    """A trace's UEs, packed into padded (slice, UE) arrays. UEs in no slice are left out.

    `ue_bps` gives the rate that one UE needs, by slice name, and overrides the trace.
    """

    def __init__(self, trace: Trace, ue_bps: Mapping[str, float] | None = None) -> None:
        count = len(trace.slices)
        if not 1 <= count <= min(MAX_SLICES, trace.prbs):
            raise BadInput(
                f"{trace.name}: has {count} slices, expected 1 to {min(MAX_SLICES, trace.prbs)}. "
                "Say which UE is in which with --slice NAME=UE,UE."
            )
        self.trace = trace
        self.periods = len(trace.time_s)
        members = [np.flatnonzero(trace.slice_of == index) for index in range(count)]
        self._columns = np.zeros((count, max(1, *map(len, members))), np.intp)
        self._ue_mask = np.zeros(self._columns.shape, bool)
        self.padded_ues = self._columns.size
        required_bps = []
        for index, (name, columns) in enumerate(zip(trace.slices, members, strict=True)):
            self._columns[index, : len(columns)], self._ue_mask[index, : len(columns)] = columns, True
            offered_bps = trace.demand_prbs[:, columns] * trace.bps_per_prb[:, columns]
            if ue_bps and name in ue_bps:
                required_bps.append(ue_bps[name])
            elif trace.ue_bps is not None:
                required_bps.append(trace.ue_bps[index])
            else:
                required_bps.append(
                    np.quantile(offered_bps[offered_bps > 0], REQUIRED_QUANTILE) if offered_bps.any() else 0
                )
        self.required_bps: Floats = np.array(required_bps, float)

    def setup(self, load: float = 1.0) -> Setup:
        """Return the cell's size and each slice's required rate, times `load`."""
        return Setup(self.trace.prbs, np.minimum(self.required_bps * load, _MAX_BPS)[None, :, None])

    def traffic(self, periods: NDArray[np.intp], load: float = 1.0) -> Traffic:
        """Return these periods as a batch of cells, with their demand times `load`. An absent UE is masked."""
        trace, at = self.trace, (periods[:, None, None], self._columns)
        present, bps_per_prb = trace.present[at] & self._ue_mask, trace.bps_per_prb[at]
        return Traffic(
            present, trace.demand_prbs[at] * present * (load * bps_per_prb), bps_per_prb * (trace.prbs / 100)
        )

    def recorded_ratios(self, periods: NDArray[np.intp]) -> Ratios:
        """Return the recorded PRB ratios in %: fixed shares for Colosseum, and minimums for a bridge's recording."""
        assert self.trace.recorded_share is not None
        least = 100 * self.trace.recorded_share[periods]
        unsliced = (self.trace.ue_bps is not None) | ~least.any(axis=1, keepdims=True)
        return Ratios(least, np.where(unsliced, 100.0, least))

    def granted_pct(self, periods: NDArray[np.intp]) -> Floats:
        """Return the recorded grants, as (periods, slices, UEs), in % of the cell's PRBs."""
        assert self.trace.granted_prbs is not None
        return self.trace.granted_prbs[periods[:, None, None], self._columns] * self._ue_mask * (100 / self.trace.prbs)
