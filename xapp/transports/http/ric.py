"""The route from which a RIC's application manager reads an xApp's configuration. Its probes are in probes.py."""

import msgspec
from fastapi import APIRouter, Response

from xapp.service.descriptor import descriptor
from xapp.service.service import Service
from xapp.transports.http.exchange import json_reply
from xapp.transports.http.openapi import ApiDocs


class ConfigMetadata(msgspec.Struct, rename="camel"):
    config_type: str
    xapp_name: str


class XappConfig(msgspec.Struct):
    config: str
    metadata: ConfigMetadata


def ric_routes(service: Service, docs: ApiDocs) -> APIRouter:
    router = APIRouter(tags=["RIC"])
    described = descriptor(service.options)
    configs = [XappConfig(msgspec.json.encode(described).decode(), ConfigMetadata("json", described["name"]))]

    @router.get("/ric/v1/config", openapi_extra=docs.route(reply=list[XappConfig]))
    async def config() -> Response:
        """The xApp descriptor as a JSON string, with the controls in force."""
        return json_reply(configs)

    return router
