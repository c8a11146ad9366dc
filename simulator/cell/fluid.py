"""The cell in the fluid limit: traffic flows evenly, and round robin holds as an average over time."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simulator.cell.mobility import in_blocks
from xapp.problems.arrays import Bools, Floats, Ints
from xapp.problems.cell import radio
from xapp.problems.cell.allocation import THRESHOLD, CellParams
from xapp.problems.cell.batch import Reports, table_of

# The need of the arrays' padding, and an empty pool's size. They keep 0 / 0 away, and the need is always met.
_NO_NEED = 1e-20
_NO_PRBS = 1e-9
_MAX_THREADS = 4
_BANDS = ((radio.DL_PRB_DBM, radio.NR_HZ), (radio.UL_PRB_DBM, radio.NR_HZ), (radio.UL_PRB_DBM, radio.SUL_HZ))


class SliceQos(NamedTuple):
    """What the slices got. All but the last, which is (cells,), are (cells, directions, slices)."""

    load: Floats
    satisfaction: Floats
    throughput_bps: Floats
    sul_load: Floats


class Links:
    """The channel of each UE in many cells. Needs are in PRBs that transmit all the time.

    `distance_m` and `rsrp_dbm` are (cells, slices, UEs). The other arrays are (cells, bands, slices, UEs), where the
    bands are the downlink, the uplink and SUL. Each is made on first use, since `serve` needs only a block at a time.
    """

    def __init__(self, params: CellParams, distance_m: Floats, ues: Ints) -> None:
        self.params = params
        self.distance_m = distance_m
        self.ues = ues

    @cached_property
    def rsrp_dbm(self) -> Floats:
        return radio.rsrp_dbm(self.distance_m)

    @cached_property
    def bps_per_prb(self) -> Floats:
        prb_hz = self.params.scenario.prb_hz
        return radio.capacity_bps(radio.linear(self.rsrp_dbm)[:, None] * _snr_per_rsrp(prb_hz), prb_hz)

    @cached_property
    def offered_bps(self) -> Floats:
        present = np.arange(self.distance_m.shape[2]) < self.ues[:, None, :, None]
        offered: Floats = present * (radio.OFFERED * self.params.required_bps[[0, 1, 1], :, None]).astype(np.float32)
        return offered

    @cached_property
    def need_prbs(self) -> Floats:
        return self.offered_bps / self.bps_per_prb

    def only(self, cells: slice) -> Links:
        """Return the links of these cells."""
        return Links(self.params, self.distance_m[cells], self.ues[cells])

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
        if len(blocks := in_blocks(self.distance_m)) > 1:
            with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MAX_THREADS)) as threads:
                parts = threads.map(lambda at: self.only(at).serve(capacity_prbs[at], threshold_dbm[at]), blocks)
            return SliceQos(*map(np.concatenate, zip(*parts, strict=True)))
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


@lru_cache(maxsize=64)
def _snr_per_rsrp(prb_hz: float) -> Floats:
    """Return each band's SNR for an RSRP of 1 mW, as (bands, 1, 1). It is the same at any distance."""
    anywhere_m = np.full((1, 1), radio.NEAREST_M)
    snr_db = np.stack([radio.snr_db(anywhere_m, *band, prb_hz) for band in _BANDS])
    return radio.linear(snr_db - radio.rsrp_dbm(anywhere_m)).astype(np.float32)


def _by_direction(by_band: Floats) -> Floats:
    total = by_band[:, :2].astype(float)
    total[:, 1] += by_band[:, 2]
    return total


def _fraction(value: Floats) -> Floats:
    """Return shares rounded past the error of float32 sums, so that a full pool reads exactly 1 and an idle one 0."""
    return np.minimum(np.maximum(value.round(5), 0), 1)
