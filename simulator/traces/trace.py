"""One recorded cell, and the resampling of its measurements onto a common time grid."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from xapp.errors import BadInput, TooLarge
from xapp.problems.arrays import Bools, Floats, Ints

MAX_UE_PERIODS = 50_000_000
MAX_TIME_MS = 1e14
SHORTEST_PERIOD_MS = 10
LONGEST_PERIOD_MS = 90_000
MAX_GAP_MS = 3_600_000
"""A longer silence of all UEs ends a run. Within a run, gaps last minutes."""
GAP_PERIODS = 1.5
"""A row that comes later than this many periods follows a gap."""

NO_SLICE = -1
_MAX_LISTED = 20


@dataclass(frozen=True)
class Trace:
    """The downlink of one cell, over T periods, for U UEs in S slices. A UE that changed slice has a column for each.

    Periods in which no UE reported are cut out. Where `present` is false, nothing is known of a UE, and its demand and
    grant are 0.
    """

    name: str
    prbs: int
    period_s: float
    rows: int
    """How many measurements of one UE were read."""
    ues: tuple[str, ...]
    slices: tuple[str, ...]
    slice_of: Ints
    """(U,), with -1 for a UE in no slice."""
    time_s: Floats
    """(T,), from the first period."""
    present: Bools
    """(T, U), like the next three."""
    demand_prbs: Floats
    """In PRBs held for the whole period."""
    bps_per_prb: Floats
    """Above zero everywhere."""
    granted_prbs: Floats | None
    recorded_share: Floats | None
    """(T, S): the share of the cell that each slice was given, where the cell was sliced."""
    slas: Sequence[Mapping[str, float]]
    """For each slice, the keys of its SLA that the trace states. Empty if the trace has no SLAs."""
    notes: tuple[str, ...]
    """What was left out or assumed."""


class Samples(NamedTuple):
    """Measurements of single UEs, in any order. Each array is (rows,), and NaN in the last two means unknown."""

    time_ms: Floats
    """When its window ended."""
    ue: Ints
    slice: Ints
    demand_prbs: Floats
    bps_per_prb: Floats
    granted_prbs: Floats
    share: Floats

    def take(self, indices: Ints | Bools) -> Samples:
        """Return the rows that `indices` selects."""
        return Samples._make(column[indices] for column in self)


class CellInfo(NamedTuple):
    """A recorded cell's name, size and period, and the names that `Samples.ue` and `Samples.slice` index."""

    name: str
    prbs: int
    period_ms: float
    ues: Sequence[str]
    slices: Sequence[str]
    slas: Sequence[Mapping[str, float]] = ()


