"""`xapp serve`: sets up the process, and connects the transports to the service."""

import gc
import logging
import os
import resource
import signal
import socket
import sys
from contextlib import AsyncExitStack
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
import uvicorn
import uvloop

from xapp.demo.messages import DEMO
from xapp.demo.routes import DemoControls, demo_routes
from xapp.e2.address import Address
from xapp.errors import BadInput, Conflict
from xapp.problems.ran import load
from xapp.service.descriptor import with_controls
from xapp.service.memory import tune_allocator
from xapp.service.options import Options
from xapp.service.service import Service
from xapp.tokens import is_loopback
from xapp.transports.e2.direct import accepting_nodes
from xapp.transports.e2.ric.transport import joined_to_ric
from xapp.transports.http.app import make_app
from xapp.transports.http.auth import Auth
from xapp.transports.http.batcher import Batcher
from xapp.transports.http.fast_path import FastPath
from xapp.transports.http.protocol import IDLE_S, DecideProtocol
from xapp.transports.redis.streams import consuming_streams

SHUTDOWN_S = 5
MAX_DESCRIPTORS = 10_240

log = logging.getLogger(__name__)


def serve(options: Options) -> None:
    """Serve until SIGTERM or Ctrl-C."""
    options = with_controls(options)
    if bool(options.cells) != bool(options.e2 or options.ric):
        raise BadInput("give --cells, which describes the cells, together with --e2 or --ric, which reaches their gNBs")
    # Each E2 node and each connection takes a descriptor, and many systems start a process with room for 1,024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_DESCRIPTORS)), hard))
    # The feasibility check deals with a model's NaN; a warning for each would flood the log.
    np.seterr(all="ignore")
    # A thread that is loading a policy gives way to decisions this soon. The default is 5 ms.
    sys.setswitchinterval(1e-4)
    tune_allocator()
    with _listen(options.host, options.port) as listener:
        uvloop.run(_serve(options, listener))


async def _serve(options: Options, listener: socket.socket) -> None:
    service = Service(options)
    # A batch keeps a few thousand lists alive, and a scrape fifty for each cell. By default either starts a collection,
    # which goes through every cell's last report.
    gc.set_threshold(20_000 + 100 * len(service.cells.configs))
    # A name such as the machine's own may lead to loopback too.
    hosts = options.proxy_hosts if is_loopback(options.host.lower()) else (options.host, *options.proxy_hosts)
    auth = Auth(service.token, hosts if is_loopback(listener.getsockname()[0]) else None)
    fast_path, controls = FastPath(Batcher(service.engine, service.metrics), auth), DemoControls(service.engine)
    app = make_app(service, auth, fast_path, controls.panels)
    if os.environ.get(DEMO):
        app.include_router(demo_routes(controls, auth))
    protocol: Any = partial(DecideProtocol, fast_path=fast_path)
    config = uvicorn.Config(
        app,
        http=protocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=IDLE_S,
        timeout_lame_duck=options.drain_s,
        timeout_graceful_shutdown=SHUTDOWN_S,
    )
    server = _Server(config, service)
    async with service.running(), AsyncExitStack() as transports:
        if service.redis:
            await transports.enter_async_context(consuming_streams(service, service.redis))
        if options.e2:
            await transports.enter_async_context(accepting_nodes(service.cells, Address.parse(options.e2)))
        if options.ric:
            await transports.enter_async_context(joined_to_ric(service))
        transports.push_async_callback(service.cells.release)
        # Or a terminal that closes would leave the cells under the last decision.
        if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
            signal.signal(signal.SIGHUP, server.handle_exit)
        # A full collection over all that the imports made would stall decisions for tens of milliseconds.
        gc.collect()
        gc.freeze()
        host = f"[{options.host}]" if ":" in options.host else options.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        about = {"url": url, "policies": list(service.engine.rollouts), "data_dir": options.data_dir}
        log.info("serving", extra=about | {"compiled": not load.__file__.endswith(".py")})
        await server.serve([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Service) -> None:
        super().__init__(config)
        self._service = service

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        # uvicorn's own handler raises the signal again afterwards, which would cut the service's shutdown short.
        self.force_exit = self.should_exit
        self.should_exit = self._service.draining = True


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = str(error.strerror).partition(" (while")[0]
        raise Conflict(f"cannot listen on {host}:{port}: {cause}. Choose another --host or --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
