"""What a carrier carries: its slots, and the bits in a PRB."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from simulator.ran.records import PATTERN_SLOTS
from xapp.problems.arrays import Floats

# The MCS that srsRAN picks at CQI 1 to 15, as modulation order times code rate (TS 38.214, table 5.1.3.1-1).
_BITS_PER_ELEMENT = (
    np.repeat([2, 4, 6], [6, 3, 6])
    * np.array([120, 120, 193, 308, 449, 602, 378, 490, 616, 466, 567, 666, 772, 873, 948])
    / 1024
)


@dataclass(frozen=True)
class Constants:
    """The numbers that are fitted to a real gNB."""

    data_elements: float = 125.5
    """The resource elements of a PRB that carry users' bits."""
    base_delay_slots: float = 1.0
    """The delay of a downlink packet that does not wait."""

    def bits_per_prb(self, cqi: Floats) -> Floats:
        """For one layer in one slot. The CQI is rounded, and kept within 1 to 15."""
        bits: Floats = (self.data_elements * _BITS_PER_ELEMENT)[np.clip(cqi - 0.5, 0, 14).astype(np.intp)]
        return bits


FITTED = Constants()
GRANTS_PER_SLOT = 8
"""For each 52 PRBs: what 16 control channel elements hold at two a grant. srsRAN keeps half for the uplink, but checks
that only before a slice's turn."""
UPLINK_ACCESS_MS = 4.0
"""What an uplink packet waits for its scheduling request and grant. It is assumed, not fitted."""


class Frame(NamedTuple):
    """The use of every 20 slots: D for the downlink, U for the uplink, B for both. In the first, broadcast channels
    leave the downlink no room for data."""

    slot_ms: float
    slots: str

    def pattern(self, uplink: bool) -> int:
        """Bit k is set if slot k carries data."""
        return sum(1 << slot for slot in range(not uplink, PATTERN_SLOTS) if self._serves(slot, uplink))

    def slots_per_s(self, uplink: bool) -> float:
        """The slots of a direction, over which KPM averages its PRB counts."""
        return sum(self._serves(slot, uplink) for slot in range(PATTERN_SLOTS)) / PATTERN_SLOTS * 1000 / self.slot_ms

    def data_slots_per_s(self, uplink: bool) -> float:
        return self.pattern(uplink).bit_count() / PATTERN_SLOTS * 1000 / self.slot_ms

    def _serves(self, slot: int, uplink: bool) -> bool:
        return self.slots[slot] != ("D" if uplink else "U")


FRAMES: dict[Literal["fdd", "tdd"], Frame] = {"fdd": Frame(1.0, "B" * 20), "tdd": Frame(0.5, "DDDDDDDUUU" * 2)}
"""FDD at a subcarrier spacing of 15 kHz, and TDD at 30 kHz."""