def usual_period_ms(name: str, time_ms: Floats, ue: Ints, default_ms: float) -> float:
    """Return the median time between two rows of one UE, which neither drift nor gaps move."""
    order = np.lexsort((time_ms, ue))
    steps_ms = np.diff(time_ms[order])[np.diff(ue[order]) == 0]
    steps_ms = np.sort(steps_ms[steps_ms > 0])
    if not len(steps_ms):
        return default_ms
    # Longer steps are gaps, unless they are the most.
    within = np.count_nonzero(steps_ms <= LONGEST_PERIOD_MS)
    count = within if 2 * within >= len(steps_ms) else len(steps_ms)
    period_ms = float(steps_ms[(count - 1) // 2])
    if not SHORTEST_PERIOD_MS <= period_ms <= LONGEST_PERIOD_MS:
        raise BadInput(
            f"{name}: rows are {period_ms:,g} ms apart, expected {SHORTEST_PERIOD_MS} to {LONGEST_PERIOD_MS:,}. "
            "Check the unit of their times."
        )
    return period_ms


def utc(time_ms: float) -> str:
    """Format a time since the epoch, to the minute."""
    return f"{datetime.fromtimestamp(time_ms / 1000, UTC):%Y-%m-%d %H:%M} UTC"


def listed(names: Sequence[str]) -> str:
    """Join names for a message, and cut a long list short."""
    return ", ".join(names[:_MAX_LISTED]) + " and others" * (len(names) > _MAX_LISTED)


def assemble(cell: CellInfo, samples: Samples, notes: Counter[str]) -> Trace:
    """Resample a cell's measurements into a trace. `notes` counts the rows that were left out or mended, by cause."""
    rows = len(samples.ue)
    samples = _without_repeats(samples, notes)
    indices, ticks = _on_grid(samples, cell.period_ms)
    samples = samples.take(indices)
    ticks, period = np.unique(ticks, return_inverse=True)
    ordered = sorted(cell.ues, key=lambda name: (len(name), name))
    index_of = {name: index for index, name in enumerate(ordered)}
    rank = np.array([index_of[name] for name in cell.ues])
    pairs, column = np.unique(rank[samples.ue] * (len(cell.slices) + 1) + samples.slice + 1, return_inverse=True)
    ue, slice_of = np.divmod(pairs, len(cell.slices) + 1)
    if len(ticks) * max(len(pairs), len(cell.slices)) > MAX_UE_PERIODS:
        raise TooLarge(
            f"{cell.name}: {len(ticks):,} periods of {len(pairs):,} UEs are over the limit of "
            f"{MAX_UE_PERIODS:,} UE periods for one cell. Replay it in parts."
        )

    def table(values: Floats, absent: float | Floats = 0.0) -> Floats:
        filled = np.full((len(ticks), len(pairs)), absent)
        filled[period, column] = values
        return filled

    present = np.zeros((len(ticks), len(pairs)), bool)
    present[period, column] = True
    mean_bps_per_prb = np.bincount(column, samples.bps_per_prb) / np.bincount(column)
    no_grant = np.isnan(samples.granted_prbs)
    if not no_grant.all():
        notes["with no recorded grant, taken as served in full"] += int(no_grant.sum())

    names = tuple(ordered[index] for index in ue.tolist())
    messages = [f"{rows:,} row{'s' * (rows > 1)} {what}" for what, rows in notes.items() if rows]
    if unsliced := [name for name, slice_ in zip(names, slice_of.tolist(), strict=True) if slice_ - 1 == NO_SLICE]:
        messages.append(f"in no slice: UE {listed(unsliced)}")
    return Trace(
        name=cell.name,
        prbs=cell.prbs,
        period_s=cell.period_ms / 1000,
        rows=rows,
        ues=names,
        slices=tuple(cell.slices),
        slice_of=slice_of - 1,
        time_s=(ticks - ticks[0]) * (cell.period_ms / 1000),
        present=present,
        demand_prbs=table(samples.demand_prbs),
        bps_per_prb=table(samples.bps_per_prb, mean_bps_per_prb),
        granted_prbs=None if no_grant.all() else table(np.where(no_grant, samples.demand_prbs, samples.granted_prbs)),
        recorded_share=_shares(samples, period, (len(ticks), len(cell.slices))),
        slas=cell.slas,
        notes=tuple(messages),
    )


def _without_repeats(samples: Samples, notes: Counter[str]) -> Samples:
    """Sort by UE and time, and keep the busier of two rows at one time: a UE that attaches again is listed twice."""
    samples = samples.take(np.lexsort((-samples.demand_prbs, samples.time_ms, samples.ue)))
    repeats = np.append(False, (np.diff(samples.ue) == 0) & (np.diff(samples.time_ms) == 0))
    notes["left out for repeating a UE and a time"] += int(repeats.sum())
    return samples.take(~repeats)


def _on_grid(samples: Samples, period_ms: float) -> tuple[Ints, Ints]:
    """Each tick of the grid takes the row whose window it falls in: the rows' indices, and their ticks.

    Rounding each row's time instead would leave holes, or collide, as a clock drifts against the grid.
    """
    end = (samples.time_ms - samples.time_ms.min()) / period_ms
    follows = np.append(False, (np.diff(samples.ue) == 0) & (np.diff(end) <= GAP_PERIODS))
    last = np.floor(end + 0.5).astype(np.int64)
    counts = np.where(follows, last - np.roll(last, 1), 1)
    indices = np.repeat(np.arange(len(end)), counts)
    return indices, last[indices] - (np.cumsum(counts)[indices] - 1 - np.arange(len(indices)))


def _shares(samples: Samples, period: Ints, shape: tuple[int, int]) -> Floats | None:
    """Return each slice's share, as (periods, slices). It keeps its last one while none of its UEs reports."""
    known = ~np.isnan(samples.share) & (samples.slice != NO_SLICE)
    if not samples.share[known].any():
        return None
    shares = np.full(shape, np.nan)
    shares[period[known], samples.slice[known]] = samples.share[known]
    reported = ~np.isnan(shares)
    latest = np.maximum.accumulate(np.where(reported, np.arange(len(shares))[:, None], reported.argmax(0)))
    shares = np.nan_to_num(np.take_along_axis(shares, latest, 0))
    scaled: Floats = shares / np.maximum(shares.sum(1, keepdims=True), 1)
    return scaled
