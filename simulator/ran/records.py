"""The records that the compiled code works on. A *link* is one direction of one cell. Times are in slots."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np

from xapp.problems.ran.scenario import MAX_SLICES

type Record = Any
"""One item of an array of `LINK`, `SLICE` or `UE`. Setting a field changes the array."""
type Records = Any

FULL_BUFFER, TCP, SEGMENTS, FRAMES, SENSOR, STEADY = range(6)
TRAFFIC = ("full_buffer", "tcp", "segments", "frames", "sensor", "steady")
SRSRAN, PROPORTIONAL_FAIR = range(2)
SCHEDULERS = ("srsran", "proportional_fair")

MAX_GRANTS = 16
PATTERN_SLOTS = 20
BURSTS = 256
"""A queue remembers this many arrival times. Beyond them, packets share the time of the newest."""


def _record(integers: str, floats: str, *more: tuple[Any, ...]) -> np.dtype[np.void]:
    fields = [*((name, "i8") for name in integers.split()), *((name, "f8") for name in floats.split()), *more]
    return np.dtype(fields, align=True)


LINK = _record(
    """scheduler prbs
    pattern max_grants kept_grants
    now free_prbs grants_left waiting_ues""",
    "base_delay round_trip next_arrival growth",
    ("order", "u8", MAX_SLICES),
    ("chosen", "u8", MAX_GRANTS),
)
"""Bit k of `pattern` is set if slot k of every 20 carries data. No turn begins with only `kept_grants` left.
`base_delay` is what a packet takes in an empty cell, and `round_trip` is that of TCP outside the cell."""

SLICE = _record(
    """min_prbs max_prbs next_min_prbs next_max_prbs
    attached_ues waiting_ues used_prbs granted_at ranked_at priority""",
    "mean_prbs",
    ("first_ue", "u8"),
    ("end_ue", "u8"),
)
"""A slice's UEs lie together, from `first_ue` up to `end_ue`. The `next_` limits are a control that is on its way."""

COUNTERS = "admitted dropped delivered on_time overdue prbs busy"
"""What a UE counts in each period: packets, then PRBs, then the slots in which it had data waiting."""

UE = _record(
    f"""traffic queue_limit max_prbs next_max_prbs
    packets backlog granted_at wanted_prbs busy_since slow_start {COUNTERS}""",
    """queued_bits bits_per_prb prbs_per_bit mean_bits new_bits rank next_arrival
    packet_bits packets_per_bit interval deadline rate credit window sent_bits delay""",
    ("slice", "u8"),
    ("seed", "u8"),
    ("head", "u8"),
    ("tail", "u8"),
    ("burst_slot", "i8", BURSTS),
    ("burst_packets", "i4", BURSTS),
)
"""`packets` wait in the RLC queue, as bursts from `head` up to `tail`, and `backlog` more wait at the sender. `rate`
is the offer in bits a slot. `delay` is summed over the period's delivered packets."""


def compiled[F: Callable[..., Any]](function: F) -> F:
    """The function as machine code, for the kernel to call. It may allocate nothing, since it counts no references."""
    return cast(F, numba.njit(error_model="numpy", forceinline=True, _nrt=False)(function))
