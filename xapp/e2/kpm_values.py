"""The values in a record of a KPM indication, which are most of what must be read of each message."""

from xapp.e2 import per
from xapp.e2.bits import BitReader, Fault
from xapp.e2.reals import decode_real

type Value = int | float | None

VALUE = per.Choice(integer=per.Integer(0, 2**32 - 1), real=per.REAL, none=per.NULL)


def read_values(data: bytes, at: int, count: int) -> tuple[list[list[Value]], int]:
    """Read `count` of `VALUE` from byte `at`, each into a list of its own. Return them, and the bit where they end.

    A value begins with three bits for its kind. An integer's next two give its size, and the number starts a new byte.
    """
    values: list[list[Value]] = []
    used = 0  # The bits of the byte at `at` that earlier values took.
    try:
        for _ in range(count):
            head = data[at]
            if used:
                head = (head << 8 | (data[at + 1] if at + 1 < len(data) else 0)) << used >> 8 & 0xFF
                if head < 0x40:
                    at += used + (5 if head < 0x20 else 3) > 8
                    used = 0
            if head < 0x08:
                values.append([data[at + 1]])
                at += 2
            elif head < 0x10:
                values.append([data[at + 1] << 8 | data[at + 2]])
                at += 3
            elif head < 0x20:
                start, at = at + 1, at + 2 + (head >> 3)
                values.append([int.from_bytes(data[start:at])])
            elif head < 0x40:
                start, at = at + 2, at + 2 + data[at + 1]
                values.append([decode_real(data[start:at])])
            else:
                values.append([None])
                if head < 0x60:
                    at, used = at + (used + 3 >> 3), used + 3 & 7
                else:
                    VALUE.read(reader := BitReader(data, at * 8 + used))
                    at, used = divmod(reader.position, 8)
    except IndexError:
        raise Fault from None
    if (end := at * 8 + used) > 8 * len(data):
        raise Fault
    return values, end
