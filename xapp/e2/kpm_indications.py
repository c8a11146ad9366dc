"""E2SM-KPM's indication messages: format 1 for a cell or one UE, and formats 2 and 3 for many UEs.

Format 3 repeats the names of the measurements for every UE, so nearly all of its bytes have been seen before.
`_UeReports` remembers the bytes that came before and after each UE's values, and then reads only the values.
"""

from collections import Counter
from collections.abc import Sequence as Names
from functools import lru_cache
from typing import Any, NamedTuple

from xapp.e2 import per
from xapp.e2.bits import BitReader, BitWriter, Fault
from xapp.e2.identifiers import UE_ID, UeId
from xapp.e2.kpm_types import CONDITIONS, EVERY_UE, MEASUREMENT_TYPE, MEASUREMENTS, PERIOD, TRUE, UES, unlabelled
from xapp.e2.kpm_values import VALUE, Value, read_values
from xapp.e2.per import Choice, List, Optional, Sequence, wrapped
from xapp.errors import Malformed, TooLarge
from xapp.problems.ran.indication import Block, Indication
from xapp.problems.ran.scenario import MAX_UES

_WHAT = "a KPM indication"
_MAX_REMEMBERED_BYTES = 2 << 20
_MAX_HEAD_SIZES = 8
_MAX_TAILS = 8


class _Record(NamedTuple):
    """The values of one granularity period, and the bits where they start and end."""

    values: list[list[Value]]
    start: int = 0
    end: int = 0


class _Records(List):
    def read(self, reader: BitReader) -> _Record:
        count, start = self.read_size(reader), reader.position
        values, reader.position = read_values(reader.data, start >> 3, count)
        return _Record(values, start, reader.position)

    def write(self, writer: BitWriter, value: list[Value]) -> None:
        kinds = {int: "integer", float: "real", type(None): "none"}
        super().write(writer, [(kinds[type(item)], item) for item in value])


class _Measurements(per.Type):
    """It is read with the bit where it starts. It is written from names, and is then always whole bytes."""

    def read(self, reader: BitReader) -> tuple[int, list[dict[str, Any]]]:
        return reader.position, MEASUREMENTS.read(reader)

    def write(self, writer: BitWriter, value: tuple[str, ...]) -> None:
        writer.align()
        writer.bits(*self._packed(value))

    @staticmethod
    @lru_cache(maxsize=64)
    def _packed(names: tuple[str, ...]) -> tuple[int, int]:
        data = MEASUREMENTS.pack(unlabelled(names))
        return int.from_bytes(data), 8 * len(data)


_PERIODS = List(Sequence(record=_Records(VALUE, 1, per.UNBOUNDED), incomplete=Optional(TRUE)), 1, 65_535)
_REPORT = Sequence(periods=_PERIODS, measurements=Optional(_Measurements()), period_ms=Optional(PERIOD))
_MATCHED = Sequence(
    dict,
    {"ues_by_period": List(wrapped(Choice(none=TRUE, ues=UES)), 1, 65_535)},
    type=MEASUREMENT_TYPE,
    conditions=CONDITIONS,
    ues=Optional(UES),
)


def _names(measurements: list[dict[str, Any]]) -> list[str]:
    """A name for each value of a record. Where a measurement has several values, their labels tell them apart."""
    columns = [(str(item["type"][1]), label) for item in measurements for label in item["labels"]]
    counts = Counter(name for name, _ in columns)
    return [
        name if counts[name] == 1 or "no_label" in label else f"{name}{{{_spell(label)}}}" for name, label in columns
    ]


def _spell(label: dict[str, Any]) -> str:
    if snssai := label.get("slice"):
        label = label | {"slice": f"{snssai['sst'][0]}-{snssai.get('sd', b'').hex()}".rstrip("-")}
    return ",".join(key if value == "true" else f"{key}={value}" for key, value in label.items())


