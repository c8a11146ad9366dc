"""The floor of E2: each message comes back as it is, from a bare uvloop reader on the same kind of socket."""

import asyncio
import socket
import sys

import uvloop


async def serve() -> None:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(sys.argv[1])
        listener.listen()
        link, _ = listener.accept()
    asyncio.get_running_loop().add_reader(link.fileno(), lambda: link.send(link.recv(1 << 16)))
    await asyncio.Event().wait()


uvloop.run(serve())
