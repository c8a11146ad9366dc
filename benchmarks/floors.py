"""What each transport costs alone: a constant reply, from the server's core."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.harness import pinned_redis
from benchmarks.support.processes import eventually, free_port
from benchmarks.wrk import SERVER_CORE
from xapp.client import Client, RedisClient
from xapp.errors import XappError

PEERS = Path(__file__).parent / "peers"


@contextmanager
def running(*command: str, **variables: str) -> Iterator[None]:
    """Run a command on the server's core, and kill its process group afterwards."""
    with subprocess.Popen(
        [*SERVER_CORE, *command], cwd=PEERS, env={**os.environ, **variables}, start_new_session=True
    ) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def ask(url: str, body: bytes) -> bytes | None:
    """Return a server's reply to /decide, or None if it gives none."""
    with suppress(XappError), Client(url) as client:
        return client.call("POST", "/decide", body)
    return None


@contextmanager
def peer(body: bytes, *command: str, **variables: str) -> Iterator[str]:
    """Run an HTTP server, and yield its URL once it answers `body`. The command ends where the port goes."""
    url = f"http://127.0.0.1:{(port := free_port())}"
    with running(*command, str(port), **variables):
        eventually(lambda: ask(url, body))
        yield url


rest_floor = partial(peer, b"{}", sys.executable, "constant.py")


@contextmanager
def e2_floor() -> Iterator[socket.socket]:
    """Yield a link on which every message comes straight back."""
    with (
        tempfile.TemporaryDirectory() as folder,
        running(sys.executable, "echo.py", path := f"{folder}/e2"),
        socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as link,
    ):
        eventually(lambda: link.connect_ex(path) == 0)
        yield link


@contextmanager
def redis_floor() -> Iterator[RedisClient]:
    """Yield a client of a Redis on which every report gets a constant reply, for node "n" and seq 1."""
    with (
        pinned_redis() as redis,
        running(sys.executable, "constant_redis.py", redis.url),
        RedisClient(redis.url) as client,
    ):
        yield client
