"""The E2 nodes that the RIC's E2 manager lists as connected, each with its link."""

import asyncio
import re
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import batched
from typing import Any
from urllib.parse import quote

from msgspec import Struct, field

from xapp.e2 import e2ap, rmr
from xapp.e2.identifiers import plmn_digits
from xapp.errors import XappError
from xapp.parsing import Reader
from xapp.service.cells.cells import Cells
from xapp.transports.e2.ric.connections import RmrConnection, connect
from xapp.transports.e2.ric.link import RicLink
from xapp.transports.e2.ric.peers import Rest, parse_peer
from xapp.transports.e2.ric.subscriptions import MAX_AT_ONCE, Subscriptions

TERMINATION_PORT = 38000


# The E2 manager writes protobuf's JSON, which leaves out whatever is zero or empty.
class _State(Struct, rename="camel"):
    inventory_name: str
    connection_status: str = ""


class _Function(Struct, rename="camel"):
    ran_function_id: int = 0
    ran_function_definition: str = ""
    ran_function_revision: int = 0
    ran_function_oid: str = ""

    def as_in_setup(self) -> e2ap.RanFunction:
        definition = b""
        with suppress(ValueError):  # The cells then say that this one function is unusable.
            definition = bytes.fromhex(self.ran_function_definition)
        return e2ap.RanFunction(self.ran_function_id, definition, self.ran_function_revision, self.ran_function_oid)


class _Gnb(Struct, rename="camel"):
    ran_functions: list[_Function] = []


class _GlobalId(Struct, rename="camel"):
    """A PLMN's three octets in hex, and the node's id in binary digits."""

    plmn_id: str = ""
    nb_id: str = ""

    def as_in_setup(self) -> e2ap.NodeId | None:
        if not (re.fullmatch("[0-9A-Fa-f]{6}", self.plmn_id) and re.fullmatch("[01]{22,32}", self.nb_id)):
            return None
        return e2ap.NodeId(plmn_digits(bytes.fromhex(self.plmn_id)), int(self.nb_id, 2), len(self.nb_id))


class _Node(Struct):
    id: _GlobalId = field(default_factory=_GlobalId, name="globalNbId")
    termination: str = field(default="", name="associatedE2tInstanceAddress")
    gnb: _Gnb = field(default_factory=_Gnb)
    changed_ns: str = field(default="", name="statusUpdateTimeStamp")
    """When its connection status was last set, which every E2 Setup does."""


_read_states, _read_node = Reader(list[_State]), Reader(_Node)


class Nodes:
    """Controls go straight to the E2 termination that the E2 manager names, so they need no route table."""

    def __init__(
        self, cells: Cells, rest: Rest, subscriptions: Subscriptions, make_connection: Callable[[], RmrConnection]
    ) -> None:
        self._cells, self._rest, self._subscriptions, self._make = cells, rest, subscriptions, make_connection
        self._links: dict[bytes, RicLink] = {}
        self._terminations: dict[str, RmrConnection] = {}
        self._connecting = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()

    def take(self, message: rmr.Message, received_s: float) -> None:
        if link := self._links.get(message.meid):
            link.take(message, received_s)

    async def review(self) -> None:
        """Drop the nodes that have left, and take up those that are new. One that fails does not hold up the rest."""
        states = await self._rest.read(_read_states, "e2mgr", "/v1/nodeb/states")
        connected = {state.inventory_name for state in states if state.connection_status == "CONNECTED"}
        for link in self._links.values():
            if link.node not in connected:
                link.close("the node has left the RIC")
        self._links = {meid: link for meid, link in self._links.items() if not link.closed}
        failures: list[XappError] = []

        async def add(name: str) -> None:
            try:
                await self._add(name)
            except XappError as error:
                failures.append(error)

        new = sorted(connected - {link.node for link in self._links.values()})
        for names in batched(new, MAX_AT_ONCE, strict=False):
            await asyncio.gather(*map(add, names))
        if failures:
            raise failures[0]

    async def close(self, seconds: float) -> None:
        """End every link, and wait this long at most for its subscriptions to be deleted."""
        for link in self._links.values():
            link.close("the xApp is stopping")
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*self._tasks), seconds)
        for termination in self._terminations.values():
            termination.close()

    async def _add(self, name: str) -> None:
        node = await self._rest.read(_read_node, "e2mgr", f"/v1/nodeb/{quote(name, safe='')}")
        if not node.termination:  # It is still being set up, or has just left.
            return
        async with self._connecting:
            termination = await self._termination(node.termination)
        address = f"the RIC's E2 termination at {node.termination}"
        set_up_ns = int(node.changed_ns) if re.fullmatch("[0-9]{1,19}", node.changed_ns) else None
        link = RicLink(name, address, termination, self._subscriptions, self._spawn, self._cells.count_bad, set_up_ns)
        functions = [each.as_in_setup() for each in node.gnb.ran_functions]
        link.session = self._cells.connect(name, node.id.as_in_setup(), functions, link)
        self._links[link.meid] = link

    async def _termination(self, address: str) -> RmrConnection:
        connection = self._terminations.get(address)
        if connection is None or connection.closed.done():
            connection = await connect(parse_peer("E2 termination", address, TERMINATION_PORT), self._make)
            self._terminations[address] = connection
            connection.closed.add_done_callback(self._termination_lost)
        return connection

    def _termination_lost(self, _: object) -> None:
        for link in self._links.values():
            if link.termination.closed.done():
                link.close("the RIC's E2 termination is lost")

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
