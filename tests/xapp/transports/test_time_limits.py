"""The protocol in this process, where its limits can be made short."""

import asyncio
import socket
from functools import partial

import pytest
import uvicorn
from uvicorn.server import ServerState

from xapp.service.batches import Origin
from xapp.service.engine import Engine
from xapp.service.metrics import Metrics
from xapp.transports.http import protocol
from xapp.transports.http.auth import Auth
from xapp.transports.http.batcher import Batcher
from xapp.transports.http.fast_path import FastPath

REQUEST = b"POST /decide HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}"


async def never_called(scope, receive, send):
    raise AssertionError


@pytest.mark.parametrize(
    ("limit", "sent"),
    [
        ("IDLE_S", b""),
        ("IDLE_S", REQUEST),
        ("REQUEST_S", REQUEST[:-1]),
        ("REQUEST_S", REQUEST[:30]),
        ("REQUEST_S", REQUEST * 50_000),
    ],
    ids=["silent", "idle", "half a body", "half a head", "never reads"],
)
def test_a_slow_or_idle_client_is_dropped(monkeypatch, limit, sent):
    monkeypatch.setattr(protocol, "CHECK_S", 0.02)
    monkeypatch.setattr(protocol, limit, 0.1)

    async def run():
        loop, state = asyncio.get_running_loop(), ServerState()
        fast_path = FastPath(Batcher(Engine(lambda _: None), Metrics(lambda _: None)), Auth("token", None))
        fast_path.origins["/decide", False] = Origin("rest", False)
        config = uvicorn.Config(never_called, log_config=None, ws="none")
        ours, theirs = socket.socketpair()
        with theirs:
            theirs.setblocking(False)
            make = partial(
                protocol.DecideProtocol, fast_path=fast_path, config=config, server_state=state, app_state={}
            )
            await loop.connect_accepted_socket(make, ours)
            assert state.connections
            sending = asyncio.ensure_future(loop.sock_sendall(theirs, sent))
            async with asyncio.timeout(20):
                while state.connections:
                    await asyncio.sleep(0.01)
            await asyncio.gather(sending, return_exceptions=True)

    asyncio.run(run())
