"""Which HTTP requests the fast path may answer, as read from their heads."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

import httptools
from fastapi import Request, Response

from xapp.service.batches import Origin
from xapp.transports.http.auth import Auth
from xapp.transports.http.batcher import Batcher
from xapp.transports.http.exchange import FastHandler, media_type, read_body
from xapp.wire import MAX_REQUEST_BYTES

_POST_LINE = re.compile(rb"POST (/[a-z/]+) HTTP/1\.1\r\n")


class PlainPost(NamedTuple):
    """A POST that asks for nothing special. It has either an origin, for the batcher, or a handler."""

    length: int
    trusted: bool
    origin: Origin | None
    handler: FastHandler | None


class FastPath:
    """The routes that are answered without FastAPI."""

    def __init__(self, batcher: Batcher, auth: Auth) -> None:
        self.batcher = batcher
        self.origins: dict[tuple[str, bool], Origin] = {}
        """For each route that goes through the batcher, by its path and whether the caller has a token."""
        self.handlers: dict[str, FastHandler] = {}
        self.match = lru_cache(maxsize=1024)(self._match)
        """Clients repeat their heads, so few are parsed."""
        self._auth = auth

    async def respond(self, request: Request, path: str) -> Response:
        """Answer, through the batcher, a request that the fast path has left to FastAPI."""
        origin = self.origins[path, self._auth.is_trusted(request)]
        status, body = await self.batcher.answer(await read_body(request, MAX_REQUEST_BYTES), origin)
        return Response(body, status, media_type=media_type(status))

    def _match(self, head: bytes) -> PlainPost | None:
        if not (line := _POST_LINE.match(head)):
            return None
        parsed = _Head(head)
        path, headers = line[1].decode(), parsed.headers
        if not parsed.keep_alive or headers.keys() & {"transfer-encoding", "expect", "upgrade"}:
            return None
        length = int(headers.get("content-length", 0))
        if length > MAX_REQUEST_BYTES or self._auth.why_foreign(headers.get("host"), headers.get("origin")):
            return None
        trusted = self._auth.has_kpi_token(headers.get("authorization", ""))
        post = PlainPost(length, trusted, self.origins.get((path, trusted)), self.handlers.get(path))
        return post if post.origin or post.handler else None


class _Head:
    """What httptools makes of a request's head."""

    def __init__(self, head: bytes) -> None:
        self.headers: dict[str, str] = {}
        self.keep_alive = False
        self._parser: Any = httptools.HttpRequestParser(self)
        try:
            self._parser.feed_data(head)
        except httptools.HttpParserError, httptools.HttpParserUpgrade:
            self.keep_alive = False
        finally:
            self._parser = None

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.setdefault(name.decode("latin-1").lower(), value.decode("latin-1"))

    def on_headers_complete(self) -> None:
        self.keep_alive = self._parser.should_keep_alive()
