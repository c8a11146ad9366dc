"""Colosseum's `<IMSI>_metrics.csv` files, as in the ColO-RAN, COMMAG and TRACTOR data sets."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simulator.traces.demand import HEADROOM
from simulator.traces.runs import UeLog
from simulator.traces.table import Column, read_table
from simulator.traces.trace import GAP_PERIODS, MAX_TIME_MS, NO_SLICE, CellInfo, Samples, usual_period_ms
from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats, Ints
from xapp.problems.cell.scenario import MAX_PRBS
from xapp.problems.ran.load import LONGEST_MS, QUEUE_MS

PRBS = 50
COMMAG_PRBS = 15
PERIOD_MS = 250.0
SLICE_NAMES = ("embb", "mtc", "urllc")

# Bits in one resource element at CQI 1 to 15 (TS 36.213, table 7.2.3-1): modulation order times code rate.
_BITS = (
    np.repeat([2, 4, 6], [6, 3, 6])
    * np.array([78, 120, 193, 308, 449, 602, 378, 490, 616, 466, 567, 666, 772, 873, 948])
    / 1024
)
_ELEMENTS_PER_S = 12 * 12 * 1000  # Of a subframe's 14 symbols, about two go to control and reference signals.
_MAX_BPS_PER_PRB = _BITS[-1] * _ELEMENTS_PER_S
_TYPICAL_BPS_PER_PRB = _BITS[6] * _ELEMENTS_PER_S  # CQI 7.
_MAX_SENT_MBPS = MAX_PRBS * _MAX_BPS_PER_PRB / 1e6
_MAX_QUEUE_BYTES = 2**31
_MAX_SLICE_ID = 255
_PACKET_BYTES = 1500
_STILL = 0.05
_COLUMNS = (
    Column("Timestamp"),
    Column("sum_requested_prbs"),
    Column("dl_cqi", small=True),
    Column("sum_granted_prbs", required=False),
    Column("tx_brate downlink [Mbps]", required=False, small=True),
    Column("dl_buffer [bytes]", required=False),
    Column("slice_id", required=False, small=True),
    Column("slice_prb", required=False, small=True),
    Column("slicing_enabled", required=False, small=True),
    Column("IMSI", required=False),
)


def read_logs(path: Path) -> list[UeLog]:
    """Return the usable rows of a file, by header and UE. The columns are those of `_COLUMNS` but the IMSI."""
    notes: Counter[str] = Counter()
    table, header_lines = read_table(path, _COLUMNS, notes)
    _, time_ms, requested, _, _, sent_mbps, queue_bytes, *_ = table
    for column in (sent_mbps, queue_bytes):
        if np.isnan(column).all():  # The file does not have it.
            column[:] = 0
    has_demand = ((requested >= 0) & np.isfinite(requested)) | (sent_mbps > 0) | (queue_bytes > 0)
    has_bits = (sent_mbps >= 0) & (sent_mbps <= _MAX_SENT_MBPS) & (queue_bytes >= 0) & (queue_bytes < _MAX_QUEUE_BYTES)
    usable = (time_ms >= 0) & (time_ms <= MAX_TIME_MS) & has_demand
    if not (usable & has_bits).any():
        raise BadInput(f"{path}: no row has a valid Timestamp, sum_requested_prbs, tx_brate and dl_buffer")
    notes["left out for lack of a valid Timestamp or sum_requested_prbs"] += int((~usable).sum())
    notes["left out for lack of a valid tx_brate or dl_buffer"] += int((usable & ~has_bits).sum())
    table = table[:, usable & has_bits]
    line, time_ms = table[:2]
    ues, ue = _identify_ues(path, line, table[-1])
    repeats = (np.diff(time_ms) == 0) & (np.diff(ue) == 0)
    if repeats.sum() > 0.6 * len(line):
        raise BadInput(
            f"{path}, line {line[1:][repeats][0]:.0f}: most rows repeat the Timestamp and IMSI before them. "
            "A spreadsheet may have rounded those: save them with all their digits."
        )
    log = np.searchsorted(header_lines, line) * len(ues) + ue
    usual_period_ms(str(path), time_ms, log, PERIOD_MS)  # It refuses times in another unit.
    order = np.lexsort((time_ms, log))
    logs = np.split(order, np.flatnonzero(np.diff(log[order])) + 1)
    return [UeLog(path, ues[ue[rows[0]]], table[1:-1, rows], notes) for rows in logs]


def _identify_ues(path: Path, line: Floats, imsi: Floats) -> tuple[list[str], Ints]:
    """Return the names of a file's UEs, and each row's index into them."""
    stem = path.stem.lower().removesuffix("_metrics")
    if (digits := stem.rpartition("_")[2]).isdecimal():
        # A spreadsheet saves an IMSI as 1.01012E+12, which would make one UE of all the files.
        imsi[imsi == float(f"{float(digits):.5e}")] = float(digits)
    has_imsi = (imsi > 0) & (imsi < 1e15)
    imsis, ue = np.unique(imsi[has_imsi].astype(np.int64), return_inverse=True)
    if len(imsis) <= 1:  # A row with no IMSI is of the file's one UE.
        return [str(imsis[0]) if len(imsis) else stem], np.zeros(len(imsi), np.int64)
    if not has_imsi.all():
        raise BadInput(f"{path}, line {line[~has_imsi][0]:.0f}: IMSI is missing, and the file has several UEs")
    return list(map(str, imsis)), ue


def read_cell(name: str, logs: Sequence[UeLog], prbs: int | None) -> tuple[CellInfo, Samples, Counter[str]]:
    """Return the cell, the samples and the notes of one run of one base station."""
    notes: Counter[str] = Counter()
    for log in logs:
        notes.update(log.notes)
        log.notes.clear()  # A file that spans several runs is counted once.
    ues, ue_of_log = np.unique([log.ue for log in logs], return_inverse=True)
    ue = np.repeat(ue_of_log, [log.table.shape[1] for log in logs])
    table = np.concatenate([log.table for log in logs], axis=1)
    # Both sums of PRBs are over the window's slots of 1 ms.
    slots = usual_period_ms(name, table[0], ue, PERIOD_MS)
    absurd = np.isfinite(table[1]) & (table[1] > MAX_PRBS * slots)
    if absurd.all():
        raise BadInput(f"{name}: every row asks for more than {MAX_PRBS} PRBs. Timestamp must be in ms.")
    notes[f"left out for asking for more than {MAX_PRBS} PRBs"] += int(absurd.sum())
    ue, table = ue[~absurd], table[:, ~absurd]
    time_ms, requested, cqi, granted, sent_mbps, queue_bytes, slice_id, slice_prb, enabled = table
    granted = np.where((granted >= 0) & (granted <= MAX_PRBS * slots), granted / slots, np.nan)
    bps_per_prb = _bps_per_prb(ue, cqi, 1e6 * sent_mbps, granted, notes)
    queues = _queue_before(ue, time_ms / slots, queue_bytes), queue_bytes
    requested = np.nan_to_num(requested, posinf=0).clip(0) / slots
    demand_prbs, assumed = _demand(requested, granted, 1e6 * sent_mbps, queues, bps_per_prb, slots / 1000)

    if np.isnan(slice_id).all():
        slice_id = np.zeros_like(slice_id)
    in_slice = (slice_id >= 0) & (slice_id <= _MAX_SLICE_ID) & (slice_id == np.rint(slice_id))
    ids, index = np.unique(slice_id[in_slice].astype(int), return_inverse=True)
    slice_of = np.full(len(ue), NO_SLICE)
    slice_of[in_slice] = index
    # TRACTOR writes 0 for every UE, whatever its traffic.
    names = [SLICE_NAMES[i] if len(ids) > 1 and i < len(SLICE_NAMES) else f"slice{i}" for i in ids.tolist()]

    allocated_prbs = np.where(enabled == 0, 0, np.where((slice_prb >= 0) & (slice_prb <= MAX_PRBS), slice_prb, np.nan))
    if prbs is None:
        prbs = PRBS
        # The files do not give the cell's size, but COMMAG's three slices add up to it.
        sizes = [np.fmax.reduce(allocated_prbs[slice_of == index]) for index in range(len(ids))]
        if len(ids) == len(SLICE_NAMES) and 0 < sum(sizes) <= COMMAG_PRBS + 1 and not (granted > COMMAG_PRBS + 1).any():
            prbs = COMMAG_PRBS
    notes[f"granted more than the {prbs} PRBs that the cell is taken to have"] += int((granted > 1.1 * prbs).sum())
    # A slice's PRBs are fixed, so they are a maximum. Where slicing is off, it has none.
    max_ratio = np.where(allocated_prbs == 0, 100, np.minimum(np.ceil(100 * allocated_prbs / prbs), 100))
    zeros, unknown = np.zeros(len(ue)), np.full(len(ue), np.nan)
    limits = zeros, max_ratio if (allocated_prbs > 0).any() else unknown, unknown
    samples = Samples(time_ms, ue, slice_of, demand_prbs, bps_per_prb, granted, *limits, unknown, assumed)
    return CellInfo(name, prbs, slots, ues.tolist(), names), samples, notes


def _queue_before(ue: Ints, window: Floats, queue_bytes: Floats) -> Floats:
    """Return each row's queue at the start of its window: that of the UE's row before, or none after a gap."""
    end = window - window.min()
    end += ue * (end.max() + 2 * GAP_PERIODS)
    order = np.argsort(end, kind="stable")
    before = order[np.searchsorted(end[order], end) - 1]
    return np.where((end[before] < end) & (end - end[before] <= GAP_PERIODS), queue_bytes[before], 0)


def _demand(
    requested: Floats,
    granted: Floats,
    sent_bps: Floats,
    queues_bytes: tuple[Floats, Floats],
    bps_per_prb: Floats,
    window_s: float,
) -> tuple[Floats, Bools]:
    """Return each row's demand in PRBs, and whether that is an assumption. The queues are those at its start and end.

    A request says little of a UE that queues. TRACTOR's counts the queue again in every slot, and ColO-RAN's and
    COMMAG's is 0 or ±1 PRB. So it stands alone only in a row with no bits.
    """
    before, after = queues_bytes
    served_bps = np.maximum(np.minimum(requested, np.nan_to_num(granted)) * bps_per_prb, sent_bps)
    offered_bps = np.maximum(served_bps + 8 * (after - before) / window_s, 0)
    # A queue that stands still is full, or its sender waits for it, and the files show neither drops nor senders.
    least = np.minimum(before, after)
    assumed = (least >= np.maximum(_PACKET_BYTES, sent_bps * QUEUE_MS / 8000)) & (abs(after - before) <= _STILL * least)
    held_bps = np.maximum(HEADROOM * served_bps, 8000 * least / LONGEST_MS)
    offered_bps = np.maximum(offered_bps, assumed * held_bps)
    return np.where(sent_bps + before + after > 0, offered_bps / bps_per_prb, requested), assumed


def _bps_per_prb(ue: Ints, cqi: Floats, sent_bps: Floats, granted_prbs: Floats, notes: Counter[str]) -> Floats:
    """Return the rate of one PRB in each row: that of its CQI, or the rate that it really carried if that is higher."""
    # The base station writes a CQI of 0 or 0.1 for a window with no report.
    rate = np.interp(cqi, np.arange(1, 16), _BITS * _ELEMENTS_PER_S, left=np.nan, right=np.nan)
    known = ~np.isnan(rate)
    notes["with no usable channel quality, given the UE's mean"] += int((~known).sum())
    count, total = (np.bincount(ue[known], weights, ue.max() + 1) for weights in (None, rate[known]))
    mean = np.where(
        count > 0, total / np.maximum(count, 1), rate[known].mean() if known.any() else _TYPICAL_BPS_PER_PRB
    )
    carried = np.divide(sent_bps, granted_prbs, out=np.zeros(len(ue)), where=granted_prbs >= 1)
    result: Floats = np.maximum(np.where(known, rate, mean[ue]), np.minimum(carried, _MAX_BPS_PER_PRB))
    return result
