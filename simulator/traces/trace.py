"""One recorded cell, and the resampling of its measurements onto a common time grid."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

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
_MAX_OWN_COLUMNS = 32


@dataclass(frozen=True)
class Trace:
    """The downlink of one cell, over T periods, for U UEs in S slices. A UE that changed slice has a column for each.

    Periods in which no UE reported are cut out. Where `present` is false, nothing is known of a UE, and its demand and
    grant are 0. A UE has a new id each time that it attaches, so among many, one that has left hands its column on.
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
    """(T, U), like the next three. Each is None where the trace does not have it."""
    delay_ms: Floats | None
    """The mean. It is NaN where nothing was sent, and infinite where the gNB's counter overflowed."""
    ue_caps: Floats | None
    """The cap on each of the UE's grants, in percent of the cell."""
    assumed: Bools
    """Where the UE was held back and its offer was not measured, so that its demand is an assumption."""
    ratios: Floats | None
    """(T, S, 2): each slice's minimum and maximum in force, in percent."""
    static_ratios: Floats | None
    """(S, 2): the gNB's own ratios."""
    slas: Sequence[Mapping[str, float]]
    """For each slice, the keys of a scenario's slice that the trace states. Empty if the trace has no SLAs."""
    settings: Mapping[str, Any]
    """The keys of a scenario that the trace states."""
    notes: tuple[str, ...]
    """What was left out or assumed."""

    @property
    def members(self) -> Floats:
        """Which slice each UE is in, as (U, S)."""
        members: Floats = (self.slice_of[:, None] == np.arange(len(self.slices))).astype(float)
        return members

    @property
    def offered_bps(self) -> Floats:
        """Each slice's demand, as (T, S)."""
        return (self.demand_prbs * self.bps_per_prb) @ self.members

    def take(self, periods: Ints) -> Trace:
        """Return the trace of these periods, in this order."""
        tables: dict[str, Any] = {
            field.name: value[periods]
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), np.ndarray)
            and field.name not in ("slice_of", "static_ratios")
        }
        return replace(self, rows=int(tables["present"].sum()), **tables)


class Samples(NamedTuple):
    """Measurements of single UEs, in any order. Each array is (rows,), and NaN means unknown."""

    time_ms: Floats
    """When its window ended."""
    ue: Ints
    slice: Ints
    demand_prbs: Floats
    bps_per_prb: Floats
    granted_prbs: Floats
    min_ratio: Floats
    """Of its slice, like the next."""
    max_ratio: Floats
    ue_cap: Floats
    delay_ms: Floats
    assumed: Bools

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
    static_ratios: Floats | None = None
    settings: Mapping[str, Any] = {}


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
    unsliced = [ordered[index] for index in ue[slice_of - 1 == NO_SLICE].tolist()]
    if len(pairs) > _MAX_OWN_COLUMNS:
        pairs, column = np.unique(_first_in_column(column, period, slice_of)[column], return_inverse=True)
        ue, slice_of = ue[pairs], slice_of[pairs]
    if len(ticks) * max(len(pairs), len(cell.slices)) > MAX_UE_PERIODS:
        raise TooLarge(
            f"{cell.name}: {len(ticks):,} periods of {len(pairs):,} UEs are over the limit of "
            f"{MAX_UE_PERIODS:,} UE periods for one cell. Replay it in parts."
        )

    def table(values: Any, absent: float | Floats = 0.0) -> Any:
        filled = np.full((len(ticks), len(pairs)), absent)
        filled[period, column] = values
        return filled

    mean_bps_per_prb = np.bincount(column, samples.bps_per_prb) / np.bincount(column)
    no_grant = np.isnan(samples.granted_prbs)
    if not no_grant.all():
        notes["with no recorded grant, taken as served in full"] += int(no_grant.sum())

    messages = [f"{rows:,} row{'s' * (rows > 1)} {what}" for what, rows in notes.items() if rows]
    if unsliced:
        messages.append(f"in no slice: UE {listed(unsliced)}")
    return Trace(
        name=cell.name,
        prbs=cell.prbs,
        period_s=cell.period_ms / 1000,
        rows=rows,
        ues=tuple(ordered[index] for index in ue.tolist()),
        slices=tuple(cell.slices),
        slice_of=slice_of - 1,
        time_s=(ticks - ticks[0]) * (cell.period_ms / 1000),
        present=table(True, False),
        demand_prbs=table(samples.demand_prbs),
        bps_per_prb=table(samples.bps_per_prb, mean_bps_per_prb),
        granted_prbs=None if no_grant.all() else table(np.where(no_grant, samples.demand_prbs, samples.granted_prbs)),
        delay_ms=None if np.isnan(samples.delay_ms).all() else table(samples.delay_ms, np.nan),
        ue_caps=table(np.nan_to_num(samples.ue_cap, nan=100), 100.0) if (samples.ue_cap < 100).any() else None,
        assumed=table(samples.assumed, False),
        ratios=_ratios(samples, period, (len(ticks), len(cell.slices))),
        static_ratios=cell.static_ratios,
        slas=cell.slas,
        settings=cell.settings,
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


def _first_in_column(column: Ints, period: Ints, slice_of: Ints) -> Ints:
    """For each column, the one that it can share: that of a UE of its slice that has been gone for a period."""
    first, last = np.full(len(slice_of), period.max()), np.zeros(len(slice_of), np.int64)
    np.minimum.at(first, column, period)
    np.maximum.at(last, column, period)
    shared = np.arange(len(slice_of))
    in_use: dict[int, list[tuple[int, int]]] = {}
    for index in np.argsort(first, kind="stable").tolist():
        ends = in_use.setdefault(slice_of[index], [])
        if ends and ends[0][0] + 1 < first[index]:
            shared[index] = heapq.heappop(ends)[1]
        heapq.heappush(ends, (last[index], shared[index]))
    return shared


def _ratios(samples: Samples, period: Ints, shape: tuple[int, int]) -> Floats | None:
    """Return each slice's ratios, as (periods, slices, 2). It keeps its last ones while none of its UEs reports."""
    known = ~np.isnan(samples.max_ratio) & (samples.slice != NO_SLICE)
    if not known.any():
        return None
    ratios, reported = np.tile([0.0, 100.0], (*shape, 1)), np.zeros(shape, bool)
    at = period[known], samples.slice[known]
    ratios[at], reported[at] = np.stack((samples.min_ratio[known], samples.max_ratio[known]), axis=1), True
    latest = np.maximum.accumulate(np.where(reported, np.arange(len(ratios))[:, None], reported.argmax(0)))
    return np.take_along_axis(ratios, latest[..., None], 0)
