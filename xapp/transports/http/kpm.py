"""The route that a RIC's bridge calls."""

import logging
from time import perf_counter

import msgspec
from fastapi import APIRouter, Request, Response

from xapp import wire
from xapp.errors import XappError
from xapp.oran.messages import KpmAnswer, KpmRequest, KpmSlice
from xapp.service.service import Service
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import media_type, read_body
from xapp.transports.http.fast_path import FastPath
from xapp.transports.http.openapi import ApiDocs

log = logging.getLogger(__name__)

_MEASURED = {"DRB.UEThpDl": [7100.0], "RRU.PrbUsedDl": [11], "DRB.RlcSduDelayDl": [27.6]}
_EXAMPLE = KpmRequest(
    node="gnb-1",
    prbs=52,
    indication={"ueMeasData": {"0": {"measData": _MEASURED}}},
    slices=[KpmSlice(1, 1e7, "000001", (0,), min_prb_ratio=20, max_prb_ratio=100), KpmSlice(2, 1e6)],
)


def kpm_routes(service: Service, auth: Auth, docs: ApiDocs, fast_path: FastPath) -> APIRouter:
    router = APIRouter(tags=["deciding"])
    kpm, metrics = service.kpm, service.metrics

    def reply(body: bytes, trusted: bool) -> tuple[int, bytes]:
        received = perf_counter()
        try:
            answer = kpm.answer(body, trusted)
            document = msgspec.json.encode(answer)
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
        return 200, document

    @router.post("/kpm", openapi_extra=docs.route(KpmRequest, KpmAnswer, lambda: {"one UE": _EXAMPLE}))
    async def steer(request: Request) -> Response:
        """PRB quotas for a KPM indication. With the KPI token, what the quotas in force achieved reaches the guard."""
        body = await read_body(request, wire.MAX_REQUEST_BYTES)
        status, document = reply(body, auth.is_trusted(request))
        return Response(document, status, media_type=media_type(status))

    fast_path.handlers["/kpm"] = reply
    return router
