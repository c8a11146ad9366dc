"""Many independent cells, run slot by slot. C cells have D directions (the downlink first), S slices and U UEs."""

import copy
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simulator.ran.kernel import kernel
from simulator.ran.radio import FITTED, FRAMES, GRANTS_PER_SLOT, UPLINK_ACCESS_MS, Constants
from simulator.ran.records import FULL_BUFFER, LINK, MAX_GRANTS, SLICE, SRSRAN, TCP, UE
from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.ran.scenario import MAX_SLICES, STEP_S

type Ints = NDArray[np.int64]

QUEUE_BYTES_PER_PRB = 120_000 / 52
TCP_INTERVAL_MS = 4.0
TCP_ROUND_TRIP_MS = 30.0
BEST_EFFORT_DEADLINE_MS = 100.0
"""Where a slice states no delay, a queued packet counts as offered once it has waited this long."""


@dataclass(frozen=True)
class Layout:
    """What stays the same in the cells. Values broadcast to the shapes given."""

    prbs: Ints
    """(C,)."""
    slice_of: Ints
    """(U,), in ascending order."""
    slices: int
    traffic: ArrayLike
    """(C, D, U), like the next three: places in `records.TRAFFIC`."""
    interval_ms: ArrayLike = 0.0
    """The time between two frames or segments."""
    packet_bytes: ArrayLike = 1400
    deadline_ms: ArrayLike = np.nan
    """NaN for none."""
    directions: int = 1
    duplex: Literal["fdd", "tdd"] = "fdd"
    scheduler: ArrayLike = SRSRAN
    """(C,): places in `records.SCHEDULERS`."""
    queue_bytes: ArrayLike | None = None
    """(C,): the size of each UE's queue. By default it is 120 kB for 52 PRBs, and in proportion."""
    control_delay_ms: float = 0.0
    """How far into a period the control for it takes effect, at most the whole period."""
    constants: Constants = FITTED


class Conditions(NamedTuple):
    """What happens to the cells in one period, in steps of `STEP_S`. Each broadcasts to (steps, C, D, U)."""

    offered_bps: Floats
    """0 for a UE that is off. A full buffer is never empty, and loses what it offers beyond what its queue admits."""
    bits_per_prb: Floats
    attached: Bools


class Served(NamedTuple):
    """What truly happened to each UE in one period. Arrays are (C, D, U)."""

    period_s: float
    attached: Bools
    """At the end of the period."""
    sent_bits: Floats
    admitted_bits: Floats
    dropped_bits: Floats
    overdue_bits: Floats
    """Still queued at the end, and past their deadline."""
    admitted_packets: Ints
    on_time_share: Floats
    """Of the packets that were delivered, dropped or overdue; 1 where there were none."""
    delay_sum_ms: Floats
    """Over the delivered packets."""
    prbs: Floats
    """The mean over the direction's slots."""
    busy_s: Floats
    """The time with data waiting."""


