"""The event loop's end of a `worker` process."""

import asyncio
import socket
import subprocess
import sys
from pathlib import Path
from typing import Any

from msgspec import msgpack

from xapp import errors, plugins
from xapp.service.history.entries import frame
from xapp.service.history.limits import Limits


class Child:
    """A worker that starts when it is first needed, and again if it has ended. It takes one call at a time.

    It ends when its socket closes, so it never outlives the xApp. `niceness` is how far it gives way to decisions.
    With `limits` it is a `Writer`, and without them a `Reader`.
    """

    def __init__(self, folder: Path, niceness: int, limits: Limits | None = None) -> None:
        self._setup = bytes(folder.absolute()), limits, niceness
        self._process: subprocess.Popen[bytes] | None = None
        self._streams: tuple[asyncio.StreamReader, asyncio.StreamWriter] | None = None

    async def call(self, name: str, *arguments: object) -> Any:
        """Return what the worker's method of this name returns, or raise the XappError that it raises."""
        if self._streams and (self._streams[0].at_eof() or self._streams[1].is_closing()):
            self._hang_up()
        try:
            reader, writer = self._streams or await self._start()
            writer.write(frame((name, arguments)))
            size = int.from_bytes(await reader.readexactly(4))
            failure, result = msgpack.decode(await reader.readexactly(size))
        except BaseException as error:
            self._hang_up()  # A late reply must never be taken for the next call's.
            if isinstance(error, OSError | EOFError):
                raise errors.Unavailable(f"the history's process ended or could not start: {error}") from None
            raise
        if failure:
            raise getattr(errors, failure)(result)
        return result

    async def close(self) -> None:
        """End the worker. SQLite undoes a transaction that this cuts short."""
        self._hang_up()
        if process := self._process:
            self._process = None
            process.kill()
            await asyncio.to_thread(process.wait)

    async def _start(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        await self.close()
        ours, theirs = socket.socketpair()
        with theirs:
            self._streams = await asyncio.open_unix_connection(sock=ours)
            # In its own session, so that it still takes the last entries after Ctrl-C.
            self._process = await asyncio.to_thread(
                subprocess.Popen,
                [sys.executable, "-P", "-m", "xapp.service.history.worker"],
                stdin=theirs.fileno(),
                env=plugins.child_environment(),
                start_new_session=True,
            )
        self._streams[1].write(frame(self._setup))
        return self._streams

    def _hang_up(self) -> None:
        if self._streams:
            self._streams[1].transport.abort()
            self._streams = None
