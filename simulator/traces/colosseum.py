"""Colosseum's `<IMSI>_metrics.csv` files, as in the ColO-RAN, COMMAG and TRACTOR data sets."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simulator.traces.table import Column, read_table
from simulator.traces.trace import MAX_TIME_MS, NO_SLICE, Cell, Samples, usual_period_ms
from xapp.errors import BadInput
from xapp.problems.arrays import Floats
from xapp.problems.cell.scenario import MAX_PRBS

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
_MAX_SLICE_ID = 255
_COLUMNS = (
    Column("Timestamp"),
    Column("sum_requested_prbs"),
    Column("dl_cqi", small=True),
    Column("sum_granted_prbs", required=False),
    Column("IMSI", required=False),
    Column("slice_id", required=False, small=True),
    Column("slice_prb", required=False, small=True),
    Column("slicing_enabled", required=False, small=True),
)


def bps_per_prb(cqi: Floats) -> Floats:
    """NaN outside 1 to 15: the base station writes 0 or 0.1 for a window with no CQI report."""
    rate: Floats = np.interp(cqi, np.arange(1, 16), _BITS * _ELEMENTS_PER_S, left=np.nan, right=np.nan)
    return rate


def read_cell(name: str, paths: Sequence[Path], prbs: int | None, notes: Counter[str]) -> tuple[Cell, Samples]:
    """The files of one base station."""
    ues: dict[str, int] = {}
    table = np.concatenate([_read_file(path, ues, notes) for path in paths], axis=1)
    if not table.size:
        raise BadInput(f"{name}: no row has both a Timestamp and a sum_requested_prbs")
    time_ms, requested, cqi, granted, ue_number, slice_id, slice_prb, enabled = table
    ue = ue_number.astype(np.int64)
    # Both sums are over the window's slots of 1 ms.
    slots = usual_period_ms(name, time_ms, ue, PERIOD_MS)
    granted = np.where((granted >= 0) & (granted <= MAX_PRBS * slots), granted / slots, np.nan)

    if np.isnan(slice_id).all():
        slice_id = np.zeros_like(slice_id)
    in_slice = (slice_id >= 0) & (slice_id <= _MAX_SLICE_ID) & (slice_id == np.rint(slice_id))
    ids, index = np.unique(slice_id[in_slice].astype(int), return_inverse=True)
    slice_of = np.full(len(ue), NO_SLICE)
    slice_of[in_slice] = index
    # TRACTOR writes 0 for every UE, whatever its traffic.
    names = [SLICE_NAMES[i] if len(ids) > 1 and i < len(SLICE_NAMES) else f"slice{i}" for i in ids.tolist()]

    held_prbs = np.where(enabled == 0, 0, np.where((slice_prb >= 0) & (slice_prb <= MAX_PRBS), slice_prb, np.nan))
    if prbs is None:
        prbs = PRBS
        # The files do not give the cell's size, but COMMAG's three slices add up to it.
        most = [np.fmax.reduce(held_prbs[slice_of == place]) for place in range(len(ids))]
        if len(ids) == len(SLICE_NAMES) and 0 < sum(most) <= COMMAG_PRBS + 1 and not (granted > COMMAG_PRBS + 1).any():
            prbs = COMMAG_PRBS
    notes[f"granted more than the {prbs} PRBs that the cell is taken to have"] += int((granted > 1.1 * prbs).sum())
    samples = Samples(time_ms, ue, slice_of, requested / slots, bps_per_prb(cqi), granted, held_prbs / prbs)
    absurd = samples.demand_prbs > MAX_PRBS
    if absurd.all():
        raise BadInput(f"{name}: every row asks for more than {MAX_PRBS} PRBs. Timestamp must be in ms.")
    notes[f"left out for asking for more than {MAX_PRBS} PRBs"] += int(absurd.sum())
    return Cell(name, prbs, slots, list(ues), names), samples.take(~absurd)


def _read_file(path: Path, ues: dict[str, int], notes: Counter[str]) -> Floats:
    """The usable rows, in the order of `_COLUMNS`, with each UE's place in `ues` for its IMSI."""
    table = read_table(path, _COLUMNS, notes)
    usable = (table[1] >= 0) & (table[1] <= MAX_TIME_MS) & (table[2] >= 0) & np.isfinite(table[2])
    notes["left out for lack of a valid Timestamp or sum_requested_prbs"] += int((~usable).sum())
    table = table[:, usable]
    line, time_ms, imsi = table[0], table[1], table[5]
    stem = path.stem.lower().removesuffix("_metrics")
    if stem.isdecimal():
        # A spreadsheet saves an IMSI as 1.01012E+12, which would make one UE of all the files.
        imsi[imsi == float(f"{float(stem):.5e}")] = float(stem)

    has_imsi = (imsi > 0) & (imsi < 1e15)
    imsis, ue = np.unique(np.where(has_imsi, imsi, 0).astype(np.int64), return_inverse=True)
    # A row with no IMSI is of the file's one UE.
    own = str(imsis[-1]) if np.count_nonzero(imsis) == 1 else stem
    if np.count_nonzero(imsis) > 1 and not has_imsi.all():
        raise BadInput(f"{path}, line {line[~has_imsi][0]:.0f}: IMSI is missing, and the file has several UEs")
    places = np.array([ues.setdefault(str(number or own), len(ues)) for number in imsis.tolist()], float)
    table[5] = places[ue]

    repeats = (np.diff(time_ms) == 0) & (np.diff(table[5]) == 0)
    if repeats.sum() > 0.6 * len(line):
        raise BadInput(
            f"{path}, line {line[1:][repeats][0]:.0f}: most rows repeat the Timestamp and IMSI before them. "
            "A spreadsheet may have rounded those: save them with all their digits."
        )
    return table[1:]
