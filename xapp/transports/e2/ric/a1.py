"""A1 policies from the RIC's A1 mediator, which sends them over RMR under a policy type that is a number."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal

import msgspec

from xapp.e2 import rmr
from xapp.errors import BadInput, Malformed, NotFound, XappError
from xapp.parsing import Reader
from xapp.service.a1.policies import A1Policies, Entry
from xapp.service.a1.policy_type import SliceSlaPolicy
from xapp.transports.e2.ric.connections import RmrConnection
from xapp.wire import MAX_NAME_LENGTH

HANDLER = "slicing-xapp"
QUERY_S = 10.0
QUERIES_TO_FORGET = 3
MAX_WAITING = 1024
MAX_MESSAGE_BYTES = 64 << 10
TICK_S = 0.5

log = logging.getLogger(__name__)


class _Request(msgspec.Struct):
    operation: Literal["CREATE", "UPDATE", "DELETE"]
    policy_type_id: int | str
    policy_instance_id: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
    payload: str | dict[str, object] | None = None
    """JSON in a string. The mediator's releases in Python sent an object."""


_read_request, _read_policy = Reader(_Request), Reader(SliceSlaPolicy)


class Mediator:
    """Keeps the stored policies of one type equal to the mediator's, and tells it each one's status.

    The mediator sends a change once, whether or not we are there. So we keep asking for all of its policies, and delete
    any that it has stopped repeating. Policies of other types, which were put with the token, are out of its reach.
    """

    def __init__(self, policies: A1Policies, policy_type: int, count_bad: Callable[[str], None]) -> None:
        self._policies, self._type, self._count_bad = policies, policy_type, count_bad
        self._waiting: asyncio.Queue[_Request] = asyncio.Queue(MAX_WAITING)

    def take(self, message: rmr.Message) -> None:
        if len(message.payload) > MAX_MESSAGE_BYTES:
            self._count_bad("oversized")
            return
        try:
            request = _read_request(message.payload)
            if str(request.policy_type_id) == str(self._type):
                self._waiting.put_nowait(request)
        except BadInput, Malformed:
            self._count_bad("malformed")
        except asyncio.QueueFull:
            self._count_bad("refused")

    async def follow(self, connection: RmrConnection) -> None:
        """Work until this connection to the mediator is lost."""
        self._connection = connection
        self._told: dict[str, str] = {}
        self._missed: Counter[str] = Counter()
        """By policy, the queries that have been sent since the mediator last sent it."""
        self._refused: dict[str, str] = {}
        asked_s = -QUERY_S
        while not connection.closed.done():
            if time.monotonic() - asked_s >= QUERY_S:
                asked_s = time.monotonic()
                self._missed.update({*self._missed, *self._stored()})
                connection.send(rmr.Message(rmr.A1_POLICY_QUERY, msgspec.json.encode({"policy_type_id": self._type})))
            with suppress(TimeoutError):
                await self._apply(await asyncio.wait_for(self._waiting.get(), TICK_S))
            if self._waiting.empty():
                await self._review()

    async def _apply(self, request: _Request) -> None:
        name, payload = request.policy_instance_id, request.payload
        if request.operation != "CREATE":  # The answers to a query are CREATE.
            self._told.pop(name, None)
        if request.operation == "DELETE":
            await self._forget(name)
            return
        if len(self._missed) < MAX_WAITING or name in self._missed:
            self._missed[name] = 0
        try:
            policy = _read_policy(payload.encode() if isinstance(payload, str) else msgspec.json.encode(payload))
            await self._policies.put(str(self._type), name, policy, None)
            self._refused.pop(name, None)
        except XappError as error:
            if name in self._missed and self._refused.get(name) != str(error):
                self._refused[name] = str(error)
                log.warning("refused an A1 policy", extra={"a1_policy": name, "detail": str(error)})

    async def _review(self) -> None:
        entries = self._stored()
        for name, missed in list(self._missed.items()):
            if missed > QUERIES_TO_FORGET:
                await self._forget(name)
                continue
            stored = name in entries and name not in self._refused
            status = "OK" if stored and entries[name].verdict.status.enforce_status == "ENFORCED" else "ERROR"
            if self._told.get(name) != status:
                self._told[name] = status
                self._respond(name, status)

    def _stored(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self._policies.entries.items() if entry.type_id == str(self._type)}

    async def _forget(self, name: str) -> None:
        for known in (self._told, self._missed, self._refused):
            known.pop(name, None)
        with suppress(NotFound):
            await self._policies.delete(str(self._type), name)
        self._respond(name, "DELETED")

    def _respond(self, name: str, status: str) -> None:
        # The mediator panics unless all four are there, and the type is a number.
        body = {"policy_type_id": self._type, "policy_instance_id": name, "handler_id": HANDLER, "status": status}
        self._connection.send(rmr.Message(rmr.A1_POLICY_RESPONSE, msgspec.json.encode(body)))
