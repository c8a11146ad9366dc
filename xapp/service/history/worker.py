"""A child process that writes or reads the history. Its standard input is a socket, on which it answers calls."""

import os
import signal
import socket
from collections.abc import Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import Any

from msgspec import msgpack

from xapp.errors import XappError
from xapp.service.history.entries import frame
from xapp.service.history.limits import Limits
from xapp.service.history.reader import Reader
from xapp.service.history.writer import Writer


def main() -> None:
    """Answer calls of a `Writer`'s or a `Reader`'s methods, until the xApp hangs up."""
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # systemd sends it to us too, before the last entries have come.
    with socket.socket(fileno=0) as link, link.makefile("rb") as incoming, suppress(ConnectionError, StopIteration):
        messages = _messages(incoming)
        folder, limits, niceness = next(messages)
        os.nice(niceness)
        path = Path(os.fsdecode(folder))
        callee = Writer(path, Limits(**limits)) if limits else Reader(path)
        for name, arguments in messages:
            try:
                reply = frame((None, getattr(callee, name)(*arguments)))
            except XappError as error:
                reply = frame((type(error).__name__, str(error).encode(errors="replace").decode()))
            link.sendall(reply)


def _messages(incoming: BufferedReader) -> Iterator[Any]:
    while (size := int.from_bytes(incoming.read(4))) and len(body := incoming.read(size)) == size:
        yield msgpack.decode(body)


if __name__ == "__main__":
    main()