class Cells:
    """The queues and schedulers of the cells. They start empty, with no quotas. `rng` sets when packets arrive."""

    def __init__(self, layout: Layout, rng: np.random.Generator) -> None:
        if not 1 <= layout.slices <= MAX_SLICES or (np.diff(layout.slice_of) < 0).any():
            raise BadInput(f"a simulated cell has 1 to {MAX_SLICES} slices, and lists its UEs slice by slice")
        self.layout, self.frame = layout, FRAMES[layout.duplex]
        shape, slot_ms = (len(layout.prbs), layout.directions), self.frame.slot_ms
        uplink, prbs = np.arange(layout.directions), layout.prbs[:, None]

        links = self._links = np.zeros(shape, LINK)
        links["prbs"], links["scheduler"] = prbs, np.reshape(layout.scheduler, (-1, 1))
        links["pattern"] = [self.frame.pattern(bool(up)) for up in uplink]
        grants = np.maximum(GRANTS_PER_SLOT * prbs // 52, GRANTS_PER_SLOT)
        links["max_grants"] = np.minimum(grants, MAX_GRANTS)
        links["kept_grants"] = np.maximum(links["max_grants"] - grants // 2, 0)
        links["base_delay"] = layout.constants.base_delay_slots + uplink * UPLINK_ACCESS_MS / slot_ms
        links["round_trip"], links["growth"] = TCP_ROUND_TRIP_MS / slot_ms, 1.0

        slices = self._slices = np.zeros((*shape, layout.slices), SLICE)
        bounds = np.searchsorted(layout.slice_of, np.arange(layout.slices + 1))
        slices["first_ue"], slices["end_ue"], slices["max_prbs"] = bounds[:-1], bounds[1:], prbs[..., None]

        ues = self._ues = np.zeros((*shape, len(layout.slice_of)), UE)
        ues["slice"], ues["traffic"], ues["max_prbs"] = layout.slice_of, layout.traffic, prbs[..., None]
        ues["packet_bits"] = 8 * np.asarray(layout.packet_bytes)
        ues["packets_per_bit"] = 1 / ues["packet_bits"]
        ues["interval"] = np.maximum(np.where(ues["traffic"] == TCP, TCP_INTERVAL_MS, layout.interval_ms) / slot_ms, 1)
        ues["deadline"] = np.nan_to_num(np.asarray(layout.deadline_ms), nan=BEST_EFFORT_DEADLINE_MS) / slot_ms
        queue_bytes = QUEUE_BYTES_PER_PRB * layout.prbs if layout.queue_bytes is None else layout.queue_bytes
        ues["queue_limit"] = np.ceil(8 * np.reshape(queue_bytes, (-1, 1, 1)) / ues["packet_bits"])
        ues["next_arrival"], ues["granted_at"] = np.inf, -1
        ues["seed"] = rng.integers(2**63, size=ues.shape)
        self._packet_bits = ues["packet_bits"].copy()
        self._full_buffer = ues["traffic"] == FULL_BUFFER
        self.control(0, 100)

    def control(self, min_ratio: ArrayLike, max_ratio: ArrayLike, ue_max_ratio: ArrayLike = 100) -> None:
        """Set each slice's PRB ratios (C, S) and the cap on each UE's grants (C, U), in percent, for the next period
        and on. As in srsRAN, they serve both directions, and are rounded down to PRBs."""

        def prbs(ratio: ArrayLike) -> Ints:
            whole: Ints = (np.asarray(ratio) * self.layout.prbs[:, None] // 100).astype(np.int64)
            return whole[:, None]

        self._slices["next_min_prbs"], self._slices["next_max_prbs"] = prbs(min_ratio), prbs(max_ratio)
        self._ues["next_max_prbs"] = prbs(ue_max_ratio)

    def run(self, conditions: Conditions) -> Served:
        """Run one period."""
        ues, slot_ms = self._ues, self.frame.slot_ms
        steps, rows = len(conditions.offered_bps), self._links.size
        offered_bps, bits_per_prb, attached = Conditions._make(
            np.broadcast_to(part, (steps, *ues.shape)) for part in conditions
        )

        def by_link(values: ArrayLike, kind: type) -> NDArray[Any]:
            return np.require(values, kind, ("C", "W")).reshape(steps, rows, ues.shape[-1])

        kernel()(
            self._links.reshape(rows),
            self._slices.reshape(rows, -1),
            ues.reshape(rows, ues.shape[-1]),
            by_link(offered_bps * (slot_ms / 1000), float),
            by_link(bits_per_prb, float),
            by_link(attached, bool),
            round(1000 * STEP_S / slot_ms),
            round(self.layout.control_delay_ms / slot_ms),
        )

        period_s, dropped, overdue = steps * STEP_S, ues["dropped"], ues["overdue"]
        admitted_bits = ues["admitted"] * self._packet_bits
        refused_bits = np.maximum(offered_bps.sum(axis=0) * STEP_S - admitted_bits, 0)
        judged = ues["delivered"] + dropped + overdue
        slots = [self.frame.slots_per_s(bool(up)) * period_s for up in range(self.layout.directions)]
        return Served(
            period_s=period_s,
            attached=attached[-1],
            sent_bits=ues["sent_bits"].copy(),
            admitted_bits=admitted_bits,
            dropped_bits=np.where(self._full_buffer, refused_bits, dropped * self._packet_bits),
            overdue_bits=overdue * self._packet_bits,
            admitted_packets=ues["admitted"].copy(),
            on_time_share=np.where(judged > 0, ues["on_time"] / np.maximum(judged, 1), 1.0),
            delay_sum_ms=ues["delay"] * slot_ms,
            prbs=ues["prbs"] / np.array(slots)[:, None],
            busy_s=ues["busy"] * (slot_ms / 1000),
        )

    def copy(self) -> Self:
        """Cells in the same state, that run on their own."""
        twin = copy.copy(self)
        twin._links, twin._slices, twin._ues = map(_copied, (self._links, self._slices, self._ues))
        return twin


def _copied(records: NDArray[np.void]) -> NDArray[np.void]:
    """A copy made as bytes, which is much faster than field by field."""
    return records.view(np.uint8).copy().view(records.dtype)
