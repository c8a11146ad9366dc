"""The route that a RIC's bridge calls."""

from time import perf_counter

from fastapi import APIRouter, Request, Response

from xapp import wire
from xapp.errors import XappError
from xapp.oran.messages import KpmAnswer, KpmRequest, KpmSlice
from xapp.service.http.exchange import Gate, json_reply, problem_reply, read_body
from xapp.service.http.openapi import ApiDocs
from xapp.service.kpm import Kpm
from xapp.service.service import Service

_MEASURED = {"DRB.UEThpDl": [7100.0], "RRU.PrbUsedDl": [11], "DRB.RlcSduDelayDl": [27.6]}
_EXAMPLE = KpmRequest(
    node="gnb-1",
    prbs=52,
    indication={"ueMeasData": {"0": {"measData": _MEASURED}}},
    slices=[KpmSlice(1, 1e7, "000001", (0,), min_prb_ratio=20, max_prb_ratio=100), KpmSlice(2, 1e6)],
)


def kpm_routes(service: Service, gate: Gate, docs: ApiDocs) -> APIRouter:
    router = APIRouter(tags=["deciding"])
    kpm, metrics = Kpm(service), service.metrics

    async def steer(request: Request) -> Response:
        """PRB quotas for a KPM indication. With the KPI token, what the quotas in force achieved reaches the guard."""
        body = await read_body(request, wire.MAX_REQUEST_BYTES)
        received = perf_counter()
        try:
            answer = kpm.answer(body, gate.has_kpi_token(request))
        except XappError as error:
            details = wire.details_of(error)
            metrics.replied(wire.Refusal(error=details), "kpm", perf_counter() - received)
            return problem_reply(details)
        reply = json_reply(answer)
        counted = wire.Answer(
            policy=answer.policy, version=answer.version, source=answer.source, reason=answer.reason, decision=None
        )
        metrics.replied(counted, "kpm", perf_counter() - received)
        return reply

    # The plain route answers, some 50 µs sooner than FastAPI's, which is there for the OpenAPI document.
    router.add_route("/kpm", steer, ["POST"], include_in_schema=False)
    router.post("/kpm", openapi_extra=docs.route(KpmRequest, KpmAnswer, lambda: {"one UE": _EXAMPLE}))(steer)
    return router
