"""The fast path: uvicorn's HTTP protocol, answering the plain requests of nodes itself.

Anything else goes to uvicorn and FastAPI, whose routes call the same code: a chunked or oversized body,
`Expect`, `Connection: close`, any other route. The connection returns here once uvicorn is idle.
"""

import asyncio
import re
from collections.abc import Callable, Coroutine
from functools import partial
from math import inf
from time import perf_counter
from typing import Any

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from xapp.service.batches import Origin
from xapp.transports.http.exchange import Reply, media_type
from xapp.transports.http.fast_path import FastPath

IDLE_S = 75
REQUEST_S = 30
"""To send one request, and to take one reply."""
CHECK_S = 5
MAX_FAST_HEAD_BYTES = 4096
MAX_HEAD_BYTES = 64 * 1024
MAX_UNANSWERED_BYTES = 2 << 20
"""Past this, a pipeline is not read until its requests have their replies."""

_POST = b"POST /"
_REPLY = b"%bcontent-type: %b\r\ncontent-length: %d\r\n%b\r\n%b"
_OK = STATUS_LINE[200] + b"content-type: application/json\r\ncontent-length: %d\r\n%b\r\n%b"
_UPGRADE = re.compile(rb"\r\nupgrade:[^\r]*", re.IGNORECASE)


