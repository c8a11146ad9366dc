"""The contents of an ASN.1 REAL (ITU-T X.690, 8.5)."""

from contextlib import suppress
from math import copysign, inf, isinf, isnan, ldexp, nan
from typing import Final

from xapp.e2.bits import Fault, signed_octets, unsigned_size

_MAX_REAL_BYTES: Final = 64
_SPECIAL_REALS = {0x40: inf, 0x41: -inf, 0x42: nan, 0x43: -0.0}
_SCALES: Final = {bytes((0x80, exponent & 0xFF)): 2.0**exponent for exponent in range(-128, 128)}
"""By how a REAL begins that is positive, in base 2 and with a short exponent, as all nodes' measurements are."""
_from_bytes: Final = int.from_bytes  # Binding it costs as much as calling it.


def decode_real(octets: bytes) -> float:
    """Read one. What a float cannot hold is infinite."""
    if (scale := _SCALES.get(octets[:2])) and 2 < len(octets) <= _MAX_REAL_BYTES:
        return scale * _from_bytes(octets[2:])
    if not octets:
        return 0.0
    head = octets[0]
    if head in _SPECIAL_REALS:
        return _SPECIAL_REALS[head]
    if 1 < len(octets) <= _MAX_REAL_BYTES:
        if head in (1, 2, 3):
            with suppress(ValueError):
                return float(octets[1:].replace(b",", b"."))
        start, end = (2, 2 + octets[1]) if head & 3 == 3 else (1, 2 + (head & 3))
        if head >= 0x80 and head & 0x30 != 0x30 and end < len(octets):
            exponent = int.from_bytes(octets[start:end], signed=True) * (1, 3, 4)[head >> 4 & 3] + (head >> 2 & 3)
            try:
                value = ldexp(int.from_bytes(octets[end:]), exponent)
            except OverflowError:
                value = inf
            return -value if head & 0x40 else value
    raise Fault(f"{octets[:16].hex()} is not a real number")


def encode_real(value: float) -> bytes:
    if isnan(value):
        return b"\x42"
    negative = copysign(1, value) < 0
    if isinf(value):
        return b"\x41" if negative else b"\x40"
    if not value:
        return b"\x43" if negative else b""
    numerator, denominator = abs(value).as_integer_ratio()
    zeros = (numerator & -numerator).bit_length() - 1
    exponent, mantissa = signed_octets(zeros + 1 - denominator.bit_length()), numerator >> zeros
    return (
        (0x80 | int(negative) << 6 | len(exponent) - 1).to_bytes()
        + exponent
        + mantissa.to_bytes(unsigned_size(mantissa))
    )
