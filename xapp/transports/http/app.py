"""The FastAPI application."""

from collections.abc import Callable
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from xapp.errors import BadInput, Forbidden, Malformed, XappError
from xapp.parsing import quoted
from xapp.service.service import Service
from xapp.transports.http.a1 import a1_routes
from xapp.transports.http.auth import Auth
from xapp.transports.http.cells import cell_routes
from xapp.transports.http.deciding import deciding_routes
from xapp.transports.http.exchange import problem_reply
from xapp.transports.http.fast_path import FastPath
from xapp.transports.http.history import history_routes
from xapp.transports.http.kpm import kpm_routes
from xapp.transports.http.managing import managing_routes
from xapp.transports.http.openapi import ApiDocs
from xapp.transports.http.page import page_routes
from xapp.transports.http.probes import probe_routes
from xapp.transports.http.ric import ric_routes
from xapp.wire import ProblemDetails, details_of


class _RefuseForeign:
    def __init__(self, app: ASGIApp, auth: Auth) -> None:
        self._app, self._auth = app, auth

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        reason = self._auth.why_foreign(headers.get("host"), headers.get("origin"))
        await (problem_reply(details_of(Forbidden(reason))) if reason else self._app)(scope, receive, send)


def make_app(service: Service, auth: Auth, fast_path: FastPath, panels: Callable[[], list[Any]]) -> FastAPI:
    """Return the application, and enter the routes that nodes call in `fast_path`. `panels` are the demo's controls."""
    app = FastAPI(
        title="slicing-xapp",
        version=version("slicing-xapp"),
        summary="Slicing decisions from learned policies.",
        docs_url=None,  # FastAPI's own loads Swagger UI from the internet.
        redoc_url=None,
    )
    docs = ApiDocs(app)
    app.add_middleware(_RefuseForeign, auth=auth)
    app.include_router(deciding_routes(service, auth, docs, fast_path))
    app.include_router(kpm_routes(service, docs, fast_path))
    app.include_router(managing_routes(service, auth, docs))
    app.include_router(cell_routes(service, auth, docs))
    app.include_router(history_routes(service, auth, docs))
    app.include_router(probe_routes(service, docs))
    app.include_router(ric_routes(service, docs))
    app.include_router(a1_routes(service, auth, docs))
    app.include_router(page_routes(service, auth, panels))

    @app.exception_handler(XappError)
    async def explain(request: Request, error: XappError) -> Response:
        if request.method != "GET":
            service.metrics.rejections.labels("rest", error.status).inc()
        return problem_reply(details_of(error))

    @app.exception_handler(RequestValidationError)
    async def explain_parameter(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return await explain(request, BadInput(f"{first['loc'][-1]}: {first['msg']}"))

    @app.exception_handler(ClientDisconnect)
    async def explain_disconnect(request: Request, _: ClientDisconnect) -> Response:
        return await explain(request, Malformed("the connection closed before the body ended"))

    @app.exception_handler(HTTPException)
    async def explain_route(request: Request, error: HTTPException) -> Response:
        title = HTTPStatus(error.status_code).phrase.lower()
        detail = f"there is no route {request.method} {quoted(request.scope['path'])}. /docs lists the routes."
        return problem_reply(ProblemDetails("about:blank", title, error.status_code, detail), error.headers)

    return app
