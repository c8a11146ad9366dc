"""Where the RIC's services are, and calls to them. The xApp connects to these and to the E2 terminations that the E2
manager names, and never to an address that came in a message."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import closing
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httptools
import msgspec

from xapp.errors import BadInput, Malformed, Unavailable
from xapp.parsing import Reader, quoted, suggest

TIME_LIMIT_S = 5.0
MAX_ANSWER_BYTES = 64 << 20
PORTS = {"submgr-admin": 8080, "e2mgr": 3800, "appmgr": 8080, "a1mediator": 4562}


class Peer(NamedTuple):
    name: str
    host: str
    port: int

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"the RIC's {self.name} at {self.address}"


def parse_peer(name: str, address: str, default_port: int) -> Peer:
    """Read `[http://]HOST[:PORT]`."""
    try:
        parts = urlsplit(address if "://" in address else f"http://{address}")
        plain = parts.scheme == "http" and parts.path.rstrip("/") in ("", "/ric/v1") and "@" not in parts.netloc
        if plain and re.fullmatch(r"[\w:-]{1,63}(\.[\w-]{1,63})*\.?", host := parts.hostname or "", re.ASCII):
            return Peer(name, host, parts.port or default_port)
    except ValueError:
        pass
    raise BadInput(f"the address of the RIC's {name} must be like http://HOST:{default_port}, not {quoted(address)}")


def find_peers(url: str, given: Sequence[str]) -> dict[str, Peer]:
    """Return the services by name, from the subscription manager's URL and any `NAME=HOST:PORT` that are given.

    Compose and Kubernetes both name each host after its service, so the others' names follow from this one's.
    """
    submgr = parse_peer("submgr", url, 8088)
    peers = {"submgr": submgr}
    for name, port in PORTS.items():
        host = submgr.host.replace("submgr", name.removesuffix("-admin"))
        peers[name] = Peer(name, host.replace("-http", "-rmr") if name == "a1mediator" else host, port)
    for name, _, address in (setting.partition("=") for setting in given):
        if name not in PORTS:
            raise BadInput(f"--ric-service: unknown service {quoted(name)}. {suggest(name, PORTS)}")
        peers[name] = parse_peer(name, address, PORTS[name])
    return peers


class _Answer:
    """One HTTP response. `httptools` calls the methods."""

    def __init__(self) -> None:
        self.parser, self.body, self.is_complete = httptools.HttpResponseParser(self), bytearray(), False

    def on_body(self, chunk: bytes) -> None:
        self.body += chunk

    def on_message_complete(self) -> None:
        self.is_complete = True


async def _exchange(peer: Peer, request: bytes) -> _Answer:
    """A call by httpx takes several times the CPU, and a thousand nodes need three thousand calls at once."""
    reader, writer = await asyncio.open_connection(peer.host, peer.port)
    with closing(writer):
        writer.write(request)
        answer, size = _Answer(), 0
        while not answer.is_complete:
            if not (data := await reader.read(1 << 16)):
                raise ConnectionError("it closed the connection")
            if (size := size + len(data)) > MAX_ANSWER_BYTES:
                raise ConnectionError(f"it sends over {MAX_ANSWER_BYTES >> 20} MiB")
            answer.parser.feed_data(data)
        return answer


class Rest:
    """The services' REST interfaces. Each call raises Unavailable unless it succeeds."""

    def __init__(self, peers: dict[str, Peer]) -> None:
        self._peers = peers

    async def send(self, name: str, method: str, path: str, body: Any = None) -> bytes:
        """`path` must be quoted already."""
        peer, content = self._peers[name], b"" if body is None else msgspec.json.encode(body)
        head = (
            f"{method} {path} HTTP/1.1\r\nhost: {peer.address}\r\nconnection: close\r\n"
            f"content-type: application/json\r\ncontent-length: {len(content)}\r\n\r\n"
        )
        try:
            async with asyncio.timeout(TIME_LIMIT_S):
                answer = await _exchange(peer, head.encode() + content)
        except (OSError, httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            raise Unavailable(f"{peer} does not answer: {str(error) or type(error).__name__}") from None
        if not 200 <= (status := answer.parser.get_status_code()) < 300:
            raise Unavailable(f"{peer} answers {status} to {method} {path}")
        return bytes(answer.body)

    async def read[T](self, reader: Reader[T], name: str, path: str, body: Any = None) -> T:
        """Return the answer to a GET, or with a body to a POST."""
        answer = await self.send(name, "GET" if body is None else "POST", path, body)
        try:
            return reader(answer)
        except (BadInput, Malformed) as error:
            raise Unavailable(f"{self._peers[name]} gives an unknown answer at {path}: {error}") from None
