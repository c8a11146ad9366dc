"""RMR, the message bus of the O-RAN Software Community's RIC, as librmr 4 frames it over TCP.

A frame is a prefix of 50 bytes that gives its length, a header of 280, the trace and data areas whose lengths the
header gives, and the payload.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from xapp.errors import Malformed, TooLarge

ROUTE_TABLE = 20
ROUTE_TABLE_STATE = 22
CONTROL_REQUEST = 12040
CONTROL_ACKNOWLEDGE = 12041
CONTROL_FAILURE = 12042
INDICATION = 12050
A1_POLICY_REQUEST = 20010
A1_POLICY_RESPONSE = 20011
A1_POLICY_QUERY = 20012

MAX_FRAME_BYTES = 1 << 20
NO_SUBSCRIPTION = -1

_VERSION = 3
_PREFIX_BYTES, _HEADER_BYTES, _CALL_BYTES = 50, 280, 4
_MARKER = b"$"
# The length comes twice: in the sender's byte order, for librmr 3, and then big-endian.
_LENGTH = struct.Struct(">4xIc")
# Type, payload length, transaction id, managed element, the lengths of the header and three areas, subscription id.
_READ = struct.Struct(">50xiI4x32s96x32s24xIIIIi64x")
_WRITE = struct.Struct(">4sIc41xiII32s32x64s32s24xIIIIi64sB3x")


class Message(NamedTuple):
    type: int
    payload: bytes
    meid: bytes = b""
    """The managed element: the RIC's name for an E2 node."""
    subscription: int = NO_SUBSCRIPTION
    transaction: bytes = b""
    call: int = 0
    """Not 0 where the sender waits for an answer, which must repeat this and `transaction`."""


def encode(message: Message, source: bytes) -> bytes:
    """Return the frame of a message from `source`, the HOST:PORT at which its sender listens."""
    kind, payload, meid, subscription, transaction, call = message
    length, source = _WRITE.size + len(payload), source[:63]
    prefix = length.to_bytes(4, "little"), length, _MARKER
    areas = _HEADER_BYTES, 0, _CALL_BYTES, 0
    head = _WRITE.pack(
        *prefix, kind, len(payload), _VERSION, transaction, source, meid, *areas, subscription, source, call
    )
    return head + payload


class Decoder:
    """Cuts the bytes of one connection into messages."""

    def __init__(self) -> None:
        self._unread = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        """Yield the messages that `data` completes. After Malformed or TooLarge, no later frame can be found."""
        unread = self._unread
        unread += data
        while len(unread) >= _LENGTH.size:
            length, marker = _LENGTH.unpack_from(unread)
            if marker != _MARKER or length < _READ.size:
                raise Malformed("these bytes are not an RMR frame")
            if length > MAX_FRAME_BYTES:
                raise TooLarge(f"an RMR frame of {length} bytes is over the limit of {MAX_FRAME_BYTES}")
            if len(unread) < length:
                return
            kind, size, transaction, meid, header, trace, first, second, subscription = _READ.unpack_from(unread)
            start = _PREFIX_BYTES + header + trace + first + second
            if header < _HEADER_BYTES or start + size > length:
                raise Malformed("the lengths in an RMR header do not fit its frame")
            call = unread[start - second - first] if first else 0
            payload = bytes(unread[start : start + size])
            del unread[:length]
            yield Message(kind, payload, meid.partition(b"\0")[0], subscription, transaction.rstrip(b"\0"), call)
