"""The cell in the fluid limit: traffic flows evenly, and round robin holds as an average over time."""

from typing import NamedTuple

import numpy as np

from xapp.problems.arrays import Bools, Floats, Ints
from xapp.problems.cell import radio
from xapp.problems.cell.allocation import THRESHOLD, CellParams
from xapp.problems.cell.batch import Reports, table_of

# The need of the arrays' padding, and an empty pool's size. They keep 0 / 0 away, and the need is always met.
_NO_NEED = 1e-20
_NO_PRBS = 1e-9


class SliceQos(NamedTuple):
    """What the slices got. All but the last, which is (cells,), are (cells, directions, slices)."""

    load: Floats
    satisfaction: Floats
    throughput_bps: Floats
    sul_load: Floats


class Links:
    """The channel of each UE in many cells. Needs are in PRBs that transmit all the time."""

    def __init__(self, params: CellParams, distance_m: Floats, ues: Ints) -> None:
        self.params = params
        self.ues = ues
        self.rsrp_dbm: Floats = radio.rsrp_dbm(distance_m)  # (cells, slices, UEs)
        bands = ((radio.DL_PRB_DBM, radio.NR_HZ), (radio.UL_PRB_DBM, radio.NR_HZ), (radio.UL_PRB_DBM, radio.SUL_HZ))
        # From here on, (cells, bands, slices, UEs): downlink, uplink and SUL.
        self.bps_per_prb = np.stack([radio.bps_per_prb(distance_m, *band, params.scenario.prb_hz) for band in bands], 1)
        present = np.arange(distance_m.shape[2]) < ues[:, None, :, None]
        self.offered_bps = present * (radio.OFFERED * params.required_bps[[0, 1, 1], :, None]).astype(np.float32)
        self.need_prbs = self.offered_bps / self.bps_per_prb

    def carried(self, threshold_dbm: Floats) -> Bools:
        """Return (1): which bands carry each UE, from thresholds of (cells,)."""
        on_sul = self.rsrp_dbm < threshold_dbm[:, None, None].astype(np.float32)
        return np.stack((np.ones_like(on_sul), ~on_sul, on_sul), axis=1)

    def grant(self, need_prbs: Floats, capacity_prbs: Floats) -> Floats:
        """Return each UE's PRBs under round robin, in each slice's own pools and in the shared SUL pool."""
        cells, sul_prbs = len(need_prbs), self.params.scenario.sul_prbs + _NO_PRBS
        granted = np.empty_like(need_prbs)
        granted[:, :2] = radio.round_robin(need_prbs[:, :2], (capacity_prbs + _NO_PRBS).astype(need_prbs.dtype))
        shared = radio.round_robin(need_prbs[:, 2].reshape(cells, -1), np.full(cells, sul_prbs, need_prbs.dtype))
        granted[:, 2] = shared.reshape(cells, self.params.slices, -1)
        return granted

    def summarise(self, granted_prbs: Floats, shortfall: Floats, capacity_prbs: Floats) -> SliceQos:
        """Return the slices' QoS, from each UE's mean PRBs and shortfall on each band."""
        used_prbs = np.einsum("cbsu->cbs", granted_prbs).astype(float)
        throughput_bps = _by_direction(np.einsum("cbsu,cbsu->cbs", granted_prbs, self.bps_per_prb))
        satisfaction = 1 - _by_direction(np.einsum("cbsu->cbs", shortfall)) / np.maximum(self.ues[:, None], 1)
        load = used_prbs[:, :2] / np.maximum(capacity_prbs, _NO_PRBS)
        sul_load = used_prbs[:, 2].sum(axis=1) / max(self.params.scenario.sul_prbs, 1)
        return SliceQos(_fraction(load), _fraction(satisfaction), throughput_bps.round(), _fraction(sul_load))

    def serve(self, capacity_prbs: Floats, threshold_dbm: Floats) -> SliceQos:
        """Return the slices' QoS. Capacities are (cells, directions, slices), and need not be whole."""
        need_prbs = self.need_prbs * self.carried(threshold_dbm) + _NO_NEED
        granted_prbs = self.grant(need_prbs, capacity_prbs)
        return self.summarise(granted_prbs, radio.shortfall(granted_prbs / need_prbs), capacity_prbs)

    def apply(self, decisions: Floats) -> SliceQos:
        """Return the slices' QoS under these decisions."""
        return self.serve(self.params.capacity_prbs(decisions), decisions[:, THRESHOLD])

    def report(self, in_force: Floats, service: SliceQos, weight: Floats) -> Reports:
        """Return what the cells report about the allocation in force."""
        table = table_of(in_force, *service[:3], weight, self.ues.astype(float), service.sul_load)
        return Reports(self.params, table)


def _by_direction(by_band: Floats) -> Floats:
    total = by_band[:, :2].astype(float)
    total[:, 1] += by_band[:, 2]
    return total


def _fraction(value: Floats) -> Floats:
    """Return shares rounded past the error of float32 sums, so that a full pool reads exactly 1 and an idle one 0."""
    return np.minimum(np.maximum(value.round(5), 0), 1)
