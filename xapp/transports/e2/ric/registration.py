"""Registration with the RIC's application manager. On Kubernetes, nothing is routed to an xApp without it."""

import asyncio
import re
from contextlib import suppress

import msgspec

from xapp.errors import Unavailable
from xapp.service.descriptor import shipped_descriptor
from xapp.transports.e2.ric.peers import Rest
from xapp.transports.e2.ric.subscriptions import Endpoint

DEREGISTER_S = 1.0


def instance_name(host: str) -> str | None:
    """Return the name under which the xApp at this host registers, if it can.

    The application manager ignores the host that it is given, and makes one of this form from the name. So a RIC that
    reaches us at any other has fixed routes, and needs no registration.
    """
    found = re.fullmatch(r"service-ricxapp-(.+)-rmr\.ricxapp", host)
    return found and found[1]


class Registration:
    def __init__(self, rest: Rest, name: str, endpoint: Endpoint, a1_policy_type: int) -> None:
        self.done = False
        self._rest, self._names = rest, {"appName": name, "appInstanceName": name}
        described = shipped_descriptor()
        routes = {**described["rmr"], "policies": [a1_policy_type] if a1_policy_type else []}
        self._details = {
            "appVersion": described["version"],
            "httpEndpoint": f"{endpoint.host}:{endpoint.http_port}",
            "rmrEndpoint": endpoint.rmr,
            # Given this, the application manager never calls httpEndpoint.
            "config": msgspec.json.encode({"name": name, "rmr": routes}).decode(),
        }

    async def register(self) -> None:
        """Register, unless that is `done`."""
        if not self.done:
            await self._rest.send("appmgr", "POST", "/ric/v1/register", self._names | self._details)
            self.done = True

    async def deregister(self) -> None:
        if self.done:
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(DEREGISTER_S):
                    await self._rest.send("appmgr", "POST", "/ric/v1/deregister", self._names)
