"""A TDD split and a SUL threshold as TS 38.331 writes them."""

from functools import cache

import msgspec

from xapp.problems.base import WireModel

SLOT_SYMBOLS = 14
SLOTS = 4
SYMBOLS = SLOTS * SLOT_SYMBOLS
SLOT_S = 0.0005
GUARD_SYMBOLS = 2
LOWEST_THRESHOLD_DBM = -156
HIGHEST_THRESHOLD_DBM = -30

DYNAMIC_DL_SYMBOLS = tuple(range(12, 45))
DEPLOYABLE_DL_SYMBOLS = tuple(
    count
    for count in range(SLOT_SYMBOLS + 9, SYMBOLS - SLOT_SYMBOLS)
    if count % SLOT_SYMBOLS + GUARD_SYMBOLS <= SLOT_SYMBOLS
)
"""What srsRAN accepts: one special slot with a guard in it, and a slot and 9 symbols of downlink for CSI-RS. We also
keep one whole uplink slot."""


class TddPattern(WireModel):
    """TDD-UL-DL-Pattern."""

    periodicity: str = msgspec.field(name="dl-UL-TransmissionPeriodicity")
    dl_slots: int = msgspec.field(name="nrofDownlinkSlots")
    dl_symbols: int = msgspec.field(name="nrofDownlinkSymbols")
    ul_slots: int = msgspec.field(name="nrofUplinkSlots")
    ul_symbols: int = msgspec.field(name="nrofUplinkSymbols")


class Rrc(WireModel):
    """The RRC parameters of a decision."""

    pattern1: TddPattern | None = None
    sul_threshold: int | None = msgspec.field(name="rsrp-ThresholdSSB-SUL", default=None)


def tdd_pattern(dl_symbols: int, guard_symbols: int) -> TddPattern:
    """Return the 2 ms pattern that has this many downlink symbols."""
    ul_symbols = SYMBOLS - guard_symbols - dl_symbols
    return TddPattern("ms2", *divmod(dl_symbols, SLOT_SYMBOLS), *divmod(ul_symbols, SLOT_SYMBOLS))


@cache
def rrc_form(dl_symbols: int | None, guard_symbols: int, sul_threshold_dbm: int | None) -> Rrc | None:
    """Return a decision's settings as RRC parameters. None stands for what the cell does not set."""
    pattern = None if dl_symbols is None else tdd_pattern(dl_symbols, guard_symbols)
    threshold = None if sul_threshold_dbm is None else sul_threshold_dbm - LOWEST_THRESHOLD_DBM
    return None if pattern is None and threshold is None else Rrc(pattern, threshold)
