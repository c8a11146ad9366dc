"""The requests in the body of /decide/batch. A large body is read in pieces, since reading it whole takes 20 ms."""

import re
from collections import deque
from collections.abc import Iterator

import msgspec
import numpy as np

from xapp.errors import Malformed, TooLarge
from xapp.parsing import Reader
from xapp.problems.base import LARGE_REPORT_BYTES
from xapp.service.pacing import Pacer
from xapp.wire import MAX_BATCH_ITEMS, MAX_REQUEST_BYTES

_OPENING, _CLOSING = b'{"requests":[', b"]}"
_ITEM_DEPTH = 2


class _Bodies(msgspec.Struct, forbid_unknown_fields=True):
    requests: list[msgspec.Raw]


_read_bodies = Reader(_Bodies)


def split(batch: bytes, earlier: int = 0) -> list[msgspec.Raw]:
    """The requests of a batch, each still JSON. `earlier` more count towards the limit. Raises XappError."""
    if earlier + len(bodies := _read_bodies(batch).requests) > MAX_BATCH_ITEMS:
        raise TooLarge(f"requests: a batch holds at most {MAX_BATCH_ITEMS} items")
    return bodies


async def split_in_steps(chunks: deque[bytes], pacer: Pacer) -> list[msgspec.Raw]:
    """The same for a body in chunks, which it uses up. A large request's own JSON is checked when it is read."""
    if sum(map(len, chunks)) <= MAX_REQUEST_BYTES:
        return split(b"".join(chunks))
    bodies: list[msgspec.Raw] = []
    unread = len(chunks)
    for offset, piece in _pieces(chunks):
        try:
            found = split(piece, len(bodies)) if isinstance(piece, bytes) else [piece]
        except Malformed as error:
            raise _moved(error, offset) from None
        if not found and (offset or chunks):
            raise Malformed("the body is not valid JSON: a comma in requests has no item beside it")
        bodies += found
        if len(chunks) < unread:
            unread = len(chunks)
            await pacer.wait()
    return bodies


def _moved(error: Malformed, offset: int) -> Malformed:
    return Malformed(re.sub(r"(?<=\(byte )\d+", lambda byte: str(int(byte[0]) + offset), str(error)))


def _pieces(chunks: deque[bytes]) -> Iterator[tuple[int, bytes | msgspec.Raw]]:
    """Yield smaller batches that hold the same requests, each with the offset from its positions to the body's.

    A large request that stands alone between two cuts comes as itself, which saves a pass over it.
    """
    scanner, position, offset, opening, last_exits = _Scanner(), 0, 0, b"", 0
    parts: list[memoryview] = []
    while chunks:
        chunk, start = chunks.popleft(), 0
        # The last chunk is left whole, so that only the last piece finds no chunks remaining.
        for comma, exits in scanner.cuts(chunk) if chunks else ():
            text = b"".join([*parts, memoryview(chunk)[start:comma]])
            alone = opening and exits == last_exits + 1 and len(text) > LARGE_REPORT_BYTES
            if alone and (item := text.strip(b" \t\r\n")).startswith(b"{") and item.endswith(b"}"):
                yield offset, msgspec.Raw(item)
            else:
                yield offset, b"".join([opening, text, _CLOSING])
            parts, opening, last_exits, start = [], _OPENING, exits, comma + 1
            offset = position + start - len(_OPENING)
        parts.append(memoryview(chunk)[start:])
        position += len(chunk)
    yield offset, b"".join([opening, *parts])


class _Scanner:
    """Follows the nesting of JSON from chunk to chunk. It checks nothing: a wrong cut gives a piece that is refused."""

    def __init__(self) -> None:
        self._depth = 0
        self._in_string = False
        self._escaping = False
        self._exits = 0

    def cuts(self, chunk: bytes) -> list[tuple[int, int]]:
        """Return commas between two requests: all of the chunk's if its requests are large, and else the last few.

        With each position goes the count so far of *exits*: brackets and quotes after which no request is open.
        """
        if self._escaping or b"\\" in chunk:
            blanked = (b"_" + chunk[1:] if self._escaping else chunk).replace(b"\\\\", b"__").replace(b'\\"', b"__")
            chunk, self._escaping = blanked, blanked.endswith(b"\\")
        text = np.frombuffer(chunk, np.uint8)
        folded = text | 0x20  # This turns [ and ] into { and }.
        indices = np.flatnonzero((folded == ord("{")) | (folded == ord("}")) | (text == ord('"')))
        marks = folded[indices]
        # Item i of these describes the text between mark i - 1 and mark i.
        in_string = np.logical_xor.accumulate(np.append(self._in_string, marks == ord('"')))
        steps = ((marks == ord("{")).astype(np.int8) - (marks == ord("}"))) * ~in_string[1:]
        depth = np.append(self._depth, steps).cumsum()
        self._depth, self._in_string = int(depth[-1]), bool(in_string[-1])
        edges = np.concatenate([[0], indices, [len(chunk)]])
        outside = depth <= _ITEM_DEPTH
        exits = self._exits + outside.cumsum() - outside[0]
        self._exits = int(exits[-1])
        gaps = np.flatnonzero((depth == _ITEM_DEPTH) & ~in_string)
        if len(gaps) > 3 + len(chunk) // LARGE_REPORT_BYTES:
            gaps = gaps[-3:]
        found = [(chunk.rfind(b",", edges[gap], edges[gap + 1]), int(exits[gap])) for gap in gaps]
        return [cut for cut in found if cut[0] >= 0]
