"""Changes of status, POSTed to where the policy's owner asked. No decision and no reply waits for one."""

import asyncio
import logging
import re
import ssl
from collections.abc import Callable
from functools import cache
from urllib.parse import urlsplit

import msgspec

from xapp.errors import Malformed
from xapp.service.a1.policy_type import Status
from xapp.service.metrics import Metrics

TIME_LIMIT_S = 5.0
PAUSES_S = (0.0, 1.0, 4.0, 16.0)
"""Before each attempt."""
MAX_DESTINATION_LENGTH = 2048

log = logging.getLogger(__name__)
_STATUS_LINE = re.compile(rb"HTTP/1\.[01] (\d{3})")
_tls = cache(ssl.create_default_context)


def check_destination(url: str) -> None:
    """What passes can stand in a request line and a header as it is."""
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and (parts.hostname or "").encode("idna") and parts.port != 0
    except ValueError:
        sound = False
    if not sound or "@" in parts.netloc or not re.fullmatch(r"[!-~]+", url) or len(url) > MAX_DESTINATION_LENGTH:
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
    """What went wrong, and whether to try again: only if the receiver cannot have acted on it. Nothing past the status
    line is read, so no redirect is followed and no reply can fill the memory."""
    parts, writer = urlsplit(url), None
    secure = parts.scheme == "https"
    head = (
        f"POST {parts.path or '/'}{'?' * bool(parts.query)}{parts.query} HTTP/1.1\r\nhost: {parts.netloc}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
    )
    try:
        async with asyncio.timeout(TIME_LIMIT_S):
            tls = await asyncio.to_thread(_tls) if secure else None
            reader, writer = await asyncio.open_connection(parts.hostname, parts.port or (80, 443)[secure], ssl=tls)
            writer.write(head.encode() + body)
            found = _STATUS_LINE.match(await reader.readline())
    except (OSError, ValueError) as error:  # ValueError is a line past the reader's limit.
        return str(error) or f"no answer within {TIME_LIMIT_S:g} s", writer is None
    finally:
        if writer:
            writer.close()
    if found is None:
        return "the answer is not HTTP", False
    code = int(found[1])
    return None if 200 <= code < 300 else f"the answer is {code}", code >= 500 or code == 429
