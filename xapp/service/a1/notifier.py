"""Changes of status, POSTed to where the policy's owner asked. No decision and no reply waits for one."""

import asyncio
import logging
import re
import ssl
from collections.abc import Callable
from functools import cache
from urllib.parse import urlsplit

import httpx
import msgspec

from xapp.errors import Malformed
from xapp.service.a1.policy_type import Status
from xapp.service.metrics import Metrics

TIME_LIMIT_S = 5.0
PAUSES_S = (0.0, 1.0, 4.0, 16.0)
"""Before each attempt."""
MAX_DESTINATION_LENGTH = 2048

log = logging.getLogger(__name__)
_tls = cache(ssl.create_default_context)


def check_destination(url: str) -> None:
    """Raise Malformed unless notifications can be sent to this URL."""
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        valid = False
    if not valid or "@" in parts.netloc or not re.fullmatch(r"[!-~]+", url) or len(url) > MAX_DESTINATION_LENGTH:
        raise Malformed(
            f"notificationDestination: expected an http or https URL of at most {MAX_DESTINATION_LENGTH} ASCII "
            "characters, with no spaces and no user name"
        )


class Notifier:
    def __init__(self, metrics: Metrics, destination: Callable[[str, Status], str | None]) -> None:
        """`destination` gives a policy's, for as long as it has this status."""
        self._destination = destination
        self._waiting: dict[str, Status] = {}
        self._senders: dict[str, asyncio.Task[None]] = {}
        self._sent = metrics.counter("a1_notifications", "Changes of an A1 status that were POSTed.", "result")
        for result in ("delivered", "failed"):
            self._sent.labels(result)

    def notify(self, policy_id: str, status: Status) -> None:
        """One policy's go out in order. One that is out of date before it has gone is dropped."""
        self._waiting[policy_id] = status
        if policy_id not in self._senders:
            self._senders[policy_id] = asyncio.create_task(self._send_all(policy_id))

    async def _send_all(self, policy_id: str) -> None:
        try:
            while status := self._waiting.pop(policy_id, None):
                await self._send(policy_id, status)
        finally:
            del self._senders[policy_id]

    async def _send(self, policy_id: str, status: Status) -> None:
        for pause_s in PAUSES_S:
            await asyncio.sleep(pause_s)
            if policy_id in self._waiting or (url := self._destination(policy_id, status)) is None:
                return
            fault, again = await _post(url, msgspec.json.encode(status))
            if not again:
                break
        self._sent.labels("failed" if fault else "delivered").inc()
        if fault:
            # The path and the query may hold a secret.
            about = {"a1_policy": policy_id, "host": urlsplit(url).netloc, "detail": fault}
            log.warning("an A1 notification failed", extra=about)


async def _post(url: str, body: bytes) -> tuple[str | None, bool]:
    """Return what went wrong, and whether to try again, which is only if the receiver cannot have acted on it.

    The reply's body is not read, so none can fill the memory.
    """
    # The shorter limit on connecting tells a receiver that was never reached from one that is slow to answer.
    limits = httpx.Timeout(None, connect=0.9 * TIME_LIMIT_S)
    try:
        async with (
            httpx.AsyncClient(verify=await asyncio.to_thread(_tls), timeout=limits, trust_env=False) as client,
            asyncio.timeout(TIME_LIMIT_S),
            client.stream("POST", url, content=body, headers={"content-type": "application/json"}) as reply,
        ):
            code = reply.status_code
    except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
        unreached = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
        return str(error) or f"no answer within {TIME_LIMIT_S:g} s", unreached
    return None if 200 <= code < 300 else f"the answer is {code}", code >= 500 or code == 429
