"""The ASN.1 types that E2 uses, each of which reads and writes itself in aligned PER.

Every SEQUENCE, CHOICE and ENUMERATED of E2 is extensible, so these are too. An extension that is not declared is
skipped: a SEQUENCE leaves it out, a CHOICE reads as ("unknown", None), and an ENUMERATED as "unknown".
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from xapp.e2.bits import BitReader, BitWriter, Fault, signed_octets, split_octets, with_length
from xapp.e2.reals import decode_real, encode_real
from xapp.errors import BadInput, Malformed, TooLarge

MAX_DEPTH = 16
UNBOUNDED = 2**31 - 1
UNKNOWN = "unknown"
_PRINTABLE = bytes(byte if 0x20 <= byte < 0x7F else ord("?") for byte in range(256))


class Type(ABC):
    @abstractmethod
    def read(self, reader: BitReader) -> Any: ...

    @abstractmethod
    def write(self, writer: BitWriter, value: Any) -> None: ...

    def unpack(self, data: bytes) -> Any:
        return self.read(BitReader(data))

    def pack(self, value: Any) -> bytes:
        self.write(writer := BitWriter(), value)
        return writer.finish()

    def read_inside(self, reader: BitReader, data: bytes) -> Any:
        """Read `data`, which lies within the message of `reader` and counts towards its limits."""
        outside = reader.data, reader.position
        reader.data, reader.position = data, 0
        value = self.read(reader)
        reader.data, reader.position = outside
        return value

    def decode(self, data: bytes, what: str) -> Any:
        """Read a whole message. `what` is its name in an error."""
        try:
            return self.unpack(data)
        except Fault as fault:
            raise Malformed(f"{what} is malformed: {fault}") from None

    def encode(self, value: Any, what: str) -> bytes:
        try:
            return self.pack(value)
        except Fault as fault:
            raise BadInput(f"{what} cannot be encoded: {fault}") from None


class Plain(Type):
    """A type that is two functions."""

    def __init__(self, read: Callable[[BitReader], Any], write: Callable[[BitWriter, Any], None]) -> None:
        self._read, self._write = read, write

    def read(self, reader: BitReader) -> Any:
        return self._read(reader)

    def write(self, writer: BitWriter, value: Any) -> None:
        self._write(writer, value)


def mapped(inner: Type, load: Callable[[Any], Any], dump: Callable[[Any], Any]) -> Type:
    """`inner` on the wire, and what `load` makes of it in Python."""
    return Plain(lambda reader: load(inner.read(reader)), lambda writer, value: inner.write(writer, dump(value)))


def recursive(inner: Callable[[], Type]) -> Type:
    """A type that holds itself, and so is declared later."""

    def read(reader: BitReader) -> Any:
        if reader.depth == MAX_DEPTH:
            raise TooLarge(f"a message is nested more than {MAX_DEPTH} deep")
        reader.depth += 1
        value = inner().read(reader)
        reader.depth -= 1
        return value

    return Plain(read, lambda writer, value: inner().write(writer, value))


class _Octets(Plain):
    def unpack(self, data: bytes) -> bytes:
        return split_octets(data, 0)[0]

    def pack(self, value: bytes) -> bytes:
        return with_length(value)


def _signed(octets: bytes) -> int:
    if not 1 <= len(octets) <= 9:
        raise Fault(f"an integer has {len(octets)} bytes")
    return int.from_bytes(octets, signed=True)


def _printable(octets: bytes) -> str:
    return octets.translate(_PRINTABLE).decode()


NULL = Plain(lambda reader: None, lambda writer, value: None)
BOOLEAN = Plain(lambda reader: bool(reader.bits(1)), lambda writer, value: writer.bits(value, 1))
OCTETS = _Octets(BitReader.octets, BitWriter.octets)
INTEGER = mapped(OCTETS, _signed, signed_octets)
REAL = mapped(OCTETS, decode_real, encode_real)
TEXT = mapped(OCTETS, _printable, str.encode)


class Integer(Type):
    def __init__(self, low: int, high: int, extensible: bool = False) -> None:
        self._low, self._high, self._extensible = low, high, extensible

    def read(self, reader: BitReader) -> Any:
        if self._extensible and reader.bits(1):
            return INTEGER.read(reader)
        return reader.number(self._low, self._high)

    def write(self, writer: BitWriter, value: int) -> None:
        beyond = self._extensible and not self._low <= value <= self._high
        writer.bits(beyond, self._extensible)
        if beyond:
            INTEGER.write(writer, value)
        else:
            writer.number(value, self._low, self._high)


class _Size(Type):
    """The size of a string or a list."""

    def __init__(self, low: int, high: int, extensible: bool = False) -> None:
        self._low, self._high, self._extensible = low, high, extensible

    def read(self, reader: BitReader) -> int:
        if self._extensible and reader.bits(1):
            return reader.length()
        if self._high <= 65_535:
            return reader.number(self._low, self._high)
        if (size := reader.length()) < self._low:
            raise Fault("a list is empty")
        return size

    def write(self, writer: BitWriter, value: int) -> None:
        if not self._low <= value <= self._high:
            raise Fault(f"it has {value} items or characters, and must have {self._low} to {self._high}")
        if self._extensible:
            writer.bits(0, 1)
        if self._high <= 65_535:
            writer.number(value, self._low, self._high)
        else:
            writer.length(value)


class Bits(NamedTuple):
    value: int
    size: int


class BitString(Type):
    """A string of `low` to `high` units, each of `unit` bits."""

    def __init__(self, low: int, high: int, unit: int = 1, extensible: bool = False) -> None:
        self._size, self._unit = _Size(low, high, extensible), unit
        self._aligned = low != high or high * unit > 16

    def read(self, reader: BitReader) -> Bits:
        size = self._size.read(reader) * self._unit
        if self._aligned:
            reader.align()
        return Bits(reader.bits(size), size)

    def write(self, writer: BitWriter, value: Bits) -> None:
        number, size = value
        if number >> size:
            raise Fault(f"{number} does not fit in {size} bits")
        self._size.write(writer, size // self._unit)
        if self._aligned:
            writer.align()
        writer.bits(number, size)


def fixed_bits(size: int) -> Type:
    """A BIT STRING of one size, as a number."""
    return mapped(BitString(size, size), lambda bits: bits.value, lambda number: Bits(number, size))


def octets(low: int, high: int, extensible: bool = False) -> Type:
    return mapped(
        BitString(low, high, 8, extensible),
        lambda bits: bits.value.to_bytes(bits.size // 8),
        lambda value: Bits(int.from_bytes(value), 8 * len(value)),
    )


def text(high: int) -> Type:
    """A PrintableString of 1 to `high` characters. More are cut off, and one that is not printable reads as "?"."""
    return mapped(octets(1, high, extensible=True), lambda read: _printable(read[:high]), str.encode)


class List(Type):
    """A SEQUENCE OF."""

    def __init__(self, item: Type, low: int, high: int) -> None:
        self.item, self._size = item, _Size(low, high)

    def read_size(self, reader: BitReader) -> int:
        reader.count_items(size := self._size.read(reader))
        return size

    def read(self, reader: BitReader) -> Any:
        read = self.item.read
        return [read(reader) for _ in range(self.read_size(reader))]

    def write(self, writer: BitWriter, value: Any) -> None:
        self._size.write(writer, len(value))
        for item in value:
            self.item.write(writer, item)


class Choice(Type):
    """A pair of an option's name and its value. The options of `extensions` came after the type's first version."""

    def __init__(self, extensions: dict[str, Type] | None = None, /, **options: Type) -> None:
        self._options = [*options.items(), *(extensions or {}).items()]
        self._indexes = {name: index for index, (name, _) in enumerate(self._options)}
        self._roots = len(options)

    def read_index(self, reader: BitReader) -> int:
        return self._roots + reader.small_number() if reader.bits(1) else reader.number(0, self._roots - 1)

    def write_index(self, writer: BitWriter, name: str) -> int:
        if (index := self._indexes.get(name)) is None:
            raise Fault(f"{name!r} is not one of {', '.join(self._indexes)}")
        if index < self._roots:
            writer.bits(0, 1)
            writer.number(index, 0, self._roots - 1)
        else:
            writer.bits(0x80 | index - self._roots, 8)
        return index

    def read(self, reader: BitReader) -> Any:
        index = self.read_index(reader)
        name, option = self._options[index] if index < len(self._options) else (UNKNOWN, NULL)
        try:
            return name, option.read(reader) if index < self._roots else option.read_inside(reader, reader.octets())
        except Fault as fault:
            fault.path.append(name)
            raise

    def write(self, writer: BitWriter, value: Any) -> None:
        index = self.write_index(writer, value[0])
        if index < self._roots:
            self._options[index][1].write(writer, value[1])
        else:
            writer.octets(self._options[index][1].pack(value[1]))


def enumerated(*names: str, extensions: tuple[str, ...] = ()) -> Type:
    choice, known = Choice(dict.fromkeys(extensions, NULL), **dict.fromkeys(names, NULL)), names + extensions

    def write(writer: BitWriter, name: str) -> None:
        choice.write_index(writer, name)

    return Plain(lambda reader: known[index] if (index := choice.read_index(reader)) < len(known) else UNKNOWN, write)


class Optional(NamedTuple):
    type: Type


class Sequence(Type):
    """Named fields, which are read into `into` by keyword. An optional field that is None or empty is left out."""

    def __init__(
        self, into: Callable[..., Any] = dict, extensions: dict[str, Type] | None = None, /, **fields: Type | Optional
    ) -> None:
        self._into = into
        self._extensions = list((extensions or {}).items())
        self._optional = [name for name, field in fields.items() if isinstance(field, Optional)]

        @lru_cache(maxsize=64)
        def present(mask: int) -> list[tuple[str, Type]]:
            absent = {name for place, name in enumerate(reversed(self._optional)) if not mask >> place & 1}
            return [
                (name, f.type if isinstance(f, Optional) else f) for name, f in fields.items() if name not in absent
            ]

        self._present = present

    def read(self, reader: BitReader) -> Any:
        optional = len(self._optional)
        mask, values, name = reader.bits(1 + optional), {}, ""
        try:
            for name, field in self._present(mask):
                values[name] = field.read(reader)
            if mask >> optional:
                name = "extensions"
                for index, data in reader.extensions():
                    if index < len(self._extensions):
                        name, field = self._extensions[index]
                        values[name] = field.read_inside(reader, data)
        except Fault as fault:
            fault.path.append(name)
            raise
        return self._into(**values)

    def write(self, writer: BitWriter, value: Any) -> None:
        get = value.get if isinstance(value, dict) else lambda name: getattr(value, name)
        extensions = [(field, get(name)) for name, field in self._extensions]
        extended = any(is_given(item) for _, item in extensions)
        mask = int(extended)
        for name in self._optional:
            mask = mask << 1 | is_given(get(name))
        writer.bits(mask, 1 + len(self._optional))
        for name, field in self._present(mask):
            try:
                field.write(writer, get(name))
            except Fault as fault:
                fault.path.append(name)
                raise
        if extended:
            writer.bits(len(extensions) - 1, 7)
            for _, item in extensions:
                writer.bits(is_given(item), 1)
            for field, item in extensions:
                if is_given(item):
                    writer.octets(field.pack(item))


def is_given(value: Any) -> bool:
    return value is not None and value != []


def wrapped(inner: Type) -> Type:
    """A SEQUENCE of one field, as that field's value."""
    return mapped(Sequence(value=inner), lambda fields: fields["value"], lambda value: {"value": value})


def sole(inner: Type) -> Type:
    """A CHOICE of one option, as that option's value."""

    def load(choice: tuple[str, Any]) -> Any:
        if choice[0] == UNKNOWN:
            raise Fault("it has a format that we do not know")
        return choice[1]

    return mapped(Choice(value=inner), load, lambda value: ("value", value))
