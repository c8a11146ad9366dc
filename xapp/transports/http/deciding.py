"""Routes that nodes call."""

from collections import deque
from collections.abc import AsyncIterator, Coroutine
from contextlib import suppress
from itertools import repeat
from time import perf_counter
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Request, Response
from fastapi.responses import StreamingResponse

from xapp import wire
from xapp.errors import Overloaded, XappError
from xapp.parsing import Reader
from xapp.problems import all_problems
from xapp.problems.base import Json
from xapp.service.batches import Origin
from xapp.service.engine import MAX_BATCH
from xapp.service.pacing import LARGE_BYTES
from xapp.service.service import Service
from xapp.transports.http.auth import Auth
from xapp.transports.http.batch_body import split, split_in_steps
from xapp.transports.http.exchange import Reply, read_body, read_chunks
from xapp.transports.http.fast_path import FastPath
from xapp.transports.http.openapi import ApiDocs

MAX_WAITING_BYTES = 2 * wire.MAX_BATCH_BYTES


class BatchRequest(msgspec.Struct, forbid_unknown_fields=True):
    requests: Annotated[list[wire.Request], msgspec.Meta(max_length=wire.MAX_BATCH_ITEMS)]


_read_kpis = Reader(wire.Kpis)


class _Batch:
    """A batch on its way to a reply. Each step's answers are written as JSON at once, which is part of their cost."""

    def __init__(self, service: Service, bodies: list[msgspec.Raw], trusted: bool, received: float) -> None:
        self._origins = repeat(Origin("batch", trusted))
        self._service = service
        self._pacer = service.engine.pacer
        self._received = received
        self.left = bodies
        self.parts: list[bytes] = [] if bodies else [b'{"responses":[]}']
        """The reply, once no bodies are left."""

    def start(self, size: int) -> None:
        """Take the first step at once, unless the body, of `size` bytes, is large and other long jobs are waiting."""
        if self.left and (size <= LARGE_BYTES or (size <= wire.MAX_REQUEST_BYTES and not self._pacer.busy)):
            self._step()

    def _step(self) -> None:
        results = self._service.engine.decide_some(self.left, self._origins)
        del self.left[: len(results)]
        opening, closing = b"," if self.parts else b'{"responses":[', b"" if self.left else b"]}"
        self.parts.append(b"".join([opening, memoryview(msgspec.json.encode(results))[1:-1], closing]))
        self._service.metrics.replied_together(results, "batch", perf_counter() - self._received)

    async def finish(self) -> None:
        while self.left:
            await self._pacer.wait()
            self._step()

    async def reply(self) -> Reply:
        await self.finish()
        return 200, b"".join(self.parts)

    def response(self) -> Response:
        if (length := sum(map(len, self.parts))) <= wire.MAX_REQUEST_BYTES:
            return Response(b"".join(self.parts), media_type="application/json")
        return StreamingResponse(self._stream(), headers={"content-length": str(length)}, media_type="application/json")

    async def _stream(self) -> AsyncIterator[bytes]:
        for part in self.parts:
            yield part
            await self._pacer.wait()


def deciding_routes(service: Service, auth: Auth, docs: ApiDocs, fast_path: FastPath) -> APIRouter:
    router = APIRouter(tags=["deciding"])
    engine = service.engine
    waiting_bytes = 0

    def examples() -> dict[str, wire.Request]:
        names = sorted(engine.rollouts, key=lambda name: name != wire.DEFAULT_POLICY)
        return {name: engine.rollouts[name].live.example for name in names}

    def kpi_examples() -> dict[str, wire.Kpis]:
        name, rollout = next(iter(engine.rollouts.items()), ("", None))
        version = rollout.live.policy.version if rollout else ""
        return {"one": wire.Kpis([wire.Kpi(policy=name, version=version, node="node-1", seq=1, score=1.0)])}

    @router.post("/decide", openapi_extra=docs.route(wire.Request, wire.Answer, examples))
    async def decide(request: Request) -> Response:
        """A feasible decision for one state or report."""
        return await fast_path.respond(request, "/decide")

    @router.post(
        "/decide/batch",
        openapi_extra=docs.route(BatchRequest, wire.BatchReply, lambda: {"all": BatchRequest([*examples().values()])}),
    )
    async def decide_batch(request: Request) -> Response:
        """One response for each request, in order. A bad request gets an `error`, and the rest are answered."""
        nonlocal waiting_bytes
        chunks = deque(await read_chunks(request, wire.MAX_BATCH_BYTES))
        received, size = perf_counter(), sum(map(len, chunks))
        if waiting_bytes + size > MAX_WAITING_BYTES:
            raise Overloaded(f"over {MAX_WAITING_BYTES >> 20} MiB of batches are being decided. Send fewer.")
        waiting_bytes += size
        try:
            batch = _Batch(service, await split_in_steps(chunks, engine.pacer), auth.is_trusted(request), received)
            batch.start(size)
            await batch.finish()
            return batch.response()
        finally:
            waiting_bytes -= size

    def answer_short_batch(body: bytes, trusted: bool) -> Reply | Coroutine[Any, Any, Reply] | None:
        received = perf_counter()
        with suppress(XappError):
            if len(bodies := split(body)) <= MAX_BATCH:
                batch = _Batch(service, bodies, trusted, received)
                batch.start(len(body))
                return batch.reply() if batch.left else (200, batch.parts[0])
        return None

    @router.post("/kpis", status_code=204, openapi_extra=docs.route(wire.Kpis, examples=kpi_examples, token=True))
    async def take_kpis(request: Request) -> Response:
        """What decisions achieved, for the metrics and the guard. Takes the token or the KPI token."""
        auth.require_kpi_token(request)
        await service.take_many_kpis(_read_kpis(await read_body(request, wire.MAX_KPI_BYTES)).kpis)
        return Response(status_code=204)

    def take_few_kpis(body: bytes, trusted: bool) -> tuple[int, bytes] | None:
        with suppress(XappError):
            if trusted and len(kpis := _read_kpis(body).kpis) <= MAX_BATCH:
                service.take_kpis(kpis)
                return 204, b""
        return None

    fast_path.origins |= {("/decide", trusted): Origin("rest", trusted) for trusted in (False, True)}
    fast_path.handlers |= {"/decide/batch": answer_short_batch, "/kpis": take_few_kpis}

    # A report's and a decision's type depend on the policy, so the wire types leave them open.
    problems = all_problems()
    reports = [docs.schema(problem.report_type) for problem in problems]
    decisions = [docs.schema(problem.decision_type) for problem in problems]

    def close_types(document: Json) -> None:
        schemas = document["components"]["schemas"]
        schemas["Request"]["properties"]["report"] = {"anyOf": [*reports, {"type": "null"}]}
        schemas["Answer"]["properties"]["decision"] = {"anyOf": decisions}

    docs.patches.append(close_types)
    return router
