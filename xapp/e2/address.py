"""The sockets that carry E2AP: SCTP, or a Unix SEQPACKET socket, which also keeps each message whole."""

import errno
import socket
import struct
from dataclasses import dataclass
from urllib.parse import urlsplit

from xapp.errors import BadInput, Unavailable

PORT = 36421
PAYLOAD_PROTOCOL = 70

# From linux/sctp.h, which the socket module does not have.
_SCTP_NODELAY, _SCTP_DEFAULT_SEND_PARAM = 3, 10
_SEND_PARAM = struct.pack("!8xI20x", PAYLOAD_PROTOCOL)


class NoSctp(Unavailable):
    """The kernel has no SCTP."""


@dataclass(frozen=True)
class Address:
    """Where E2 nodes connect. `target` is what `bind` and `connect` take."""

    url: str
    target: tuple[str, int] | str

    @classmethod
    def parse(cls, url: str) -> Address:
        """Read `sctp://[HOST][:PORT]` or `unix:PATH`. The host is loopback unless it is given."""
        scheme, _, rest = url.partition(":")
        if scheme.lower() == "unix" and (path := rest.removeprefix("//")):
            return cls(url, path)
        try:
            parts = urlsplit(url)
            if parts.scheme == "sctp" and rest.startswith("//") and parts.path in ("", "/"):
                return cls(url, (parts.hostname or "127.0.0.1", parts.port or PORT))
        except ValueError:
            pass
        raise BadInput(f"--e2 must be like sctp://127.0.0.1:{PORT} or unix:/run/xapp/{PORT}")

    def socket(self) -> socket.socket:
        """Return a new socket for this address, neither bound nor connected. Raises NoSctp."""
        if isinstance(self.target, str):
            return socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        family = socket.AF_INET6 if ":" in self.target[0] else socket.AF_INET
        try:
            made = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_SCTP)
        except OSError as error:
            if error.errno in (errno.EPROTONOSUPPORT, errno.ESOCKTNOSUPPORT):
                raise NoSctp("this kernel has no SCTP") from None
            raise
        # An accepted socket inherits both.
        made.setsockopt(socket.IPPROTO_SCTP, _SCTP_NODELAY, 1)
        made.setsockopt(socket.IPPROTO_SCTP, _SCTP_DEFAULT_SEND_PARAM, _SEND_PARAM)
        return made
