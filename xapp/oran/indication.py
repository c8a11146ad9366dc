"""A KPM indication of any report style, as numbers in our units. What is missing or absurd is NaN, never zero."""

import math
from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from xapp.errors import BadInput, TooLarge
from xapp.oran.messages import MAX_UES, LeftOut
from xapp.parsing import Reader

KINDS = ("null_items", "absurd_values", "unknown_measurements", "ues_in_no_slice", "ues_not_reported")
"""Of what can be left out."""
MAX_NAMED = 8


class Names(NamedTuple):
    """One direction's measurements. The last four stand in for the first three."""

    throughput: str
    used: str
    delay: str
    volume: str
    percent: str
    available: str
    air_delay: str


NAMES = (
    Names(
        "DRB.UEThpDl",
        "RRU.PrbUsedDl",
        "DRB.RlcSduDelayDl",
        "DRB.RlcSduTransmittedVolumeDL",
        "RRU.PrbTotDl",
        "RRU.PrbAvailDl",
        "DRB.AirIfDelayDl",
    ),
    Names(
        "DRB.UEThpUl",
        "RRU.PrbUsedUl",
        "DRB.RlcDelayUl",
        "DRB.RlcSduTransmittedVolumeUL",
        "RRU.PrbTotUl",
        "RRU.PrbAvailUl",
        "DRB.AirIfDelayUl",
    ),
)
_KNOWN = frozenset(name for names in NAMES for name in names)
_MOST_KBPS = 1e8
_MOST_DELAY = 6e6  # Ten minutes, in 0.1 ms.
_HALF_PRB_BPS = 5e6  # No radio gets more from PRBs that round to zero.
_NUMBERS = (float, int)


class _Block(msgspec.Struct, rename="camel", gc=False):
    meas_data: dict[str, Any] | None = None
    granul_period: Any = None


class _Indication(_Block, rename="camel", gc=False):
    ue_meas_data: dict[str, _Block | None] | None = None


class _LenientReader(Reader[_Indication]):
    """Slower, but a number too large for a float is infinite, and so absurd like any other, not an error."""

    def __init__(self) -> None:
        super().__init__(_Indication, "indication")
        self._decode = msgspec.json.Decoder(_Indication, float_hook=float).decode


_read, _read_leniently = Reader(_Indication, "indication"), _LenientReader()


class Omissions:
    """What was left out, counted in full and named in part."""

    def __init__(self) -> None:
        self.by_kind: dict[str, LeftOut] = {}

    def add(self, kind: str, name: str, count: int = 1) -> None:
        entry = self.by_kind.get(kind) or self.by_kind.setdefault(kind, LeftOut(0, []))
        entry.count += count
        if len(entry.names) < MAX_NAMED:
            entry.names.append(name[:100])


class Readings(NamedTuple):
    """A reading is bit/s, PRBs and seconds of delay, for the downlink and then, if asked for, the uplink."""

    ues: dict[str, tuple[float, ...]]
    cell: tuple[float, ...] | None = None
    """Given where no UE is."""


def read_indication(document: bytes | msgspec.Raw, prbs: int, omissions: Omissions, directions: int = 1) -> Readings:
    """Raises XappError only where the JSON is not shaped like an indication."""
    try:
        indication = _read(document)
    except BadInput:
        indication = _Indication() if bytes(document) == b"null" else _read_leniently(document)
    by_ue = indication.ue_meas_data or {}
    if len(by_ue) > MAX_UES:
        raise TooLarge(f"indication.ueMeasData has {len(by_ue)} UEs, but the limit is {MAX_UES}")
    blocks = {ue: block for ue, block in by_ue.items() if block and block.meas_data}
    whole_cell = not blocks and bool(indication.meas_data)
    columns = _Columns({"": indication} if whole_cell else blocks, whole_cell, omissions)
    read = [
        column for names in NAMES[:directions] for column in columns.direction(names, prbs, indication.granul_period)
    ]
    readings = zip(*read, strict=True)
    return Readings({}, next(readings)) if whole_cell else Readings(dict(zip(blocks, readings, strict=True)))


class _Columns:
    """Reads one measurement of every UE at a time, which takes half as long as UE by UE."""

    def __init__(self, blocks: dict[str, _Block], whole_cell: bool, omissions: Omissions) -> None:
        self._blocks, self._whole_cell, self._omissions = blocks, whole_cell, omissions
        self._data = [block.meas_data or {} for block in blocks.values()]
        self._present: set[str] = set().union(*self._data)
        if unknown := self._present - _KNOWN:
            for name, count in Counter(chain.from_iterable(self._data)).items():
                if name in unknown:
                    omissions.add("unknown_measurements", name, count)

    def direction(self, names: Names, prbs: int, period_ms: Any) -> tuple[list[float], list[float], list[float]]:
        """Every comparison with NaN is false, so `value >= 0` asks whether it is known."""
        bps, used = self._column(names.throughput, _MOST_KBPS, 1e3), self._column(names.used, prbs)
        delay_s = self._column(names.delay, _MOST_DELAY, 1e-4)
        if names.volume in self._present:
            periods = [block.granul_period or period_ms for block in self._blocks.values()]
            bps = [
                known if known >= 0 or type(ms) not in _NUMBERS or not 1 <= ms <= 1e9 else bits * 1000 / ms
                for known, bits, ms in zip(bps, self._column(names.volume, _MOST_KBPS, 1e3), periods, strict=True)
            ]
        if names.air_delay in self._present:
            air_s = self._column(names.air_delay, _MOST_DELAY, 1e-4)
            delay_s = [known if known >= 0 else other for known, other in zip(delay_s, air_s, strict=True)]
        if names.percent in self._present:
            used = list(map(_better_count, used, self._column(names.percent, 100, prbs / 100), strict=False))
        if self._whole_cell:  # PRBs left over tell only of the whole cell.
            used = [_better_count(used[0], prbs - self._column(names.available, prbs)[0])]
        if 0 in used:
            for place, ue in enumerate(self._blocks):
                if used[place] == 0 and bps[place] > _HALF_PRB_BPS:
                    used[place] = math.nan
                    self._omit("absurd_values", names.used, ue)
        return bps, used, delay_s

    def _column(self, name: str, limit: float, unit: float = 1.0) -> list[float]:
        if name not in self._present:
            return [math.nan] * len(self._data)
        return [
            unit * item
            if type(items := data.get(name)) is list
            and len(items) == 1
            and type(item := items[0]) in _NUMBERS
            and 0 <= item <= limit
            else unit * self._mean(data, name, limit, ue)
            for ue, data in zip(self._blocks, self._data, strict=True)
        ]

    def _mean(self, data: dict[str, Any], name: str, limit: float, ue: str) -> float:
        """Over the periods whose item is sound."""
        if name not in data:
            return math.nan
        items = (data[name] or [None]) if type(data[name]) is list else [data[name]]
        sound = [item for item in items if type(item) in _NUMBERS and 0 <= item <= limit]
        if nulls := items.count(None):
            self._omit("null_items", name, ue, nulls)
        if absurd := len(items) - len(sound) - nulls:
            self._omit("absurd_values", name, ue, absurd)
        return sum(sound) / len(sound) if sound else math.nan

    def _omit(self, kind: str, name: str, ue: str, count: int = 1) -> None:
        self._omissions.add(kind, name if self._whole_cell else f"{name} of UE {ue}", count)


def _better_count(first: float, second: float) -> float:
    """A count of zero gives way to one that is not."""
    return first if first > 0 or not second >= 0 else second
