"""Clients that are slow, idle, half closed, many at once, or in flight at SIGTERM."""

import json
import signal
import socket
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from http.client import HTTPException, parse_headers
from typing import Any

from benchmarks.probes.bench import REQUEST, Bench, as_bytes
from tests.support.edited_files import endless
from tests.support.processes import TOKEN, Xapp
from xapp import wire
from xapp.server import SHUTDOWN_S

EXIT_S = SHUTDOWN_S + 3
"""The streams get 1 s more to settle, and the other jobs 2 s."""


class Peer(socket.socket):
    def __init__(self, xapp: Xapp) -> None:
        super().__init__()
        self.settimeout(20)
        self.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
        self.connect(("127.0.0.1", xapp.port))
        self._file = self.makefile("rb")

    def close(self) -> None:
        self._file.close()
        super().close()

    def answer(self, sent: bytes = b"") -> str:
        """The status of the next reply, if it comes whole."""
        with suppress(ConnectionError, HTTPException):
            if sent:
                self.sendall(sent)
            if line := self._file.readline():
                length = int(parse_headers(self._file)["content-length"])
                if len(self._file.read(length)) == length:
                    return line.split()[1].decode()
        return "closed"


def _http(body: Any = REQUEST, route: str = "POST /decide") -> bytes:
    head = f"{route} HTTP/1.1\r\nauthorization: Bearer {TOKEN}\r\ncontent-length: {len(as_bytes(body))}\r\n\r\n"
    return head.encode() + as_bytes(body)


def _long_batch() -> bytes:
    """Its reply is more than the sockets hold."""
    return _http({"requests": [REQUEST | {"node": "n" * 256}] * wire.MAX_BATCH_ITEMS}, "POST /decide/batch")


def _tally(answers: Iterable[str]) -> str:
    counts = sorted(Counter(answers).items())
    return ", ".join(status if status == "200" else f"{count} of {status}" for status, count in counts)


def slow_sender(bench: Bench, seconds: float) -> str:
    """A byte a second, so that it is never idle."""
    with Peer(bench.xapp) as peer, suppress(ConnectionError):
        for byte in _http()[: int(seconds)]:
            peer.sendall(bytes([byte]))
            time.sleep(1)
        return peer.answer(_http()[int(seconds) :])
    return "closed"


def slow_reader(bench: Bench, seconds: float) -> str:
    with Peer(bench.xapp) as peer:
        peer.sendall(_long_batch())
        time.sleep(seconds)
        return peer.answer()


def silent(bench: Bench, seconds: float) -> str:
    with Peer(bench.xapp) as peer:
        time.sleep(seconds)
        return peer.answer(_http())


def idler(bench: Bench, seconds: float) -> str:
    with Peer(bench.xapp) as peer:
        assert peer.answer(_http()) == "200"
        time.sleep(seconds)
        return peer.answer(_http())


def half_closer(bench: Bench, unsent: int) -> str:
    with Peer(bench.xapp) as peer:
        peer.sendall(_http()[: -unsent or None])
        peer.shutdown(socket.SHUT_WR)
        answer = peer.answer()
        return answer if peer.answer() == "closed" else "left open"


def _at_once(bench: Bench, sends: list[tuple[bytes, bytes, int]]) -> str:
    """Each is what a connection sends first, what it sends while the xApp is stopped, and how many replies it takes."""
    with ExitStack() as stack:
        peers = [stack.enter_context(Peer(bench.xapp)) for _ in sends]
        for peer, (first, _, _) in zip(peers, sends, strict=True):
            peer.sendall(first)
        time.sleep(0.3)
        bench.xapp.process.send_signal(signal.SIGSTOP)
        try:
            for peer, (_, rest, _) in zip(peers, sends, strict=True):
                peer.sendall(rest)
        finally:
            bench.xapp.process.send_signal(signal.SIGCONT)
        return _tally(peer.answer() for peer, (_, _, count) in zip(peers, sends, strict=True) for _ in range(count))


def _shares(total: int, parts: int) -> list[int]:
    return [(total + part) // parts for part in range(parts)]


def crowd(bench: Bench, count: int) -> str:
    return _at_once(bench, [(b"", _http() * share, share) for share in _shares(count, 64)])


def heavy_crowd(bench: Bench, size: int) -> str:
    body = json.dumps({"requests": [REQUEST] * wire.MAX_BATCH_ITEMS})
    batches = [_http(body.ljust(share), "POST /decide/batch") for share in _shares(size, 3)]
    return _at_once(bench, [(batch[:-1], batch[-1:], 1) for batch in batches])


def terminated(bench: Bench, how: str) -> str:
    """In flight are a batch, a pipeline, and a request that ends after the signal. If `stuck`, there are also one that
    never ends, a reply that is never read, and a file whose trial would outlast the limit."""
    xapp, slow = bench.start(), _http()
    stuck = [slow[:-1], _long_batch(), _http(endless(), "PUT /policies/endless")] * (how == "stuck")
    with ExitStack() as stack:
        late, pipeline, batch, *others = [stack.enter_context(Peer(xapp)) for _ in range(3 + len(stuck))]
        for peer, sent in (
            *zip(others, stuck, strict=True),
            (late, slow[:-1]),
            (batch, _long_batch()),
            (pipeline, slow * 100),
        ):
            peer.sendall(sent)
        xapp.process.send_signal(signal.SIGTERM)
        started = time.monotonic()
        time.sleep(1)
        answers = _tally([late.answer(slow[-1:]), batch.answer(), *(pipeline.answer() for _ in range(100))])
        status, seconds = xapp.process.wait(60), time.monotonic() - started
    return f"{answers}, " + ("in time" if status == 0 and seconds <= EXIT_S else f"status {status} in {seconds:.1f} s")
