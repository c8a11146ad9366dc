"""Where the RIC's services are, and calls to them. The xApp connects to these and to the E2 terminations that the E2
manager names, and never to an address that came in a message."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx
import msgspec

from xapp.errors import BadInput, Malformed, Unavailable
from xapp.parsing import Reader, quoted, suggest

TIME_LIMIT_S = 5.0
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


class Rest:
    """The services' REST interfaces. Each call raises Unavailable unless it succeeds."""

    def __init__(self, peers: dict[str, Peer]) -> None:
        self._peers = peers
        # Every URL is plain HTTP, so loading the system's certificates would only cost time.
        self._client = httpx.AsyncClient(timeout=TIME_LIMIT_S, trust_env=False, verify=False)

    async def send(self, name: str, method: str, path: str, body: Any = None) -> bytes:
        peer, content = self._peers[name], None if body is None else msgspec.json.encode(body)
        try:
            reply = await self._client.request(
                method, f"http://{peer.address}{path}", content=content, headers={"content-type": "application/json"}
            )
        except httpx.HTTPError as error:
            raise Unavailable(f"{peer} does not answer: {str(error) or type(error).__name__}") from None
        if not reply.is_success:
            raise Unavailable(f"{peer} answers {reply.status_code} to {method} {path}")
        return reply.content

    async def read[T](self, reader: Reader[T], name: str, path: str, body: Any = None) -> T:
        """Return the answer to a GET, or with a body to a POST."""
        answer = await self.send(name, "GET" if body is None else "POST", path, body)
        try:
            return reader(answer)
        except (BadInput, Malformed) as error:
            raise Unavailable(f"{self._peers[name]} gives an unknown answer at {path}: {error}") from None

    async def close(self) -> None:
        await self._client.aclose()