class DecideProtocol(HttpToolsProtocol):
    def __init__(self, *, fast_path: FastPath, **uvicorn_arguments: Any) -> None:
        super().__init__(**uvicorn_arguments)
        self._batcher, self._match = fast_path.batcher, fast_path.match
        self._held = bytearray()
        """The start of a plain request whose rest is still coming."""
        self._held_needs = 0
        self._unanswered = 0
        self._unanswered_bytes = 0
        self._deferred: list[Callable[[], object]] = []
        """What must wait for the replies that are owed. Reading is paused meanwhile."""
        self._replies: list[bytes] = []
        """Those of a pipeline, which go out in one write for each step."""
        self._in_message = False
        """uvicorn's parser is partway through a request."""
        self._head_bytes: int | None = None
        self._since = perf_counter()
        """When the latest request began."""
        self._common_from: object = None
        self._common = b""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(CHECK_S, self._check_time)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:  # type: ignore[override]
        if self._deferred:
            self._after_replies(partial(self.data_received, data))
            return
        now = perf_counter()
        if self.cycle is None and not (self._unanswered or self._held or self._in_message) and self.deadline == inf:
            # The usual case of `_take_plain`, in fewer steps: a node's connection, and one whole request.
            body = data.find(b"\r\n\r\n", 0, MAX_FAST_HEAD_BYTES) + 4
            if (head := self._match(data[:body])) and head.origin and body + head.length == len(data):
                self._unanswered, self._unanswered_bytes, self._since = 1, len(data), now
                self._batcher.add(self, data[body:], head.origin, now)
                return
        if self._held:
            self._held += data
            if len(self._held) < self._held_needs:
                return
            data = self._release()
            began = self._since
        else:
            began = now
        start = 0
        if not self._in_message and (self.cycle is None or self.cycle.response_complete) and self.deadline == inf:
            start = self._take_plain(data, now)
            # A head that comes a byte at a time does not restart its own clock.
            self._since = now if start > len(self._held) else began
        if start < len(data):
            self._hand_over(data[start:])

    def eof_received(self) -> bool:  # type: ignore[override]
        """True keeps the connection open for the replies that are owed."""
        if owing := bool(self._unanswered or self._deferred):
            self._after_replies(self._close_when_answered)
        return owing

    def shutdown(self) -> None:
        if self._unanswered or self._deferred:
            self._after_replies(self.shutdown)
            return
        self._hand_over(self._release())
        super().shutdown()

    def pause_writing(self) -> None:
        # A client that sends without reading must not fill our memory with replies.
        super().pause_writing()
        self.flow.pause_reading()

    def resume_writing(self) -> None:
        super().resume_writing()
        if not self.pipeline and not self._deferred:
            self.flow.resume_reading()

    def on_message_begin(self) -> None:
        self._in_message, self._head_bytes, self._since = True, 0, perf_counter()
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._in_message = False
        super().on_message_complete()

    def reply(self, status: int, body: bytes, times: int = 1) -> None:
        if (headers := self.server_state.default_headers) is not self._common_from:
            self._common_from, self._common = headers, b"".join(b"%b: %b\r\n" % header for header in headers)
        if status == 200:
            reply = _OK % (len(body), self._common, body)
        elif body:
            reply = _REPLY % (STATUS_LINE[status], media_type(status).encode(), len(body), self._common, body)
        else:
            reply = b"%b%b\r\n" % (STATUS_LINE[status], self._common)
        self._unanswered -= times
        if self._unanswered:
            if not self._replies:
                self.loop.call_soon(self._write)
            self._replies.append(reply * times)
            return
        self._unanswered_bytes = 0
        self._write(reply * times)
        if self._deferred:
            self.loop.call_soon(self._resume)

    def _close_when_answered(self) -> None:
        if not self.eof_received():
            self.transport.close()

    def _write(self, last: bytes = b"") -> None:
        if self._replies:
            last, self._replies = b"".join([*self._replies, last]), []
        if last and not self.transport.is_closing():
            self.transport.write(last)

    def _after_replies(self, *actions: Callable[[], object]) -> None:
        """Read no more until the replies that are owed have gone, and then take these actions."""
        self._deferred += actions or [lambda: None]
        self.flow.pause_reading()

    def _resume(self) -> None:
        actions, self._deferred = self._deferred, []
        if not self.flow.write_paused:
            self.flow.resume_reading()
        for action in actions:
            if self._deferred:
                self._deferred.append(action)
            elif not self.transport.is_closing():
                action()

    async def _reply_later(self, answer: Coroutine[Any, Any, Reply]) -> None:
        try:
            self.reply(*await answer)
        except BaseException:
            self.transport.abort()
            raise

    def _take_plain(self, data: bytes, now: float) -> int:
        """Take the plain requests that `data` starts with, and hold one that is cut short. Gives the bytes taken."""
        start, size = 0, len(data)
        requests: list[tuple[bytes, Origin]] = []
        while start < size:
            if (body := data.find(b"\r\n\r\n", start, start + MAX_FAST_HEAD_BYTES) + 4) < 4:
                if size - start < MAX_FAST_HEAD_BYTES and _POST.startswith(data[start : start + len(_POST)]):
                    start += self._hold(data[start:], size - start + 1)
                break
            if (head := self._match(data[start:body])) is None:
                break
            end = body + head.length
            if head.handler:
                # A pipeline of these would hold the loop, and uvicorn takes those in turns.
                if start or end < size or self._unanswered:
                    break
                if end == size:
                    if answer := head.handler(data[body:], head.trusted):
                        self._unanswered, start = 1, end
                        if isinstance(answer, tuple):
                            self.reply(*answer)
                        else:
                            self._after_replies()
                            self.tasks.add(task := self.loop.create_task(self._reply_later(answer)))
                            task.add_done_callback(self.tasks.discard)
                    break
            if end > size:
                start += self._hold(data[start:], end - start)
                break
            assert head.origin
            requests.append((data[body:end], head.origin))
            start = end
        if requests:
            self._unanswered += len(requests)
            self._unanswered_bytes += start
            self._batcher.add(self, *requests[0], now, requests[1:])
            if self._unanswered_bytes > MAX_UNANSWERED_BYTES:
                self._after_replies()
        if start and self.timeout_keep_alive_task:
            self._unset_keepalive_if_required()
        return start

    def _hold(self, part: bytes, needs: int) -> int:
        self._held += part
        self._held_needs = needs
        return len(part)

    def _release(self) -> bytes:
        held = bytes(self._held)
        self._held.clear()
        return held

    def _hand_over(self, data: bytes) -> None:
        if self._unanswered:  # Replies keep the order of their requests.
            self._after_replies(partial(self._hand_over, data))
            return
        if not self._in_message and (end := data.find(b"\r\n\r\n")) > 0:
            # httptools drops the body of a request that offers an upgrade, as Java's client does by default.
            data = _UPGRADE.sub(b"", data[:end]) + data[end:]
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += min(len(data), MAX_HEAD_BYTES // 2)
            if self._head_bytes > MAX_HEAD_BYTES:
                self.send_400_response("The request's head is too large.")

    def _check_time(self) -> None:
        """One slow timer for each connection, since setting one for each request would cost as much as inference."""
        waited_s = perf_counter() - self._since
        stuck = self._in_message or self._held or self.transport.get_write_buffer_size()
        working = self.cycle is not None and not self.cycle.response_complete
        if waited_s > REQUEST_S if stuck else waited_s > IDLE_S and not working:
            self.transport.abort()
        else:
            self._timer = self.loop.call_later(CHECK_S, self._check_time)
