"""What every route needs: a bounded body, a JSON or error reply, and the token check."""

import hmac
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

import msgspec
from fastapi import Request, Response

from xapp.errors import TooLarge, Unauthorized
from xapp.tokens import kpi_token
from xapp.wire import ProblemDetails

type Reply = tuple[int, bytes]
"""A status and JSON."""
type Shortcut = Callable[[bytes, str], Reply | Coroutine[Any, Any, Reply] | None]
"""A route on the fast path: from a body and an Authorization header to a reply, or to a coroutine where that takes
several steps. With None it has done nothing, and leaves the request to FastAPI."""


def media_type(status: int) -> str:
    return "application/json" if status < 400 else "application/problem+json"


async def read_body(request: Request, limit: int) -> bytes:
    """Whatever its content type, since `curl -d` calls JSON a form."""
    return b"".join(await read_chunks(request, limit))


async def read_chunks(request: Request, limit: int) -> list[bytes]:
    """The body, in the pieces in which it came. None is empty."""
    too_large = TooLarge(f"the body is over this route's limit of {limit} bytes")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    chunks, size = [], 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise too_large
        if chunk:
            chunks.append(chunk)
    return chunks


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, media_type(status))


def problem_reply(details: ProblemDetails, headers: Mapping[str, str] | None = None) -> Response:
    if details.status == Unauthorized.status:
        headers = {"www-authenticate": "Bearer"}
    return json_reply(details, details.status, headers)


class Gate:
    def __init__(self, token: str) -> None:
        self._token = token.encode()
        self._kpi_token = kpi_token(token).encode()

    def require_token(self, request: Request) -> None:
        if not _bears(request.headers.get("authorization", ""), self._token):
            raise Unauthorized(
                'this needs the xApp\'s token, as "Authorization: Bearer TOKEN". `xapp token` prints it.'
            )

    def has_kpi_token(self, authorization: str) -> bool:
        return _bears(authorization, self._kpi_token) or _bears(authorization, self._token)

    def require_kpi_token(self, request: Request) -> None:
        if not self.has_kpi_token(request.headers.get("authorization", "")):
            raise Unauthorized(
                'this needs the KPI token, as "Authorization: Bearer TOKEN". `xapp token --kpi` prints it.'
            )


def _bears(authorization: str, token: bytes) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token)
