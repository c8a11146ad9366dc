"""The xApp over Redis Streams."""

import secrets
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

import hiredis
import msgspec

from xapp import wire
from xapp.client.base import BaseClient, NoAnswer, documents, encode, read_result
from xapp.errors import TooLarge
from xapp.redis_url import make_pool
from xapp.wire import Kpi, Refusal, Request, Result

WINDOW = 2048
"""The most reports in flight, well under what a reply stream holds."""

# Twice the limit that a running xApp enforces and counts, so this trims only while none runs.
_BOUND = ("MAXLEN", "~", 2 * wire.MAX_STREAM_LENGTH, "*")


class RedisClient(BaseClient):
    """A client that reaches the xApp through Redis Streams.

    Answers come on a stream of its own. It takes only those to the reports that it is waiting for, once.
    """

    def __init__(self, url: str, timeout_s: float = 5.0) -> None:
        import redis  # REST users need not wait for it.

        pool = make_pool(redis.ConnectionPool, url, socket_timeout=5, socket_connect_timeout=timeout_s)
        self._connection = pool.make_connection()
        self._redis_error, self._connection_error = redis.RedisError, redis.ConnectionError
        self._connected = False
        self._name = f"client-{secrets.token_hex(8)}"
        self._read_to = b"0"
        self._count = 0
        self.timeout_s = timeout_s
        self.unanswered = 0
        """Reports that got no answer in time."""

    def decide_batch(self, requests: Sequence[Request]) -> list[Result]:
        """Return each request's result. It is a 503 Refusal if no answer came in time. Raise NoAnswer if none did."""
        repeats = Counter((request.node, request.seq) for request in requests if request.seq is not None)
        # Answers are matched by node and seq, so a request without a seq of its own gets one for the trip.
        sent = [self._numbered(r) if r.seq is None or repeats[r.node, r.seq] > 1 else r for r in requests]
        results: dict[tuple[str | None, int | None], Result] = {}
        deadline = time.monotonic() + self.timeout_s
        try:
            for start in range(0, len(sent), WINDOW):
                self._exchange(sent[start : start + WINDOW], results, deadline)
        except NoAnswer:
            if not results:
                raise
        finally:
            if missing := len(sent) - len(results):
                self.unanswered += missing
                # Late answers go to the old stream, where they can be mistaken for nothing.
                self._name, self._read_to = f"client-{secrets.token_hex(8)}", b"0"
        silence = NoAnswer(f"no xApp answered through Redis within {self.timeout_s:g} s. Is one running with --redis?")
        if sent and not results:
            raise silence
        ordered = []
        for request, trip in zip(requests, sent, strict=True):
            result = results.get((trip.node, trip.seq)) or Refusal(node=request.node, error=wire.details_of(silence))
            result.seq = request.seq
            ordered.append(result)
        return ordered

    def send_kpis(self, kpis: Sequence[Kpi]) -> None:
        for document in documents("kpis", kpis, wire.MAX_KPI_BYTES):
            self._call([("XADD", wire.KPIS_STREAM, *_BOUND, "json", document)])

    def close(self) -> None:
        self._connection.disconnect()
        self._connected = False

    def _numbered(self, request: Request) -> Request:
        self._count -= 1
        return msgspec.structs.replace(request, seq=self._count - 2**52)

    def _exchange(self, requests: Sequence[Request], results: dict[Any, Result], deadline: float) -> None:
        waiting: set[tuple[str | None, int | None]] = set()
        commands: list[tuple[Any, ...]] = []
        for request in requests:
            key = (request.node, request.seq)
            if len(body := encode(request)) > wire.MAX_REQUEST_BYTES:
                # The xApp would not read it, so its refusal could name no node and seq.
                error = TooLarge(f"a request holds at most {wire.MAX_REQUEST_BYTES} bytes")
                results[key] = Refusal(node=request.node, error=wire.details_of(error))
            else:
                waiting.add(key)
                commands.append(("XADD", wire.REPORTS_STREAM, *_BOUND, "json", body, "reply_to", self._name))
        while waiting and (left_ms := int((deadline - time.monotonic()) * 1000)) > 0:
            stream = wire.REPLY_PREFIX + self._name
            streams = self._call([*commands, ("XREAD", "BLOCK", min(left_ms, 1000), "STREAMS", stream, self._read_to)])
            commands = []
            for self._read_to, (_, document) in streams[0][1] if streams else ():
                result = read_result(document)
                if (key := (result.node, result.seq)) in waiting:
                    waiting.remove(key)
                    results[key] = result

    def _call(self, commands: list[tuple[Any, ...]]) -> Any:
        """Return the last command's reply. They are sent again if a reused connection turns out to be closed."""
        reused, self._connected = self._connected, True
        try:
            self._connection.send_packed_command([b"".join(map(hiredis.pack_command, commands))], check_health=False)
            return [self._connection.read_response() for _ in commands][-1]
        except self._redis_error as error:
            self.close()
            if reused and isinstance(error, self._connection_error):
                return self._call(commands)
            raise NoAnswer(f"Redis is out of reach: {error}") from None
