"""A KPM indication of any report style, as numbers in our units. What is missing or absurd is NaN, never zero."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from xapp.errors import Malformed, TooLarge
from xapp.oran.messages import MAX_UES, LeftOut
from xapp.parsing import convert

KINDS = ("null_items", "absurd_values", "unknown_measurements", "ues_in_no_slice", "ues_not_reported")
"""Of what can be left out."""
MAX_NAMED = 8

_THROUGHPUT, _USED, _DELAY, _PERCENT, _AVAILABLE, _VOLUME, _AIR_DELAY = range(7)
_PLACES = 7
_MOST_KBPS = 1e8
_MOST_DELAY = 6e6  # Ten minutes, in 0.1 ms.
_HALF_PRB_BPS = 5e6  # No radio gets more from PRBs that round to zero.
_NAMES = {
    _THROUGHPUT: ("DRB.UEThpDl", "DRB.UEThpUl"),
    _USED: ("RRU.PrbUsedDl", "RRU.PrbUsedUl"),
    _DELAY: ("DRB.RlcSduDelayDl", "DRB.RlcDelayUl"),
    _PERCENT: ("RRU.PrbTotDl", "RRU.PrbTotUl"),
    _AVAILABLE: ("RRU.PrbAvailDl", "RRU.PrbAvailUl"),
    _VOLUME: ("DRB.RlcSduTransmittedVolumeDL", "DRB.RlcSduTransmittedVolumeUL"),
    _AIR_DELAY: ("DRB.AirIfDelayDl", "DRB.AirIfDelayUl"),
}
_PLACE_OF = {name: way * _PLACES + place for place, names in _NAMES.items() for way, name in enumerate(names)}
_NUMBERS = (float, int)
_NOTHING = [math.nan] * (2 * _PLACES)


class _Block(msgspec.Struct, rename="camel", gc=False):
    meas_data: dict[str, Any] | None = None
    granul_period: Any = None


class _Indication(_Block, rename="camel", gc=False):
    ue_meas_data: dict[str, _Block | None] | None = None


class Omissions:
    """What was left out, counted in full and named in part."""

    def __init__(self) -> None:
        self.by_kind: dict[str, LeftOut] = {}

    def add(self, kind: str, name: str) -> None:
        entry = self.by_kind.get(kind) or self.by_kind.setdefault(kind, LeftOut(0, []))
        entry.count += 1
        if len(entry.names) < MAX_NAMED and name[:100] not in entry.names:
            entry.names.append(name[:100])


class Readings(NamedTuple):
    """A reading is bit/s, PRBs and seconds of delay, for the downlink and then the uplink."""

    ues: dict[str, Sequence[float]]
    cell: Sequence[float] | None


# With a hook, a number too large for a float is infinite, and so absurd like any other, not an error.
_decode = msgspec.json.Decoder(float_hook=float).decode


def read_indication(document: bytes | msgspec.Raw, prbs: int, omissions: Omissions) -> Readings:
    """Raises XappError only where the JSON is not shaped like an indication."""
    try:
        indication = convert(_decode(document) or {}, _Indication, "indication")
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed(f"indication is not valid JSON: {error}") from None
    blocks = indication.ue_meas_data or {}
    if len(blocks) > MAX_UES:
        raise TooLarge(f"indication.ueMeasData has {len(blocks)} UEs, but the limit is {MAX_UES}")
    limits = [_MOST_KBPS, prbs, _MOST_DELAY, 100, prbs, _MOST_KBPS * 60, _MOST_DELAY] * 2
    period_ms = indication.granul_period
    ues = {
        ue: _reading(block.meas_data, block.granul_period or period_ms, limits, omissions, ue)
        for ue, block in blocks.items()
        if block and block.meas_data
    }
    cell = _reading(indication.meas_data, period_ms, limits, omissions, None) if indication.meas_data else None
    return Readings(ues, cell)


def _reading(data: dict[str, Any], period_ms: Any, limits: list[float], omissions: Omissions, ue: str | None) -> Any:
    values = _NOTHING.copy()
    for name, items in data.items():
        if (place := _PLACE_OF.get(name)) is None:
            omissions.add("unknown_measurements", name)
        elif type(items) is list and len(items) == 1 and type(items[0]) in _NUMBERS and 0 <= items[0] <= limits[place]:
            values[place] = items[0]
        else:
            values[place] = _mean(items, limits[place], omissions, name if ue is None else f"{name} of UE {ue}")

    reading: list[float] = []
    for start in (0, _PLACES):
        kbps, used, delay, percent, available, kbit, air_delay = values[start : start + _PLACES]
        # NaN alone differs from itself.
        if kbps != kbps and type(period_ms) in _NUMBERS and 1 <= period_ms <= 1e9:
            kbps = min(kbit * 1e3 / period_ms, _MOST_KBPS)
        if not used > 0:
            # A zero gives way to any count that is not. PRBs left over tell only of the whole cell.
            if percent > 0 or used != used:
                used = percent * limits[_USED] / 100
            if ue is None and (available < limits[_USED] or used != used) and not used > 0:
                used = limits[_USED] - available
            if used == 0 and kbps * 1e3 > _HALF_PRB_BPS:
                used = math.nan
                name = _NAMES[_USED][start > 0]
                omissions.add("absurd_values", name if ue is None else f"{name} of UE {ue}")
        reading += (kbps * 1e3, used, (delay if delay == delay else air_delay) * 1e-4)
    return reading


def _mean(items: Any, limit: float, omissions: Omissions, name: str) -> float:
    """Over the periods whose item is sound."""
    sound = []
    for item in (items or [None]) if type(items) is list else [items]:
        if type(item) in _NUMBERS and 0 <= item <= limit:
            sound.append(item)
        else:
            omissions.add("null_items" if item is None else "absurd_values", name)
    return sum(sound) / len(sound) if sound else math.nan
