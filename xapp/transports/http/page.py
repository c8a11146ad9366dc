"""The page's files, and the routes that it polls."""

import secrets
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response

from xapp.errors import BadInput, NotFound
from xapp.parsing import quoted
from xapp.problems import all_problems
from xapp.service import page
from xapp.service.metrics import BUCKETS_S
from xapp.service.page.cell_list import LISTED_CELLS, CellLister
from xapp.service.page.last_minute import TICK_S, TICKS
from xapp.service.page.recent_nodes import MAX_NODES, MAX_REASONS, SHOWN_NODES, LastDecision
from xapp.service.page.tick import MAX_SLICES
from xapp.service.service import Service
from xapp.service.views import PolicySummary, summary
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import json_reply
from xapp.wire import DEFAULT_PERCENT, DEFAULT_POLICY

_STATIC = Path(page.__file__).parent / "static"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_SWAGGER_UI = ("swagger-ui-bundle.js", "swagger-ui.css")
_HEADERS = {
    "content-security-policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Live(msgspec.Struct):
    run: str
    """Ticks are numbered within one run of one replica."""
    time_s: float
    latest: int
    ticks: list[msgspec.Raw]
    node_count: int
    nodes: list[LastDecision]
    reasons: list[LastDecision]
    policies: list[PolicySummary]
    panels: list[Any]
    has_cells: bool
    why_unrecorded: str | None


def page_routes(service: Service, auth: Auth, panels: Callable[[], list[Any]]) -> APIRouter:
    router = APIRouter(include_in_schema=False)
    run, minute, recent = secrets.token_hex(6), service.last_minute, service.recent_nodes
    cells, lister = service.cells, CellLister(service.cells, service.engine.pacer)
    paths = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES}
    paths |= {name: Path(str(files("fastapi_swagger.resources") / name)) for name in _SWAGGER_UI}

    @router.get("/page/live")
    async def live(request: Request) -> Response:
        """All that changes, with the ticks after the one numbered `after`."""
        # FastAPI's own reading of parameters would cost as much as the rest of the route.
        after = request.query_params.get("after", "-1")
        try:
            ticks = minute.after(int(after))
        except ValueError:
            raise BadInput(f"after: expected a whole number, got {quoted(after)}") from None
        news = Live(
            run=run,
            time_s=time.time(),
            latest=minute.latest(),
            ticks=ticks,
            node_count=recent.nodes.count(),
            nodes=recent.nodes.newest(SHOWN_NODES),
            reasons=recent.reasons.newest(MAX_REASONS),
            policies=[summary(service, name) for name in service.engine.rollouts],
            panels=panels(),
            has_cells=bool(cells.controllers or cells.nodes or cells.faults),
            why_unrecorded=service.recorder.problem,
        )
        return json_reply(news, headers=_HEADERS)

    @router.get("/page/cells")
    async def list_cells(text: str = "", troubled: bool = False, first: int = 0) -> Response:
        return json_reply(await lister.page(text, troubled, first), headers=_HEADERS)

    @router.get("/page/about")
    async def about() -> Response:
        """All that does not change."""
        problems = [{"name": problem.name, "summary": problem.summary} for problem in all_problems()]
        limits = {"tick_s": TICK_S, "ticks": TICKS, "max_nodes": MAX_NODES, "max_slices": MAX_SLICES}
        defaults = {"default_policy": DEFAULT_POLICY, "default_percent": DEFAULT_PERCENT}
        facts = {"problems": problems, "buckets_s": BUCKETS_S, "listed_cells": LISTED_CELLS, **defaults, **limits}
        return json_reply(facts, headers=_HEADERS)

    @router.get("/page/token", status_code=204)
    async def check_token(request: Request) -> Response:
        auth.require_token(request)
        return Response(status_code=204, headers=_HEADERS)

    @router.get("/page/static/{name:path}")
    async def static(name: str) -> Response:
        if (path := paths.get(name)) is None:
            raise NotFound(f"the page has no file {quoted(name)}")
        return Response(path.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])

    @router.get("/")
    async def index() -> Response:
        return await static("index.html")

    @router.get("/docs")
    async def api() -> Response:
        return await static("api.html")

    return router
