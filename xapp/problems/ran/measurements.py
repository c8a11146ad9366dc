"""A KPM indication of any report style, as numbers in our units. What is missing or absurd is NaN, never zero."""

from functools import lru_cache
from math import inf, nan
from typing import Any, Final

from mypy_extensions import mypyc_attr

from xapp.problems.ran.indication import NAMES, Block, Gnb, Indication, LeftOut, Names

MAX_NAMED: Final = 8
DELAY_UNIT_MS = {"srsran": 0.1, "oai": 0.001}

type Sample = tuple[float, float, float, float, float]
"""One UE in one direction: its throughput in bit/s; its mean PRBs in a slot, rounded down; its mean delay in ms, which
is infinite where the gNB's counter overflowed; what RLC admitted in bit/s; and what RLC dropped over that."""

_UNKNOWN: Final[Sample] = (nan, nan, nan, nan, nan)

_WIDTH: Final = len(Names._fields)
_DELAYS = frozenset(names.delay for names in NAMES)
_MAX_KBPS: Final = 1e8
_MAX_DELAY_MS: Final = 6e5
_MAX_BPS_PER_PRB: Final = 1e7  # No radio gets more from a count that was rounded down to zero.
_NUMBERS: Final = (float, int)
_NULL = [None]


@mypyc_attr(serializable=True)
class Measurements:
    """An indication that has been read. Every comparison with NaN is false, so `value >= 0` asks if a value is known.

    `samples` has a list for each direction: the `listed` UEs in order, then any others. `one_slice` says that one
    slice has every UE, so that the whole cell's measurements are that slice's.
    """

    def __init__(
        self, indication: Indication, listed: list[str], prbs: int, directions: int, gnb: Gnb, one_slice: bool
    ) -> None:
        self.samples: list[list[Sample]] = [[] for _ in range(directions)]
        self.notes: list[str] = []
        self.left_out: dict[str, LeftOut] = {}
        self._prbs, self._gnb, self._table = prbs, gnb, _table(prbs, gnb)
        blocks = indication.ue_meas_data or {}
        if indication.meas_data and not any(block and block.meas_data for block in blocks.values()):
            if one_slice:
                self._share_out(indication, len(listed))
                return
            self.notes.append(
                "the indication measures only the whole cell, which does not tell the slices apart. "
                "Subscribe to report style 3, 4 or 5, and list each slice's UEs."
            )
        found, downlink, usual = 0, self.samples[0], gnb == "srsran" and directions == 1
        for ue in listed:
            if (block := blocks.get(ue)) is not None and (data := block.meas_data):
                found += 1
                period_ms = block.granul_period or indication.granul_period
                if usual and (sample := _usual_sample(data, prbs, period_ms)):
                    downlink.append(sample)
                    continue
                self._read(data, period_ms, ue)
            else:
                for samples in self.samples:
                    samples.append(_UNKNOWN)
            if not downlink[-1][0] >= 0:
                self._omit("ues_not_reported", ue)
        if found < len(blocks):
            known = set(listed)
            for ue, block in blocks.items():
                if ue not in known and block and block.meas_data:
                    self._read(block.meas_data, block.granul_period or indication.granul_period, ue)
                    self._omit("ues_in_no_slice", ue)

    def _share_out(self, cell: Block, ues: int) -> None:
        self.notes.append("the indication has no ueMeasData, so its measData is shared evenly among the listed UEs")
        self._read(cell.meas_data or {}, cell.granul_period, None)
        self.samples = [
            [(bps / ues, prbs / ues, delay_ms, admitted_bps / ues, drop_rate)] * ues
            for [(bps, prbs, delay_ms, admitted_bps, drop_rate)] in self.samples
        ]

    def _read(self, data: dict[str, Any], period_ms: Any, ue: str | None) -> None:
        """Add a sample in each direction, of one UE or, with None, of the whole cell."""
        values, table = [nan] * (2 * _WIDTH), self._table
        for name, items in data.items():
            if (entry := table.get(name)) is None:
                self._omit("unknown_measurements", name)
                continue
            index, limit, unit = entry
            if type(items) is list and len(items) == 1 and type(item := items[0]) in _NUMBERS and 0 <= item <= limit:
                values[index] = unit * item
            elif items == _NULL and name in _DELAYS and self._gnb == "srsran":
                # srsRAN has a delay whenever it sent something. JSON has no infinity, so an overflow arrives as null.
                values[index] = inf
            else:
                values[index] = unit * self._mean(name, items, limit, ue)
        first = 0
        for samples in self.samples:
            bps, used, delay_ms, volume, drop_rate, percent, available, air_delay_ms = values[first : first + _WIDTH]
            if not used > 0:
                if percent >= 0:
                    used = percent
                if ue is None and not used > 0 and available >= 0:  # PRBs left over tell only of the whole cell.
                    used = self._prbs - available
                if used == 0 and bps > _MAX_BPS_PER_PRB:
                    used = nan
                    self._omit_value("absurd_values", NAMES[first // _WIDTH].used, ue)
            if not delay_ms < inf and not (delay_ms == inf and bps > 0):  # With nothing sent, nothing overflowed.
                delay_ms = air_delay_ms
            if volume >= 0:
                volume = volume / period_ms if type(period_ms) in _NUMBERS and 1 <= period_ms <= 1e9 else nan
            samples.append((bps, used, delay_ms, volume, drop_rate))
            first += _WIDTH

    def _mean(self, name: str, items: Any, limit: float, ue: str | None) -> float:
        """The mean over the periods whose item is valid. A delay out of range has overflowed, and is infinite."""
        items = (items or _NULL) if type(items) is list else [items]
        numbers = [item for item in items if type(item) in _NUMBERS]
        valid = [item for item in numbers if 0 <= item <= limit]
        if name in _DELAYS and len(valid) < len(numbers):
            return inf
        if nulls := items.count(None):
            self._omit_value("null_items", name, ue, nulls)
        if absurd := len(items) - len(valid) - nulls:
            self._omit_value("absurd_values", name, ue, absurd)
        return sum(valid) / len(valid) if valid else nan

    def _omit_value(self, kind: str, name: str, ue: str | None, count: int = 1) -> None:
        self._omit(kind, name if ue is None else f"{name} of UE {ue}", count)

    def _omit(self, kind: str, name: str, count: int = 1) -> None:
        """Count something that was left out, and name it if it is among the first."""
        entry = self.left_out.get(kind) or self.left_out.setdefault(kind, LeftOut(0, []))
        entry.count += count
        if len(entry.names) < MAX_NAMED and (name := name[:100]) not in entry.names:
            entry.names.append(name)


def _usual_sample(data: dict[str, Any], prbs: int, period_ms: Any) -> Sample | None:
    """The sample of a block with one sane throughput, PRB count and delay from srsRAN, and at most a volume and a drop
    rate beside them. Nearly every block is such, and this reads it in a quarter of the time. None for any other."""
    admitted_bps = drop_rate = nan
    try:
        [throughput], [count], [delay] = data["DRB.UEThpDl"], data["RRU.PrbUsedDl"], data["DRB.RlcSduDelayDl"]
        if len(data) > 3:
            [kbit], [percent] = data["DRB.RlcSduTransmittedVolumeDL"], data["DRB.RlcPacketDropRateDl"]
            if len(data) > 5 or not (type(kbit) is type(percent) is type(period_ms) is int):
                return None
            if not (0 <= kbit <= _MAX_KBPS and 0 <= percent <= _MAX_KBPS and 1 <= period_ms <= 1e9):
                return None
            admitted_bps, drop_rate = 1e6 * kbit / period_ms, 0.01 * percent
        if type(throughput) is bool or type(count) is bool:
            return None
        kbps: float = 1.0 * throughput
        used: float = 1.0 * count
    except KeyError, TypeError, ValueError, OverflowError:
        return None
    if isinstance(delay, float):
        counted = 0.0 < used <= prbs or (used == 0.0 and kbps <= _MAX_BPS_PER_PRB / 1e3)
        if counted and 0.0 <= delay <= _MAX_DELAY_MS and 0.0 <= kbps <= _MAX_KBPS:
            return 1e3 * kbps, used, 0.1 * delay, admitted_bps, drop_rate
    elif delay is None and kbps == used == 0.0:
        return 0.0, 0.0, nan, admitted_bps, drop_rate
    return None


@lru_cache(maxsize=1024)
def _table(prbs: int, gnb: Gnb) -> dict[str, tuple[int, float, float]]:
    """For each measurement: its place in a UE's row, its largest sane value, and the factor that gives our unit."""
    unit_ms = DELAY_UNIT_MS[gnb]
    scales: tuple[tuple[float, float], ...] = (
        (_MAX_KBPS, 1e3),
        (prbs, 1.0),
        (_MAX_DELAY_MS / unit_ms, unit_ms),
        (_MAX_KBPS, 1e6),
        (1e12, 0.01),
        (100, prbs / 100),
        (prbs, 1.0),
        (_MAX_DELAY_MS / 0.1, 0.1),
    )
    return {name: (index, *scales[index % _WIDTH]) for index, name in enumerate((*NAMES[0], *NAMES[1])) if name}
