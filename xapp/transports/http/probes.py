"""Routes that machines watch."""

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from xapp.errors import Unavailable
from xapp.service.scrape import scrape
from xapp.service.service import Service
from xapp.transports.http.exchange import json_reply
from xapp.transports.http.openapi import ApiDocs


def probe_routes(service: Service, docs: ApiDocs) -> APIRouter:
    router = APIRouter(tags=["probes"])

    @router.get("/healthz")
    @router.get("/ric/v1/health/alive")
    async def alive() -> Response:
        """The process is running."""
        return json_reply({"status": "alive"})

    @router.get("/readyz", openapi_extra=docs.route())
    @router.get("/ric/v1/health/ready", openapi_extra=docs.route())
    async def ready() -> Response:
        """Every policy is warm, the replica has caught up with the others, and it is not shutting down."""
        if reason := service.not_ready:
            raise Unavailable(reason)
        return json_reply({"status": "ready"})

    @router.get("/metrics", response_class=Response)
    @router.get("/ric/v1/metrics", response_class=Response)
    async def metrics() -> Response:
        """Prometheus's text format."""
        return Response(await scrape(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router
