"""What every route needs: a bounded body, and a JSON or error reply."""

from collections.abc import Callable, Coroutine, Mapping
from typing import Any

import msgspec
from fastapi import Request, Response

from xapp.errors import TooLarge, Unauthorized
from xapp.wire import ProblemDetails

type Reply = tuple[int, bytes]
"""A status and JSON."""
type FastHandler = Callable[[bytes, bool], Reply | Coroutine[Any, Any, Reply] | None]
"""A route on the fast path: from a body and whether its caller has a token to a reply, or to a coroutine where that
takes several steps. With None it has done nothing, and leaves the request to FastAPI."""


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
