"""Routes that operators call."""

from fastapi import APIRouter, Request, Response

from xapp.policy.limits import MAX_FILE_BYTES
from xapp.service.service import Service
from xapp.service.views import PolicyDetail, PolicyList, PolicySummary, detail, summary
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import json_reply, read_body
from xapp.transports.http.openapi import ApiDocs
from xapp.wire import Stage


def managing_routes(service: Service, auth: Auth, docs: ApiDocs) -> APIRouter:
    router = APIRouter(prefix="/policies", tags=["policies"])
    policies = service.policies

    @router.get("", openapi_extra=docs.route(reply=PolicyList))
    async def list_policies() -> Response:
        """Every policy in force, with its versions and stages."""
        in_force = [summary(service, name) for name in service.engine.rollouts]
        return json_reply(PolicyList(in_force, service.store.faults()))

    @router.get("/{name}", openapi_extra=docs.route(reply=PolicyDetail))
    async def show_policy(name: str) -> Response:
        """One policy: its metadata, layouts, history, and an `example` body for /decide."""
        return json_reply(detail(service, name))

    @router.get("/{name}/onnx", response_class=Response, openapi_extra=docs.route(token=True))
    async def download_policy(request: Request, name: str) -> Response:
        """The live version's file."""
        auth.require_token(request)
        return Response(await policies.live_file(name), media_type="application/octet-stream")

    @router.put("/{name}", openapi_extra=docs.route(bytes, PolicySummary, token=True))
    async def push_policy(request: Request, name: str, stage: Stage = "live", percent: float | None = None) -> Response:
        """Check, load and warm a policy file, then switch to it. `version` and `stage` in the answer are the file's."""
        auth.require_token(request)
        version = await policies.push(name, await read_body(request, MAX_FILE_BYTES), stage, percent)
        pushed = summary(service, name)
        pushed.version, pushed.stage = version, "live" if version == pushed.live else stage
        return json_reply(pushed)

    @router.post("/{name}/promote", openapi_extra=docs.route(reply=PolicySummary, token=True))
    async def promote_policy(request: Request, name: str, version: str | None = None) -> Response:
        """Make the shadow or canary live. With its `version`, a repeat changes nothing."""
        auth.require_token(request)
        await policies.promote(name, version, service.guard.cleared(name))
        return json_reply(summary(service, name))

    @router.post("/{name}/rollback", openapi_extra=docs.route(reply=PolicySummary, token=True))
    async def roll_back_policy(request: Request, name: str, version: str | None = None) -> Response:
        """Drop the candidate, or else restore the previous version. With the `version` that goes, a repeat changes
        nothing."""
        auth.require_token(request)
        await policies.roll_back(name, version)
        return json_reply(summary(service, name))

    @router.delete("/{name}", status_code=204, openapi_extra=docs.route(token=True))
    async def delete_policy(request: Request, name: str, version: str | None = None) -> Response:
        """Remove a policy and all its versions. With `version`, only if that one is live."""
        auth.require_token(request)
        await policies.delete(name, version)
        return Response(status_code=204)

    return router
