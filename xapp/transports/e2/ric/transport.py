"""The xApp's place in a RIC: its ports, and the jobs that keep up with the RIC's services."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing
from functools import partial

from xapp.e2 import rmr
from xapp.errors import Conflict, Unavailable, XappError
from xapp.service.cells.views import Fault
from xapp.service.jobs import in_background
from xapp.service.service import Service
from xapp.transports.e2.ric.a1 import Mediator
from xapp.transports.e2.ric.connections import Connection, NotificationConnection, RmrConnection, connect
from xapp.transports.e2.ric.nodes import Nodes
from xapp.transports.e2.ric.peers import Peer, Rest, find_peers
from xapp.transports.e2.ric.registration import Registration, instance_name
from xapp.transports.e2.ric.subscriptions import Endpoint, Subscriptions

POLL_S = 1.0
UNSUBSCRIBE_S = 5.0
"""Docker gives a process 10 s to stop, and the static ratios may take two of them."""

log = logging.getLogger(__name__)

_FROM_NODES = frozenset((rmr.INDICATION, rmr.CONTROL_ACKNOWLEDGE, rmr.CONTROL_FAILURE))


@asynccontextmanager
async def joined_to_ric(service: Service) -> AsyncIterator[None]:
    """Be an xApp of the RIC for the length of the block. The RIC may start later, and come and go."""
    ric = _Ric(service)
    try:
        async with in_background(ric.run):
            yield
    finally:
        await ric.leave()


class _Ric:
    def __init__(self, service: Service) -> None:
        self._options, self._cells, self._stack = service.options, service.cells, AsyncExitStack()
        self.leave = self._stack.aclose
        """Undoes all that `run` has done, in reverse."""
        self._listening = False
        self._peers = find_peers(self._options.ric or "", self._options.ric_services)
        self._rest = Rest(self._peers)
        self._ports = self._stack.enter_context(ExitStack())
        self._registration: Registration | None = None
        self._mediator: Mediator | None = None
        if policy_type := self._options.a1_policy_type:
            self._mediator = Mediator(service.a1, policy_type, self._cells.count_bad)

    async def run(self) -> None:
        while not (self._listening or await self._attempt("ric_ports", self._listen)):
            await asyncio.sleep(POLL_S)
        async with asyncio.TaskGroup() as jobs:
            if self._mediator:
                jobs.create_task(self._repeat(("ric_a1mediator", partial(self._follow, self._mediator))))
            # In this order, so that we are routed to, and what we left is deleted, before any node is subscribed to.
            steps = ("ric_submgr", self._subscriptions.review), ("ric_e2mgr", self._nodes.review)
            await self._repeat(("ric_appmgr", self._register), *steps)

    async def _repeat(self, *steps: tuple[str, Callable[[], Awaitable[None]]]) -> None:
        while True:
            for kind, step in steps:
                await self._attempt(kind, step)
            await asyncio.sleep(POLL_S)

    async def _attempt(self, kind: str, step: Callable[[], Awaitable[None]]) -> bool:
        """Take a step, and show a failure as a fault of this kind until the step succeeds."""
        try:
            await step()
        except Conflict as error:
            self._cells.set_fault(Fault(kind, str(error), "Stop the other, or give this one its own name or port."))
        except XappError as error:
            fix = "Start the RIC. If this address is wrong, give the right one with --ric or --ric-service."
            self._cells.set_fault(Fault(kind, str(error), fix))
        else:
            self._cells.faults.pop(kind, None)
            return True
        return False

    async def _listen(self) -> None:
        """Open our ports on the one address that faces the RIC, and build the parts that need them."""
        options, stack = self._options, self._stack
        family, address = await _address_facing(self._peers["submgr"])
        name = instance_name(host := options.ric_host or address)
        ports = [options.rmr_port, options.notify_port, *([options.rmr_port + 1] if name else [])]
        data, notifications, *routes = _bind(family, address, ports)
        endpoint = Endpoint(host, notifications.getsockname()[1], data.getsockname()[1])
        self._source = endpoint.rmr.encode()
        if name:
            self._registration = Registration(self._rest, name, endpoint, options.a1_policy_type)
            stack.push_async_callback(self._registration.deregister)
        self._subscriptions = Subscriptions(self._rest, endpoint, self._register_again)
        self._nodes = Nodes(self._cells, self._rest, self._subscriptions, self._outgoing)
        stack.push_async_callback(self._nodes.close, UNSUBSCRIBE_S)
        await self._serve(data, partial(RmrConnection, source=self._source, take=self._take))
        await self._serve(notifications, partial(NotificationConnection, take=self._subscriptions.notify))
        for listener in routes:
            await self._serve(listener, partial(RmrConnection, source=self._source, take=_acknowledge_routes))
        self._listening = True
        log.info("listening for the RIC", extra={"address": address, "rmr": endpoint.rmr})

    async def _serve(self, listener: socket.socket, make: Callable[..., Connection]) -> None:
        connections: set[Connection] = set()
        accept = partial(make, connections, self._cells.count_bad)
        server = await asyncio.get_running_loop().create_server(accept, sock=listener)

        @self._ports.callback
        def close() -> None:
            server.close()
            for connection in connections:
                connection.close()

    def _outgoing(self) -> RmrConnection:
        return RmrConnection(set(), self._cells.count_bad, self._source, self._take)

    def _take(self, message: rmr.Message, connection: RmrConnection) -> None:
        if message.type in _FROM_NODES:
            self._nodes.take(message, connection.heard_s)
        elif message.type == rmr.A1_POLICY_REQUEST and self._mediator:
            self._mediator.take(message)
        else:
            self._cells.count_bad("unexpected")

    async def _register(self) -> None:
        if self._registration:
            await self._registration.register()

    def _register_again(self) -> None:
        if self._registration:
            self._registration.done = False

    async def _follow(self, mediator: Mediator) -> None:
        with closing(await connect(self._peers["a1mediator"], self._outgoing)) as connection:
            self._cells.faults.pop("ric_a1mediator", None)
            await mediator.follow(connection)


def _acknowledge_routes(message: rmr.Message, connection: RmrConnection) -> None:
    """The routing manager routes only to an xApp that takes its tables. We need nothing from them."""
    if message.type == rmr.ROUTE_TABLE:
        connection.send(message._replace(type=rmr.ROUTE_TABLE_STATE, payload=b"OK <id-missing>\n\0"))


async def _address_facing(peer: Peer) -> tuple[socket.AddressFamily, str]:
    """Return our address on the route to a peer. Connecting a UDP socket finds it, and sends nothing."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(peer.host, peer.port, type=socket.SOCK_DGRAM)
        family, *_, target = min(found, key=lambda each: each[0] != socket.AF_INET)  # librmr prefers IPv4.
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(target)
            return family, probe.getsockname()[0]
    except OSError as error:
        raise Unavailable(f"{peer} cannot be found: {error.strerror}") from None


def _bind(family: socket.AddressFamily, address: str, ports: list[int]) -> list[socket.socket]:
    """Return a listening socket for each port, or raise Conflict and leave none open."""
    with ExitStack() as opened:
        listeners = []
        for port in ports:
            try:
                listeners.append(opened.enter_context(socket.create_server((address, port), family=family)))
            except OSError as error:
                raise Conflict(
                    f"cannot listen for the RIC on {address}:{port}: {os.strerror(error.errno or 0)}"
                ) from None
        opened.pop_all()
    return listeners
