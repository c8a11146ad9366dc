"""The TCP connections of RMR and of the subscription manager's notifications. Neither has authentication, so their
number and their buffers are bounded."""

import asyncio
import time
from collections.abc import Callable
from typing import cast

import httptools

from xapp.e2 import rmr
from xapp.errors import Malformed, TooLarge, Unavailable
from xapp.transports.e2.ric.peers import TIME_LIMIT_S, Peer

MAX_CONNECTIONS = 64
"""To each port."""
MAX_UNSENT_BYTES = 4 << 20
MAX_NOTIFICATION_BYTES = 64 << 10


class Connection(asyncio.Protocol):
    """One connection, which is in `peers` for as long as it is open."""

    def __init__(self, peers: set[Connection], count_bad: Callable[[str], None]) -> None:
        self.heard_s = time.perf_counter()
        self.closed = asyncio.get_running_loop().create_future()
        self._peers, self._count_bad = peers, count_bad

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        # Refusing the new one would let idle connections lock the RIC out. RMR connects again when it next sends.
        if len(self._peers) >= MAX_CONNECTIONS:
            min(self._peers, key=lambda other: other.heard_s).drop("refused")
        self._peers.add(self)

    def connection_lost(self, _: Exception | None) -> None:
        self._peers.discard(self)
        if not self.closed.done():
            self.closed.set_result(None)

    def close(self) -> None:
        self._transport.close()

    def drop(self, fault: str) -> None:
        self._count_bad(fault)
        self._peers.discard(self)
        self._transport.abort()


type Handler = Callable[[rmr.Message, RmrConnection], None]


class RmrConnection(Connection):
    """RMR in both directions. `source` is the HOST:PORT at which the RIC reaches us."""

    def __init__(self, peers: set[Connection], count_bad: Callable[[str], None], source: bytes, take: Handler) -> None:
        super().__init__(peers, count_bad)
        self._source, self._take, self._decoder = source, take, rmr.Decoder()

    def data_received(self, data: bytes) -> None:
        self.heard_s = time.perf_counter()
        try:
            for message in self._decoder.feed(data):
                self._take(message, self)
        except Malformed:
            self.drop("malformed")
        except TooLarge:
            self.drop("oversized")

    def send(self, message: rmr.Message) -> None:
        transport = self._transport
        if transport.get_write_buffer_size() > MAX_UNSENT_BYTES:
            transport.abort()
        if not transport.is_closing():
            transport.write(rmr.encode(message, self._source))


class NotificationConnection(Connection):
    """One HTTP request, whose body goes to `take`. That raises Malformed if it is no notification."""

    def __init__(self, peers: set[Connection], count_bad: Callable[[str], None], take: Callable[[bytes], None]) -> None:
        super().__init__(peers, count_bad)
        self._take, self._parser = take, httptools.HttpRequestParser(self)
        self._body, self._size, self._complete = bytearray(), 0, False

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        self._complete = True

    def data_received(self, data: bytes) -> None:
        self._size += len(data)
        if self._size > MAX_NOTIFICATION_BYTES:
            self.drop("oversized")
            return
        try:
            self._parser.feed_data(data)
            if self._complete:
                self._take(bytes(self._body))
                self._answer(b"200 OK")  # After any other status, the subscription manager sends it again.
        except httptools.HttpParserError, httptools.HttpParserUpgrade, Malformed:
            self._count_bad("malformed")
            self._answer(b"400 Bad Request")

    def _answer(self, status: bytes) -> None:
        self._transport.write(b"HTTP/1.1 %b\r\ncontent-length: 0\r\nconnection: close\r\n\r\n" % status)
        self.close()


async def connect(peer: Peer, make: Callable[[], RmrConnection]) -> RmrConnection:
    """Open a connection to one of the RIC's RMR ports, or raise Unavailable."""
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            _, connection = await asyncio.get_running_loop().create_connection(make, peer.host, peer.port)
    except OSError as error:
        raise Unavailable(f"{peer} does not answer: {error.strerror or type(error).__name__}") from None
    return connection
