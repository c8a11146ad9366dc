"""One keep-alive HTTP connection. `http.client` would take longer over a request than the xApp does."""

import socket
import ssl
import time
from collections.abc import Mapping
from urllib.parse import urlsplit

import httptools

from xapp.client.base import NoAnswer
from xapp.errors import BadInput


class Connection:
    """An HTTP/1.1 connection, opened when it is first needed. httptools calls its `on_` methods."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._secure = {"http": False, "https": True}[parts.scheme]
            self.host = (parts.hostname or "").encode("idna").decode()
            self._port = parts.port or (443 if self._secure else 80)
            if not self.host:
                raise ValueError
        except KeyError, ValueError:
            raise BadInput("the xApp's URL must be like http://127.0.0.1:8080") from None
        self._authority = parts.netloc.rpartition("@")[2]
        self._prefix = parts.path.rstrip("/")
        self.url = f"{parts.scheme}://{self._authority}{self._prefix}"
        self._socket: socket.socket | None = None

    def request(
        self, method: str, path: str, body: bytes, headers: Mapping[str, str], timeout_s: float
    ) -> tuple[int, bytes]:
        """Return a reply's status and body. The request is sent again if a reused connection turns out to be closed."""
        lines = "".join([f"{name}: {value}\r\n" for name, value in headers.items()])
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\nhost: {self._authority}\r\ncontent-length: {len(body)}\r\n"
        message = f"{head}{lines}\r\n".encode() + body
        deadline = time.monotonic() + timeout_s
        try:
            if self._socket:
                try:
                    return self._exchange(self._socket, message, deadline)
                except ConnectionError:
                    self.close()
            return self._exchange(self._connect(timeout_s), message, deadline)
        except BaseException as error:
            # A late reply must never be taken for the next request's.
            self.close()
            if isinstance(error, TimeoutError):
                raise NoAnswer(f"the xApp at {self.url} did not answer within {timeout_s:g} s") from None
            if isinstance(error, OSError | httptools.HttpParserError):
                cause = getattr(error, "strerror", None) or error
                raise NoAnswer(f"no xApp answers at {self.url}: {cause}. Start one with `xapp serve`.") from None
            raise

    def close(self) -> None:
        """Close the socket. The next request opens another."""
        if self._socket:
            self._socket.close()
            self._socket = None

    def _connect(self, timeout_s: float) -> socket.socket:
        self._socket = socket.create_connection((self.host, self._port), timeout_s)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._secure:
            self._socket = ssl.create_default_context().wrap_socket(self._socket, server_hostname=self.host)
        self._parser = httptools.HttpResponseParser(self)
        return self._socket

    def _exchange(self, connection: socket.socket, message: bytes, deadline: float) -> tuple[int, bytes]:
        self._chunks: list[bytes] = []
        self._keep_alive: bool | None = None
        connection.settimeout(max(deadline - time.monotonic(), 1e-6))
        connection.sendall(message)
        while True:
            if not (data := connection.recv(1 << 16)):
                raise ConnectionResetError("it closed the connection")
            self._parser.feed_data(data)
            if self._keep_alive is not None:
                break
            connection.settimeout(max(deadline - time.monotonic(), 1e-6))
        if not self._keep_alive:
            self.close()
        return self._parser.get_status_code(), b"".join(self._chunks)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        self._keep_alive = self._parser.should_keep_alive()
