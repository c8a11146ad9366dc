"""One E2 node behind the RIC, made to look like one that is connected directly."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any

from msgspec.structs import replace

from xapp.e2 import e2ap, rmr
from xapp.errors import Unavailable, XappError
from xapp.service.cells.link import Session
from xapp.transports.e2.ric.connections import RmrConnection
from xapp.transports.e2.ric.subscriptions import Subscription, Subscriptions

MAX_EARLY_INDICATIONS = 16
MAX_UNANSWERED = 4096
"""Controls. The answer to an older one is passed over."""

log = logging.getLogger(__name__)


class RicLink:
    """The RIC numbers subscriptions itself, so request ids are translated both ways. `spawn` runs a task."""

    session: Session
    host_cores: int | None = None
    has_delivered = True
    """The RIC does not say."""

    def __init__(
        self,
        node: str,
        address: str,
        termination: RmrConnection,
        subscriptions: Subscriptions,
        spawn: Callable[[Coroutine[Any, Any, None]], None],
        count_bad: Callable[[str], None],
        set_up_ns: int | None = None,
    ) -> None:
        self.node, self.address, self.termination, self.meid = node, address, termination, node.encode()[:32]
        self.set_up_ns = set_up_ns or time.time_ns()
        self.closed = False
        self._subscriptions, self._spawn, self._count_bad = subscriptions, spawn, count_bad
        # The RIC merges equal subscriptions, so a delete that overtook or trailed a request could end the wrong one.
        self._turn = asyncio.Lock()
        self._wanted: set[e2ap.RequestId] = set()
        self._held: dict[e2ap.RequestId, Subscription] = {}
        self._by_instance: dict[int, e2ap.RequestId] = {}
        self._controls: dict[int, tuple[int, e2ap.RequestId]] = {}
        """By requestor, the instance with which a control was sent, and its own id."""
        self._early: deque[tuple[rmr.Message, float]] = deque(maxlen=MAX_EARLY_INDICATIONS)

    def send(self, message: e2ap.Message) -> None:
        if self.closed:
            return
        match message:
            case e2ap.ControlRequest(request_id=own):
                # On Kubernetes the answer is routed like the indications of the subscription whose instance it bears.
                instance = next(iter(self._by_instance), 0)
                self._controls[own.requestor] = instance, own
                if len(self._controls) > MAX_UNANSWERED:
                    del self._controls[next(iter(self._controls))]
                pdu = e2ap.encode(replace(message, request_id=e2ap.RequestId(own.requestor, instance)))
                self.termination.send(rmr.Message(rmr.CONTROL_REQUEST, pdu, self.meid))
            case e2ap.SubscriptionRequest():
                self._wanted.add(message.request_id)
                self._spawn(self._subscribe(message))
            case e2ap.SubscriptionDeleteRequest():
                self._cancel(message.request_id)

    def close(self, reason: str) -> None:
        if not self.closed:
            self.closed = True
            for request_id in list(self._wanted):
                self._cancel(request_id)
            self.session.close(reason)

    def take(self, message: rmr.Message, received_s: float) -> None:
        """Take an indication or the answer to a control. Under fixed routes, other xApps' come to us too."""
        if message.type == rmr.INDICATION and message.subscription not in self._by_instance:
            if self._turn.locked():
                self._early.append((message, received_s))
            return
        try:
            pdu = e2ap.decode(message.payload)
        except XappError:
            self._count_bad("malformed")
            return
        match pdu:
            case e2ap.Indication() if message.type == rmr.INDICATION:
                if (own := self._by_instance[message.subscription]) in self._wanted:
                    self.session.receive(replace(pdu, request_id=own), received_s)
            case e2ap.ControlAcknowledge(request_id=sent) | e2ap.ControlFailure(request_id=sent):
                if (control := self._controls.get(sent.requestor)) and control[0] == sent.instance:
                    del self._controls[sent.requestor]
                    self.session.receive(replace(pdu, request_id=control[1]), received_s)
            case _:
                self._count_bad("unexpected")

    async def _subscribe(self, request: e2ap.SubscriptionRequest) -> None:
        own = request.request_id
        async with self._turn, self._subscriptions.room:
            if own not in self._wanted:
                return
            try:
                held = await self._subscriptions.subscribe(self.node, request, self._lost)
            except Unavailable as error:
                cause = str(error)
                log.warning("a subscription failed", extra={"e2_node": self.node, "detail": cause})
                self._answer(e2ap.SubscriptionFailure(own, request.function_id, e2ap.Cause("through the RIC", cause)))
                self._wanted.discard(own)
                return
            self._held[own], self._by_instance[held.instance] = held, own
            self._answer(e2ap.SubscriptionResponse(own, request.function_id, [action.id for action in request.actions]))
            early = [each for each in self._early if each[0].subscription == held.instance]
            self._early.clear()
            for message, received_s in early:
                self.take(message, received_s)

    def _answer(self, answer: e2ap.SubscriptionResponse | e2ap.SubscriptionFailure) -> None:
        if answer.request_id in self._wanted:
            self.session.receive(answer, time.perf_counter())

    def _cancel(self, own: e2ap.RequestId) -> None:
        if own in self._wanted:
            self._wanted.remove(own)
            self._spawn(self._unsubscribe(own))

    async def _unsubscribe(self, own: e2ap.RequestId) -> None:
        async with self._turn:
            if held := self._held.pop(own, None):
                self._by_instance.pop(held.instance, None)
                await self._subscriptions.delete(held.id)

    def _lost(self) -> None:
        self.close("the RIC has lost the subscription, as it does when it or the node restarts")
