"""Bits, lengths and numbers as the aligned Packed Encoding Rules (PER, ITU-T X.691) lay them out."""

from collections.abc import Iterator

from xapp.errors import TooLarge

MAX_ITEMS = 65_536
"""Of all the lists in one message together. This bounds the time that a message can take."""
_FRAGMENT = 16_384
_ENDS_EARLY = "it ends early"
_from_bytes = int.from_bytes  # Binding it costs as much as calling it.


class Fault(Exception):
    """Bytes or a value that do not fit their type. Each type that encloses the fault adds its field to `path`."""

    def __init__(self, cause: str = _ENDS_EARLY) -> None:
        self.cause = cause
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"{self.cause}, in {'.'.join(reversed(self.path))}" if self.path else self.cause


def split_octets(data: bytes, at: int) -> tuple[bytes, int]:
    """Return the octets whose length stands at byte `at`, and the byte after them. Long ones come in fragments."""
    try:
        size = data[at]
        if size < 0x80:
            at += 1
        elif size < 0xC0:
            size = size << 8 & 0x3F00 | data[at + 1]
            at += 2
        else:
            return _join_fragments(data, at)
    except IndexError:
        raise Fault from None
    if (end := at + size) > len(data):
        raise Fault(f"{_ENDS_EARLY}: {size} bytes are announced and {len(data) - at} follow")
    return data[at:end], end


def _join_fragments(data: bytes, at: int) -> tuple[bytes, int]:
    parts = []
    while (head := data[at]) >= 0xC0:
        if not 0xC1 <= head <= 0xC4:
            raise Fault(f"{head:#x} is not a length")
        parts.append(data[at + 1 : (at := at + 1 + (head & 7) * _FRAGMENT)])
    last, end = split_octets(data, at)
    return b"".join(parts) + last, end


def with_length(octets: bytes) -> bytes:
    """The inverse of `split_octets`."""
    if (size := len(octets)) < 0x80:
        return size.to_bytes() + octets
    if size < _FRAGMENT:
        return (0x8000 | size).to_bytes(2) + octets
    fragments = min(size // _FRAGMENT, 4)
    cut = fragments * _FRAGMENT
    return (0xC0 | fragments).to_bytes() + octets[:cut] + with_length(octets[cut:])


def signed_octets(number: int) -> bytes:
    return number.to_bytes(max(number, ~number).bit_length() // 8 + 1, signed=True)


def unsigned_size(number: int) -> int:
    """The octets that a number takes."""
    return (number.bit_length() + 7) // 8 or 1


class BitReader:
    """A place in a message, counted in bits."""

    __slots__ = ("data", "depth", "items", "position")

    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position
        self.depth = self.items = 0

    def bits(self, count: int) -> int:
        start = self.position
        self.position = end = start + count
        if (stop := end + 7 >> 3) > len(self.data):
            raise Fault
        return _from_bytes(self.data[start >> 3 : stop]) >> (-end & 7) & (1 << count) - 1

    def align(self) -> None:
        self.position = self.position + 7 & ~7

    def octets(self) -> bytes:
        """Read a length, and that many octets."""
        octets, end = split_octets(self.data, self.position + 7 >> 3)
        self.position = end << 3
        return octets

    def length(self) -> int:
        """Read a count that its type does not bound."""
        self.align()
        if (head := self.bits(8)) >= 0xC0:
            raise TooLarge(f"a list or string has {_FRAGMENT} items or more")
        return head if head < 0x80 else (head & 0x3F) << 8 | self.bits(8)

    def number(self, low: int, high: int) -> int:
        """Read a whole number that its type bounds."""
        if (span := high - low) < 255:
            size = span.bit_length()
        else:
            size = 8 * (unsigned_size(span) if span < 65_536 else self.number(1, unsigned_size(span)))
            self.align()
        if (number := low + self.bits(size)) > high:
            raise Fault(f"{number} is not between {low} and {high}")
        return number

    def small_number(self) -> int:
        """Read a number that is normally under 64, such as the index of an extension."""
        return int.from_bytes(self.octets()[-8:]) if self.bits(1) else self.bits(6)

    def count_items(self, count: int) -> None:
        self.items += count
        if self.items > MAX_ITEMS:
            raise TooLarge(f"a message has more than {MAX_ITEMS} items in its lists")

    def extensions(self) -> Iterator[tuple[int, bytes]]:
        """Read the extensions of a SEQUENCE, as the index and the encoding of each one that is present."""
        count = self.length() if self.bits(1) else self.bits(6) + 1
        self.count_items(count)
        present = self.bits(count)
        return ((index, self.octets()) for index in range(count) if present >> count - 1 - index & 1)


class BitWriter:
    """The inverse of `BitReader`."""

    __slots__ = ("_data", "_free")

    def __init__(self) -> None:
        self._data = bytearray()
        self._free = 0

    def bits(self, value: int, count: int) -> None:
        size = count - self._free
        if self._free:
            value |= self._data.pop() >> self._free << count
        whole = (size + 7 >> 3) + bool(self._free)
        self._free = -size & 7
        self._data += (value << self._free).to_bytes(whole)

    def align(self) -> None:
        self._free = 0

    def octets(self, octets: bytes) -> None:
        self._free = 0
        self._data += with_length(octets)

    def length(self, count: int) -> None:
        if count >= _FRAGMENT:
            raise Fault(f"{count} items are too many")
        self.align()
        self.bits(*((count, 8) if count < 0x80 else (0x8000 | count, 16)))

    def number(self, number: int, low: int, high: int) -> None:
        if not low <= number <= high:
            raise Fault(f"{number} is not between {low} and {high}")
        if (span := high - low) < 255:
            size = span.bit_length()
        else:
            size = 8 * unsigned_size(span if span < 65_536 else number - low)
            if span >= 65_536:
                self.number(size // 8, 1, unsigned_size(span))
            self.align()
        self.bits(number - low, size)

    def finish(self) -> bytes:
        return bytes(self._data) or b"\0"