def _block(report: dict[str, Any], subscribed: Names[str] | None) -> Block:
    names = _names(report["measurements"][1]) if "measurements" in report else subscribed
    if names is None:
        raise Fault("it does not name its measurements")
    if len(set(names)) < len(names):
        raise Fault("it has a measurement twice")
    columns: list[list[Value]] = [[] for _ in names]
    for period in report["periods"]:
        _deal(period["record"], columns)
    return Block(dict(zip(names, columns, strict=True)), report.get("period_ms"))


def _deal(record: _Record, columns: list[list[Value]]) -> None:
    if len(record.values) != len(columns):
        raise Fault(f"it has {len(record.values)} values for {len(columns)} measurements")
    for column, value in zip(columns, record.values, strict=True):
        column += value


class _Head(NamedTuple):
    """What the bytes before a UE's values say, and what has followed the values: bytes, names and a period."""

    key: str
    ue: UeId
    values: int
    tails: list[tuple[bytes, list[str], int | None]]


class _UeReports(List):
    """The list of format 3. PER reads from left to right, so bytes that were seen before mean what they meant then."""

    def __init__(self) -> None:
        super().__init__(Sequence(ue=UE_ID, report=_REPORT), 1, 65_535)
        self._heads: dict[bytes, _Head] = {}
        self._head_sizes: list[int] = []
        self._bytes = 0

    def read(self, reader: BitReader) -> tuple[dict[str, Any], dict[str, UeId], list[str]]:
        """Return each UE's block and id, and the keys of those whose block is still to be made from its report."""
        if (count := self.read_size(reader)) > MAX_UES:
            raise TooLarge(f"{_WHAT} has {count} UEs, and the limit is {MAX_UES}")
        blocks: dict[str, Any] = {}
        ues: dict[str, UeId] = {}
        unfinished: list[str] = []
        data, position, heads, sizes, skipped = reader.data, reader.position, self._heads, self._head_sizes, 0
        for _ in range(count):
            head, at = None, position >> 3
            if not position & 7:
                for size in sizes:
                    if head := heads.get(data[at : at + size]):
                        break
            if head:
                key, ue, width, tails = head
                values, end = read_values(data, at + size, width)
                at = end + 7 >> 3
                for tail, names, period_ms in tails:
                    if data.startswith(tail, at):
                        blocks[key], ues[key] = Block(dict(zip(names, values)), period_ms), ue  # noqa: B905
                        position = at + len(tail) << 3
                        break
                else:
                    head = None
            if not head:
                reader.position = position
                item = self.item.read(reader)
                if (ue := item["ue"]) is None:
                    skipped += 1
                else:
                    unfinished.append(key := str(ue.number))
                    blocks[key], ues[key] = item["report"], ue
                    self._remember(reader, position, ue, item["report"])
                position = reader.position
        if len(blocks) < count - skipped:
            raise Fault("it has a UE twice")
        reader.position = position
        return blocks, ues, unfinished

    def _remember(self, reader: BitReader, start: int, ue: UeId, report: dict[str, Any]) -> None:
        """Keep a report that is whole bytes, with one record and the names of its measurements right after that."""
        record = report["periods"][0]["record"]
        if (start | reader.position) & 7 or "measurements" not in report or report["measurements"][0] != record.end:
            return
        head, tail = (
            reader.data[start >> 3 : record.start >> 3],
            reader.data[record.end + 7 >> 3 : reader.position >> 3],
        )
        names = list(_block(report, None).meas_data or ())
        size = len(head) + len(tail) + sum(map(len, names))
        self._bytes += size
        if self._bytes > _MAX_REMEMBERED_BYTES:
            self._heads.clear()
            self._head_sizes.clear()
            self._bytes = size
        if len(head) not in self._head_sizes:
            self._head_sizes[_MAX_HEAD_SIZES - 1 :] = [len(head)]
        tails = self._heads.setdefault(head, _Head(str(ue.number), ue, len(names), [])).tails
        tails[_MAX_TAILS - 1 :] = [(tail, names, report.get("period_ms"))]


