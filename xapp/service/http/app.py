"""The FastAPI application."""

from http import HTTPStatus
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from xapp.errors import BadInput, Malformed, XappError
from xapp.parsing import quoted
from xapp.service.a1.routes import a1_routes
from xapp.service.http.deciding import deciding_routes
from xapp.service.http.exchange import Gate, Shortcut, problem_reply
from xapp.service.http.kpm import kpm_routes
from xapp.service.http.managing import managing_routes
from xapp.service.http.openapi import ApiDocs
from xapp.service.http.probes import probe_routes
from xapp.service.http.ric import ric_routes
from xapp.service.page.routes import page_routes
from xapp.service.service import Service
from xapp.wire import ProblemDetails, details_of


def make_app(service: Service) -> tuple[FastAPI, dict[str, Shortcut]]:
    """The application, and those of its routes that the fast path may answer, by path."""
    app = FastAPI(
        title="slicing-xapp",
        version=version("slicing-xapp"),
        summary="Slicing decisions from learned policies.",
        redoc_url=None,
    )
    gate, docs = Gate(service.token), ApiDocs(app)
    shortcuts: dict[str, Shortcut] = {}
    app.include_router(deciding_routes(service, gate, docs, shortcuts))
    app.include_router(kpm_routes(service, gate, docs, shortcuts))
    app.include_router(managing_routes(service, gate, docs))
    app.include_router(probe_routes(service, docs))
    app.include_router(ric_routes(service, docs))
    app.include_router(a1_routes(service, gate, docs))
    app.include_router(page_routes(service, gate))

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

    return app, shortcuts
