"""Routes that read the cells' history.

Totals by slice need no token, like the page and the metrics. What single UEs sent, and when, needs the xApp's.
"""

import time
from typing import Annotated

import msgspec
from fastapi import APIRouter, Query, Request, Response

from xapp.errors import StorageFailed
from xapp.service.history.html_report import POLICY
from xapp.service.history.times import parse_span, parse_time, zone_named
from xapp.service.history.views import Explanation, Format, Overview, Report, Span
from xapp.service.service import Service
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import json_reply
from xapp.transports.http.openapi import ApiDocs

_MEDIA_TYPES = {"json": "application/json", "table": "text/plain", "csv": "text/csv", "html": "text/html"}
_HEADERS = {"content-security-policy": POLICY, "x-content-type-options": "nosniff", "cache-control": "no-store"}

When = Annotated[str | None, Query(description='Such as 24h, 14:03, "yesterday 2pm", ISO 8601 or a Unix time.')]
Zone = Annotated[str | None, Query(description="The zone of local times, such as Europe/Rome. By default the xApp's.")]


def history_routes(service: Service, auth: Auth, docs: ApiDocs) -> APIRouter:
    """Return the routes. A `/kpm` caller's name may hold a slash."""
    router = APIRouter(tags=["history"])
    recorder, short, long = service.recorder, service.short_queries, service.long_queries

    @router.get("/history", openapi_extra=docs.route(reply=Overview))
    async def show_history() -> Response:
        """Whether the history is being recorded, and the cells that have one."""
        stored, problem = recorder.stored, recorder.problem
        overview = Overview(
            recording=not problem, problem=problem, bytes=stored.bytes, max_bytes=stored.max_bytes, cells=[]
        )
        try:
            cells = msgspec.Raw(await short.ask("cells"))
        except StorageFailed as error:
            return json_reply(msgspec.structs.replace(overview, recording=False, problem=problem or str(error)))
        return json_reply(msgspec.structs.replace(overview, cells=cells))

    @router.get("/cells/{name:path}/report", openapi_extra=docs.route(reply=Report))
    async def report_cell(
        name: str, since: When = None, until: When = None, format: Format = "json", tz: Zone = None
    ) -> Response:
        """Each slice's SLA attainment, throughput, delay and worst spells, by default over the last 24 hours."""
        span = parse_span(since, until, time.time(), zone_named(tz))
        return _reply(await long.ask("report", name, *span, format, tz, recorder.problem), _MEDIA_TYPES[format])

    @router.get("/cells/{name:path}/series", openapi_extra=docs.route(reply=Report))
    async def plot_cell(name: str, span: Span = "hour") -> Response:
        """The report of the last minute, hour or day, in steps of 1, 60 or 300 s."""
        return _reply(await short.ask("series", name, span))

    @router.get("/cells/{name:path}/history", openapi_extra=docs.route(reply=Explanation, token=True))
    async def explain_decision(request: Request, name: str, at: When = None, tz: Zone = None) -> Response:
        """What was measured, decided, sent and acknowledged at a time, and why. By default, the last decision."""
        auth.require_token(request)
        return _reply(await short.ask("explanation", name, float(parse_time(at or "now", time.time(), zone_named(tz)))))

    @router.get("/cells/{name:path}/recording", response_class=Response, openapi_extra=docs.route(token=True))
    async def export_cell(
        request: Request, name: str, after: When = None, until: When = None, tz: Zone = None
    ) -> Response:
        """A recording's first lines after a time. Ask again with the last line's `time_s`, until no line comes."""
        auth.require_token(request)
        span = parse_span(after, until, time.time(), zone_named(tz))
        return _reply(await long.ask("recording", name, *span), "application/jsonl")

    return router


def _reply(body: bytes, media_type: str = "application/json") -> Response:
    return Response(body, headers=_HEADERS, media_type=media_type)
