"""OpenAPI for routes that read and write their own JSON, from the same types that check it."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from xapp.problems.base import Json
from xapp.wire import ProblemDetails

_REFERENCE = "#/components/schemas/{name}"


class ApiDocs:
    """Schemas and examples are made when the document is asked for, so they cost nothing at start and stay current."""

    def __init__(self, app: FastAPI) -> None:
        self._app = app
        self._types: list[tuple[Any, Json]] = []
        self._examples: list[tuple[Callable[[], Mapping[str, Any]], Json]] = []
        self.patches: list[Callable[[Json], None]] = []
        app.openapi = self.document  # type: ignore[method-assign]

    def route(
        self,
        body: Any = None,
        reply: Any = None,
        examples: Callable[[], Mapping[str, Any]] | None = None,
        token: bool = False,
    ) -> Json:
        """A route's `openapi_extra`. A body of `bytes` is a file."""
        errors = {
            "description": "An error",
            "content": {"application/problem+json": {"schema": self.schema(ProblemDetails)}},
        }
        extra: Json = {"responses": {"default": errors}}
        if body is bytes:
            file = {"schema": {"type": "string", "format": "binary"}}
            extra["requestBody"] = {"required": True, "content": {"application/octet-stream": file}}
        elif body is not None:
            content: Json = {"schema": self.schema(body)}
            if examples:
                self._examples.append((examples, content))
            extra["requestBody"] = {"required": True, "content": {"application/json": content}}
        if reply is not None:
            extra["responses"]["200"] = {"content": {"application/json": {"schema": self.schema(reply)}}}
        if token:
            extra["security"] = [{"token": []}]
        return extra

    def schema(self, kind: Any) -> Json:
        """A schema that is filled in when the document is made."""
        self._types.append((kind, {}))
        return self._types[-1][1]

    def document(self) -> Json:
        schemas, components = msgspec.json.schema_components([kind for kind, _ in self._types], ref_template=_REFERENCE)
        for schema, (_, placeholder) in zip(schemas, self._types, strict=True):
            placeholder.update(schema)
        for examples, content in self._examples:
            content["examples"] = {name: {"value": msgspec.to_builtins(value)} for name, value in examples().items()}
        app = self._app
        document = get_openapi(title=app.title, version=app.version, summary=app.summary, routes=app.routes)
        for operations in document["paths"].values():
            for operation in operations.values():
                operation["responses"].pop("422", None)  # FastAPI's own form, which we never send.
        document["components"] = {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        }
        for patch in self.patches:
            patch(document)
        return document
