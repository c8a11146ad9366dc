"""The route that a RIC's bridge calls."""

import logging
from time import perf_counter

import msgspec
from fastapi import APIRouter, Request, Response

from xapp import wire
from xapp.errors import XappError
from xapp.oran.messages import KpmAnswer, KpmRequest, KpmSlice
from xapp.service.http.exchange import Gate, read_body
from xapp.service.http.openapi import ApiDocs
from xapp.service.kpm import Kpm
from xapp.service.service import Service

log = logging.getLogger(__name__)

_MEASURED = {"DRB.UEThpDl": [7100.0], "RRU.PrbUsedDl": [11], "DRB.RlcSduDelayDl": [27.6]}
_EXAMPLE = KpmRequest(
    node="gnb-1",
    prbs=52,
    indication={"ueMeasData": {"0": {"measData": _MEASURED}}},
    slices=[KpmSlice(1, 1e7, "000001", (0,), min_prb_ratio=20, max_prb_ratio=100), KpmSlice(2, 1e6)],
)


class KpmEndpoint:
    """What the fast path and FastAPI's route both call."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._kpm, self._gate = Kpm(service), Gate(service.token)

    def reply(self, body: bytes, authorization: str) -> tuple[int, bytes]:
        """The status and the JSON. It never raises."""
        received, metrics = perf_counter(), self._service.metrics
        if self._service.busy_poll:
            self._service.busy_poll.extend()
        try:
            answer = self._kpm.answer(body, self._gate.has_kpi_token(authorization))
            reply = msgspec.json.encode(answer)
        except Exception as error:
            if not isinstance(error, XappError):  # A fault of ours.
                log.exception("no quotas")
                error = XappError("the xApp failed on this indication; its log has the cause")
            details = wire.details_of(error)
            metrics.replied(wire.Refusal(error=details), "kpm", perf_counter() - received)
            return details.status, msgspec.json.encode(details)
        counted = wire.Answer(
            policy=answer.policy, version=answer.version, source=answer.source, reason=answer.reason, decision=None
        )
        metrics.replied(counted, "kpm", perf_counter() - received)
        return 200, reply


def kpm_routes(kpm: KpmEndpoint, docs: ApiDocs) -> APIRouter:
    router = APIRouter(tags=["deciding"])

    @router.post("/kpm", openapi_extra=docs.route(KpmRequest, KpmAnswer, lambda: {"one UE": _EXAMPLE}))
    async def steer(request: Request) -> Response:
        """PRB quotas for a KPM indication. With the KPI token, what the quotas in force achieved reaches the guard."""
        body = await read_body(request, wire.MAX_REQUEST_BYTES)
        status, reply = kpm.reply(body, request.headers.get("authorization", ""))
        return Response(reply, status, media_type="application/json" if status == 200 else "application/problem+json")

    return router
