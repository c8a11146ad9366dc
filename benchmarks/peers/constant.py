"""The floor: a constant reply from a bare uvloop protocol, which reads nothing."""

import asyncio
import sys

import uvloop


class Constant(asyncio.Protocol):
    """A protocol that answers any bytes with an empty JSON object."""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self._write = transport.write

    def data_received(self, data: bytes) -> None:
        self._write(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\n{}")


async def serve() -> None:
    server = await asyncio.get_running_loop().create_server(Constant, "127.0.0.1", int(sys.argv[1]))
    await server.serve_forever()


uvloop.run(serve())
