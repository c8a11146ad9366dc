"""`POST /kpm`: a `ran` report and its decision, each as one flat object, for a RIC's bridge."""

import msgspec
from fastapi import APIRouter, Request, Response
from msgspec.structs import replace

from xapp import wire
from xapp.errors import BadInput
from xapp.parsing import ReportReader, quoted
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.indication import Block, Indication
from xapp.problems.ran.messages import RanDecision, RanSlice
from xapp.service.batches import Origin
from xapp.service.kpm import KpmRequest
from xapp.service.service import Service
from xapp.transports.http.fast_path import FastPath
from xapp.transports.http.openapi import ApiDocs

_MEASURED = Block({"DRB.UEThpDl": [7100.0], "RRU.PrbUsedDl": [11], "DRB.RlcSduDelayDl": [27.6]})
_EXAMPLE = KpmRequest(
    node="gnb-1",
    prbs=52,
    indication=Indication(ue_meas_data={"0": _MEASURED}),
    slices=[RanSlice(sst=1, sd="000001", ues=(0,), dl_bps=1e7), RanSlice(sst=2, dl_bps=1e6, dl_delay_ms=10, weight=4)],
)

_read_request = ReportReader(KpmRequest)
_encode = msgspec.json.Encoder().encode


class KpmAnswer(RanDecision, kw_only=True):
    """A decision, with the other fields of an answer beside its own."""

    policy: str
    version: str
    node: str | None = None
    seq: int | None = None
    source: wire.Source
    reason: str | None = None


def kpm_routes(service: Service, docs: ApiDocs, fast_path: FastPath) -> APIRouter:
    """Return the route, and enter it in `fast_path`."""
    router = APIRouter(tags=["deciding"])

    def read(body: bytes) -> wire.Request:
        request = _read_request(body)
        rollout = service.engine.rollouts.get(request.policy)
        problem = rollout.live.policy.problem if rollout else None
        if problem is not PROBLEM and (problem or request.policy == "quota"):
            what = f'decides problem "{problem.name}"' if problem else "is retired"
            raise BadInput(
                f'policy: {quoted(request.policy)} {what}, and /kpm needs a policy of problem "ran". '
                'Leave "policy" out to use the shipped one, or train your own with `xapp-train run ran`.'
            )
        return wire.Request(request.policy, request.node, request.seq, report=request)

    for trusted in (False, True):
        fast_path.origins["/kpm", trusted] = Origin("kpm", trusted, read, _write, service.kpm.decided)

    @router.post("/kpm", openapi_extra=docs.route(KpmRequest, KpmAnswer, lambda: {"one UE": _EXAMPLE}))
    async def decide_quotas(request: Request) -> Response:
        """PRB quotas for a KPM indication. With the KPI token, what the quotas in force achieved reaches the guard."""
        return await fast_path.respond(request, "/kpm")

    return router


def _write(answer: wire.Answer) -> bytes:
    """Return a `KpmAnswer`. Joining the JSON of its two parts saves building it."""
    others = _encode(replace(answer, decision=msgspec.UNSET))
    return b"%b,%b" % (_encode(answer.decision)[:-1], others[1:])