_MESSAGE = wrapped(
    Choice(
        {"format_3": wrapped(_UeReports())},
        format_1=_REPORT,
        format_2=Sequence(periods=_PERIODS, matched=List(_MATCHED, 1, 65_535), period_ms=Optional(PERIOD)),
    )
)


def read_indication(message: bytes, measurements: Names[str] | None = None) -> tuple[Indication, dict[str, UeId]]:
    """Read the message of an indication, as the `ran` problem takes it, with the id of each UE that it keys.

    A node may leave out the names of the measurements. They are then `measurements`, those of the subscription.
    """
    try:
        form, content = _MESSAGE.unpack(message)
        if form == "format_3":
            blocks, ues, unfinished = content
            for key in unfinished:
                blocks[key] = _block(blocks[key], measurements)
            return Indication(None, None, blocks), ues
        if form == "format_2":
            return _read_matched(content)
        if form == "format_1":
            block = _block(content, measurements)
            return Indication(block.meas_data, block.granul_period), {}
        raise Fault("it has a format that we do not know")
    except Fault as fault:
        raise Malformed(f"{_WHAT} is malformed: {fault}") from None


def _read_matched(content: dict[str, Any]) -> tuple[Indication, dict[str, UeId]]:
    """A record of format 2 has each measurement in turn, for each of the UEs that met its conditions."""
    data: dict[str, dict[str, Any]] = {}
    ues: dict[str, UeId] = {}
    measurements = [matched for matched in content["matched"] if "ues" in matched or "ues_by_period" in matched]
    for index, period in enumerate(content["periods"]):
        columns: list[list[Value]] = []
        for matched in measurements:
            name, listed = str(matched["type"][1]), matched.get("ues", ())
            if by_period := matched.get("ues_by_period"):
                if len(by_period) != len(content["periods"]):
                    raise Fault(f"it has {len(content['periods'])} periods, and UEs for {len(by_period)}")
                listed = by_period[index][1] if by_period[index][0] == "ues" else ()
            for ue in listed:
                if ue is None:
                    columns.append([])
                else:
                    ues[key := str(ue.number)] = ue
                    columns.append(data.setdefault(key, {}).setdefault(name, []))
        if columns:
            _deal(period["record"], columns)
    if len(ues) > MAX_UES:
        raise TooLarge(f"{_WHAT} has {len(ues)} UEs, and the limit is {MAX_UES}")
    return Indication(None, content.get("period_ms"), {key: Block(values) for key, values in data.items()}), ues


def write_indication(indication: Indication, ues: dict[str, UeId] | None = None, by_measurement: bool = False) -> bytes:
    """The inverse of `read_indication`, for a node: format 1 with no UEs, and with them format 3.

    `by_measurement` gives format 2, for which all UEs must have the same measurements. Without `ues`, the keys of the
    indication are the UEs' ids in a DU.
    """

    def periods(columns: Any) -> list[dict[str, Any]]:
        return [{"record": record} for record in zip(*columns, strict=True)]

    def report(block: Block) -> dict[str, Any]:
        data = block.meas_data or {}
        return {
            "periods": periods(data.values()),
            "measurements": tuple(data),
            "period_ms": block.granul_period,
        }

    if indication.ue_meas_data is None:
        return _MESSAGE.encode(("format_1", report(indication)), _WHAT)
    blocks = {ues[key] if ues else UeId.of_du(int(key)): b for key, b in indication.ue_meas_data.items() if b}
    if not by_measurement:
        return _MESSAGE.encode(("format_3", [{"ue": ue, "report": report(b)} for ue, b in blocks.items()]), _WHAT)
    data = [block.meas_data or {} for block in blocks.values()]
    names = list(data[0]) if data else []
    conditions = [{"condition": ("test", EVERY_UE)}]
    content = {
        "periods": periods(values[name] for name in names for values in data),
        "matched": [{"type": ("name", name), "conditions": conditions, "ues": list(blocks)} for name in names],
        "period_ms": indication.granul_period,
    }
    return _MESSAGE.encode(("format_2", content), _WHAT)
