"""Routes that nodes call."""

import asyncio
from contextlib import suppress
from functools import cache
from time import perf_counter
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Request, Response

from xapp import wire
from xapp.errors import Overloaded, TooLarge, XappError
from xapp.parsing import Reader
from xapp.problems import NAMES, get_problem
from xapp.problems.base import Json
from xapp.service.engine import MAX_BATCH
from xapp.service.http.exchange import Gate, Shortcut, json_reply, problem_reply, read_body
from xapp.service.http.openapi import ApiDocs
from xapp.service.service import Service

MAX_WAITING_BYTES = 2 * wire.MAX_BATCH_BYTES


class _Bodies(msgspec.Struct, forbid_unknown_fields=True):
    requests: list[msgspec.Raw]


class BatchRequest(msgspec.Struct, forbid_unknown_fields=True):
    requests: Annotated[list[wire.Request], msgspec.Meta(max_length=wire.MAX_BATCH_ITEMS)]


_read_bodies = Reader(_Bodies)
_read_kpis = Reader(wire.Kpis)


def _split(batch: bytes) -> list[msgspec.Raw]:
    # msgspec checks a list's length only once it is built, and 16 MiB of tiny items would take 600 MB.
    too_many = len(batch) > wire.MAX_REQUEST_BYTES and len(_overflow_reader()(batch).requests.past_the_limit)
    if too_many or len(bodies := _read_bodies(batch).requests) > wire.MAX_BATCH_ITEMS:
        raise TooLarge(f"requests: a batch holds at most {wire.MAX_BATCH_ITEMS} items")
    return bodies


@cache
def _overflow_reader() -> Reader[Any]:
    """Reads a batch up to one item past the limit, and skips the rest without keeping it."""
    names = [*(f"item{place}" for place in range(wire.MAX_BATCH_ITEMS)), "past_the_limit"]
    items = msgspec.defstruct("Items", [(name, msgspec.Raw, msgspec.Raw()) for name in names], array_like=True)
    return Reader(msgspec.defstruct("Batch", [("requests", items)]))


def deciding_routes(service: Service, gate: Gate, docs: ApiDocs, shortcuts: dict[str, Shortcut]) -> APIRouter:
    router = APIRouter(tags=["deciding"])
    engine, metrics = service.engine, service.metrics
    waiting_bytes = 0

    def examples() -> dict[str, wire.Request]:
        names = sorted(engine.routes, key=lambda name: name != wire.DEFAULT_POLICY)
        return {name: engine.routes[name].live.example for name in names}

    def kpi_examples() -> dict[str, wire.Kpis]:
        name, route = next(iter(engine.routes.items()), ("", None))
        version = route.live.policy.version if route else ""
        return {"one": wire.Kpis([wire.Kpi(policy=name, version=version, node="node-1", seq=1, score=1.0)])}

    @router.post("/decide", openapi_extra=docs.route(wire.Request, wire.Answer, examples))
    async def decide(request: Request) -> Response:
        """A feasible decision for one state or report."""
        body = await read_body(request, wire.MAX_REQUEST_BYTES)
        received = perf_counter()
        [result] = engine.decide([body])
        reply = problem_reply(result.error) if isinstance(result, wire.Refusal) else json_reply(result)
        metrics.replied(result, "rest", perf_counter() - received)
        return reply

    @router.post(
        "/decide/batch",
        openapi_extra=docs.route(BatchRequest, wire.BatchReply, lambda: {"all": BatchRequest([*examples().values()])}),
    )
    async def decide_batch(request: Request) -> Response:
        """One response for each request, in order. A bad request gets an `error`, and the rest are answered."""
        nonlocal waiting_bytes
        body = await read_body(request, wire.MAX_BATCH_BYTES)
        if waiting_bytes + len(body) > MAX_WAITING_BYTES:
            raise Overloaded(f"over {MAX_WAITING_BYTES >> 20} MiB of batches are being decided. Send fewer.")
        waiting_bytes += len(body)
        try:
            return Response(await answer_batch(body), media_type="application/json")
        finally:
            waiting_bytes -= len(body)

    async def answer_batch(body: bytes) -> bytes:
        received = perf_counter()
        bodies = _split(body)
        results: list[wire.Answer | wire.Refusal] = []
        for start in range(0, len(bodies), MAX_BATCH):
            if start:
                await asyncio.sleep(0)
            results += engine.decide(bodies[start : start + MAX_BATCH])
        return batch_reply(results, received)

    def answer_short_batch(body: bytes, _: str) -> tuple[int, bytes] | None:
        received = perf_counter()
        with suppress(XappError):
            if len(bodies := _split(body)) <= MAX_BATCH:
                return 200, batch_reply(engine.decide(bodies), received)
        return None

    def batch_reply(results: list[wire.Answer | wire.Refusal], received: float) -> bytes:
        reply = msgspec.json.encode({"responses": results})
        metrics.replied_together(results, "batch", perf_counter() - received)
        return reply

    @router.post("/kpis", status_code=204, openapi_extra=docs.route(wire.Kpis, examples=kpi_examples, token=True))
    async def take_kpis(request: Request) -> Response:
        """What decisions achieved, for the metrics and the guard. Takes the token or the KPI token."""
        gate.require_kpi_token(request)
        await service.take_many_kpis(_read_kpis(await read_body(request, wire.MAX_KPI_BYTES)).kpis)
        return Response(status_code=204)

    def take_few_kpis(body: bytes, authorization: str) -> tuple[int, bytes] | None:
        with suppress(XappError):
            if gate.has_kpi_token(authorization) and len(kpis := _read_kpis(body).kpis) <= MAX_BATCH:
                service.take_kpis(kpis)
                return 204, b""
        return None

    shortcuts |= {"/decide/batch": answer_short_batch, "/kpis": take_few_kpis}

    # A report's and a decision's type depend on the policy, so the wire types leave them open.
    problems = [get_problem(name) for name in NAMES]
    reports = [docs.schema(problem.report_type) for problem in problems]
    decisions = [docs.schema(problem.decision_type) for problem in problems]

    def close_types(document: Json) -> None:
        schemas = document["components"]["schemas"]
        schemas["Request"]["properties"]["report"] = {"anyOf": [*reports, {"type": "null"}]}
        schemas["Answer"]["properties"]["decision"] = {"anyOf": decisions}

    docs.patches.append(close_types)
    return router
