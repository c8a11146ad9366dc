"""What operators have promised each slice, or hold it to. A1 policies set these, and decisions follow them."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

type SliceKey = tuple[int, str | None]
type Outcome = Literal["met", "unmet", "unsupported"]
"""What one cell did for a target: all that it asks; less, or nothing that was measured to bear it out; or not all,
because it has an objective that this kind of decision cannot steer."""


def slice_key(sst: int, sd: str | None) -> SliceKey:
    """Return the one spelling of an S-NSSAI. TS 23.003 reserves FFFFFF for "no SD"."""
    sd = sd and sd.lower()
    return sst, None if sd == "ffffff" else sd


class Rates(NamedTuple):
    """One direction's objectives. Each default asks for nothing."""

    guaranteed_bps: float = 0.0
    """What the slice's resources must be able to carry, whether or not it sends that much now."""
    max_bps: float = math.inf
    max_ue_bps: float = math.inf

    def limit_bps(self, ues: float) -> float:
        """Return the most that a slice of this many UEs may carry."""
        return min(self.max_bps, self.max_ue_bps * max(ues, 1))


NO_RATES = Rates()


class SliceTarget(NamedTuple):
    """One A1 policy's objectives for a slice. They hold in each cell that has the slice."""

    policy_id: str
    dl: Rates = NO_RATES
    ul: Rates = NO_RATES
    dl_delay_ms: float | None = None
    """The time within which each UE's packets are due (O-RAN's maxDlPacketDelayPerUe)."""
    ul_delay_ms: float | None = None
    dl_priority: float | None = None
    """The slice's claim on resources (O-RAN's dlSlicePriority). The lower the number, the higher the priority."""
    ul_priority: float | None = None

    @property
    def has_uplink(self) -> bool:
        """Whether judging it takes the uplink's measurements."""
        return self.ul != NO_RATES or self.ul_delay_ms is not None

    @property
    def rates_only(self) -> bool:
        """Whether it states no delay and no priority."""
        return self.dl_delay_ms is self.ul_delay_ms is self.dl_priority is self.ul_priority is None


class Targets:
    """The slice targets in force, by S-NSSAI. It never changes, so its identity can key a cache. False when empty."""

    def __init__(self, by_slice: Mapping[SliceKey, SliceTarget] | None = None) -> None:
        self._by_slice = {slice_key(*key): target for key, target in (by_slice or {}).items()}

    def __len__(self) -> int:
        return len(self._by_slice)

    def get(self, sst: int, sd: str | None) -> SliceTarget | None:
        """Return a slice's target. A slice with no SD is a slice of its own, not every slice of its SST."""
        return self._by_slice.get(slice_key(sst, sd))


NO_TARGETS = Targets()
