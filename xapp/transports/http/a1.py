"""The routes of A1-P v2."""

from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response

from xapp.errors import BadInput, Malformed, NotFound
from xapp.parsing import Reader, quoted
from xapp.service.a1.notifier import check_destination
from xapp.service.a1.policy_type import (
    POLICY_TYPES,
    ObjectivesV3,
    PlmnId,
    Scope,
    SliceId,
    SliceSlaPolicy,
    Status,
    schema_of,
)
from xapp.service.service import Service
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import json_reply, read_body
from xapp.transports.http.openapi import ApiDocs
from xapp.wire import MAX_NAME_LENGTH

PREFIX = "/A1-P/v2/policytypes"
MAX_POLICY_BYTES = 256 << 10

_read_policy = Reader(SliceSlaPolicy)
_readers = {type_id: Reader(kind) for type_id, kind in POLICY_TYPES.items()}
_EXAMPLE = SliceSlaPolicy(
    Scope(SliceId(sst=1, sd="000001", plmn_id=PlmnId("001", "01"))), ObjectivesV3(gua_dl_thpt_per_slice=10_000)
)


def a1_routes(service: Service, auth: Auth, docs: ApiDocs) -> APIRouter:
    router = APIRouter(prefix=PREFIX, tags=["A1"])
    policies = service.a1
    one = "/{type_id}/policies/{policy_id}"

    def check_held(type_id: str) -> None:
        """Policies that came from a RIC's A1 mediator have a type of their own."""
        if not any(entry.type_id == type_id for entry in policies.entries.values()):
            _check_type(type_id)

    @router.get("", openapi_extra=docs.route(reply=list[str]))
    async def list_policy_types() -> Response:
        return json_reply([*POLICY_TYPES])

    @router.get("/{type_id}", openapi_extra=docs.route())
    async def show_policy_type(type_id: str) -> Response:
        """The schemas of a policy and of its status."""
        _check_type(type_id)
        return json_reply({"policySchema": schema_of(POLICY_TYPES[type_id]), "statusSchema": schema_of(Status)})

    @router.get("/{type_id}/policies", openapi_extra=docs.route(reply=list[str]))
    async def list_a1_policies(type_id: str) -> Response:
        check_held(type_id)
        return json_reply([key for key, entry in policies.entries.items() if entry.type_id == type_id])

    putting = docs.route(SliceSlaPolicy, SliceSlaPolicy, lambda: {"guarantee": _EXAMPLE}, True)
    putting["responses"]["201"] = {"description": "Created", **putting["responses"]["200"]}

    @router.put(one, openapi_extra=putting)
    async def put_a1_policy(
        request: Request,
        type_id: str,
        policy_id: str,
        destination: str | None = Query(None, alias="notificationDestination"),
    ) -> Response:
        """Create (201) or replace (200) a policy. It applies from the next decision on."""
        auth.require_token(request)
        _check_type(type_id)
        if len(policy_id) > MAX_NAME_LENGTH or not policy_id.isprintable():
            raise Malformed(f"the policy's id must be 1 to {MAX_NAME_LENGTH} printable characters")
        if destination:
            check_destination(destination)
        try:
            _readers[type_id](body := await read_body(request, MAX_POLICY_BYTES))
            policy = _read_policy(body)
        except BadInput as error:  # A1 has no 422.
            raise Malformed(str(error)) from None
        if await policies.put(type_id, policy_id, policy, destination or None):
            return json_reply(policy, 201, {"location": f"{PREFIX}/{type_id}/policies/{quote(policy_id, safe='')}"})
        return json_reply(policy)

    @router.get(one, openapi_extra=docs.route(reply=SliceSlaPolicy))
    async def show_a1_policy(type_id: str, policy_id: str) -> Response:
        check_held(type_id)
        return json_reply(policies.entry(type_id, policy_id).policy)

    @router.delete(one, status_code=204, openapi_extra=docs.route(token=True))
    async def delete_a1_policy(request: Request, type_id: str, policy_id: str) -> Response:
        auth.require_token(request)
        check_held(type_id)
        await policies.delete(type_id, policy_id)
        return Response(status_code=204)

    @router.get(f"{one}/status", openapi_extra=docs.route(reply=Status))
    async def show_a1_status(type_id: str, policy_id: str) -> Response:
        """Whether decisions meet all of the policy's objectives. The log says why not."""
        check_held(type_id)
        return json_reply(policies.entry(type_id, policy_id).verdict.status)

    return router


def _check_type(type_id: str) -> None:
    if type_id not in POLICY_TYPES:
        raise NotFound(f"there is no policy type {quoted(type_id)}. Expected {', '.join(POLICY_TYPES)}.")
