"""Subscriptions through the RIC's subscription manager. It answers a request with an id of its own, and then, or even
before that, notifies us of the node's answer."""

import asyncio
import logging
import random
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote

from msgspec import Struct

from xapp.e2 import e2ap
from xapp.errors import BadInput, Malformed, Unavailable
from xapp.parsing import Reader
from xapp.transports.e2.ric.peers import Rest

PATH = "/ric/v1/subscriptions"
ANSWER_S = 20.0
"""The subscription manager asks a silent node twice, twice asks it to forget, and waits 5 s: 13 s in all."""
MAX_AT_ONCE = 16
"""Requests under way, and deletions. Each notification takes a connection, and their number is limited."""
MAX_EARLY_NOTIFICATIONS = 4096

log = logging.getLogger(__name__)


class Endpoint(Struct, frozen=True, rename={"host": "Host", "http_port": "HTTPPort", "rmr_port": "RMRPort"}):
    """Where the RIC reaches us."""

    host: str
    http_port: int
    rmr_port: int

    @property
    def rmr(self) -> str:
        # The subscription manager does this, to get from the name of an xApp's one Kubernetes Service to the other.
        return f"{self.host.replace('http', 'rmr')}:{self.rmr_port}"


class _Outcome(Struct, rename="pascal"):
    e2_event_instance_id: int
    """The RIC instance id that indications will bear. 0 is a refusal."""
    error_cause: str = ""
    error_source: str = ""
    timeout_type: str = ""


class _Notification(Struct, rename="pascal"):
    subscription_id: str
    subscription_instances: list[_Outcome] | None = None


class _E2Subscription(Struct, rename="pascal"):
    subscription_id: int
    meid: str = ""
    client_endpoint: list[str] | None = None


class _Record(Struct, rename="pascal"):
    instance_ids: list[int] | None = None


_read_notification = Reader(_Notification)
_read_list: Reader[list[_E2Subscription] | None] = Reader(list[_E2Subscription] | None)  # type: ignore[arg-type]
_read_records = Reader(dict[str, _Record])


@dataclass(frozen=True)
class Subscription:
    id: str
    """The subscription manager's."""
    instance: int
    on_lost: Callable[[], None]


class Subscriptions:
    """All that this xApp has subscribed to. `on_no_route` is called when the routing manager does not know us."""

    def __init__(self, rest: Rest, endpoint: Endpoint, on_no_route: Callable[[], None]) -> None:
        self._rest, self._endpoint, self._on_no_route = rest, endpoint, on_no_route
        self._held: dict[str, Subscription] = {}
        self._awaited: dict[str, asyncio.Future[_Outcome]] = {}
        self._early: dict[str, _Outcome] = {}
        self._subscribing: Counter[str] = Counter()
        """Requests under way, by node."""
        self.room = asyncio.Semaphore(MAX_AT_ONCE)
        """Whoever subscribes holds this, and first sees whether the request has outlasted the wait."""
        self._deletions, self._deleting = asyncio.Semaphore(MAX_AT_ONCE), 0
        self._serial = random.getrandbits(16)

    async def subscribe(
        self, node: str, request: e2ap.SubscriptionRequest, on_lost: Callable[[], None]
    ) -> Subscription:
        """Wait for the node's answer. Raises Unavailable, with the RIC's words, if it is a refusal or none comes."""
        self._subscribing[node] += 1
        try:
            created = await self._rest.read(_read_notification, "submgr", PATH, self._body(node, request))
            name = created.subscription_id
            outcome = self._early.pop(name, None) or await self._notified(name)
        finally:
            self._subscribing -= Counter([node])
        if instance := outcome.e2_event_instance_id:
            self._held[name] = Subscription(name, instance, on_lost)
            return self._held[name]
        await self.delete(name)  # The subscription manager keeps even a refused request until it is deleted.
        if "RTMGR" in outcome.error_source + outcome.timeout_type:
            self._on_no_route()
        raise Unavailable(f"{outcome.timeout_type or outcome.error_source}: {outcome.error_cause}"[:500])

    async def delete(self, name: str) -> None:
        """Delete a subscription. If that fails, a later `review` does it."""
        self._held.pop(name, None)
        self._deleting += 1
        try:
            with suppress(Unavailable):
                async with self._deletions:
                    await self._rest.send("submgr", "DELETE", f"{PATH}/{quote(name, safe='')}")
        finally:
            self._deleting -= 1

    def notify(self, body: bytes) -> None:
        """Take a notification. It counts only if it bears an id that the subscription manager has given us."""
        try:
            notification = _read_notification(body)
        except BadInput as error:
            raise Malformed(str(error)) from None
        name = notification.subscription_id
        for outcome in notification.subscription_instances or ():
            if awaited := self._awaited.get(name):
                if not awaited.done():
                    awaited.set_result(outcome)
            elif self._subscribing and len(self._early) < MAX_EARLY_NOTIFICATIONS:
                self._early[name] = outcome

    async def review(self) -> None:
        """Compare with the RIC's list: report those that it has lost, and delete those that we no longer hold.

        Nothing tells an xApp that a node or the RIC has restarted. And what a killed xApp subscribed to stays.
        """
        if not self._subscribing:
            self._early.clear()
        before = list(self._held.values())
        listed = await self._rest.read(_read_list, "submgr", PATH) or []
        ours = {one.subscription_id: one.meid for one in listed if self._endpoint.rmr in (one.client_endpoint or ())}
        for subscription in before:
            if subscription.instance not in ours and subscription.id in self._held:
                subscription.on_lost()
        if not self._deleting and self._left_over(ours):
            # That list lacks the ids by which subscriptions are deleted.
            path = f"/ric/v1/get_xapp_rest_restsubscriptions/{quote(self._endpoint.host, safe='')}"
            records = await self._rest.read(_read_records, "submgr-admin", path)
            left_over = self._left_over(ours)
            if names := [name for name, record in records.items() if left_over & {*(record.instance_ids or ())}]:
                log.info("deleting subscriptions that were left in the RIC", extra={"count": len(names)})
                await asyncio.gather(*map(self.delete, names))

    def _left_over(self, ours: dict[int, str]) -> set[int]:
        settled = {instance for instance, node in ours.items() if node not in self._subscribing}
        return settled - {subscription.instance for subscription in self._held.values()}

    async def _notified(self, name: str) -> _Outcome:
        self._awaited[name] = asyncio.get_running_loop().create_future()
        try:
            return await asyncio.wait_for(self._awaited[name], ANSWER_S)
        except TimeoutError:
            return _Outcome(0, f"none came to {self._endpoint.host}:{self._endpoint.http_port}", "no notification")
        finally:
            del self._awaited[name]

    def _body(self, node: str, request: e2ap.SubscriptionRequest) -> dict[str, object]:
        # The subscription manager takes a body that it has seen for a repeat. While it is still deleting the earlier
        # subscription, it then makes one that can never be deleted. So no two bodies are the same.
        self._serial = (self._serial + 1) % 65536
        actions = [
            {"ActionID": action.id, "ActionType": "report", "ActionDefinition": list(action.definition or b"")}
            for action in request.actions
        ]
        detail = {
            "XappEventInstanceId": self._serial,
            "EventTriggers": list(request.event_trigger),
            "ActionToBeSetupList": actions,
        }
        return {
            "ClientEndpoint": self._endpoint,
            "Meid": node,
            "RANFunctionID": request.function_id,
            "SubscriptionDetails": [detail],
        }
