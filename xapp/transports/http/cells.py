"""The routes of the cells in `cells.toml`."""

from itertools import batched

import msgspec
from fastapi import APIRouter, Request, Response

from xapp.parsing import Reader
from xapp.service.cells.describe import detail_of, view_of
from xapp.service.cells.faults import Others
from xapp.service.cells.views import CellDetail, CellList, OtherNode
from xapp.service.service import Service
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import json_reply, read_body
from xapp.transports.http.openapi import ApiDocs

CELLS_AT_ONCE = 8


class Assignment(msgspec.Struct, forbid_unknown_fields=True):
    slice: str
    """The slice's name or S-NSSAI."""


_read_assignment = Reader(Assignment)


def cell_routes(service: Service, auth: Auth, docs: ApiDocs) -> APIRouter:
    router = APIRouter(prefix="/cells", tags=["cells"])
    cells = service.cells

    @router.get("", openapi_extra=docs.route(reply=CellList))
    async def list_cells() -> Response:
        """Every cell, with its link, its slices and what is wrong, and the E2 nodes that serve none."""
        others = [OtherNode(node.name, node.link.address) for node in cells.other_nodes]
        listed, names = CellList([], others, list(cells.faults.values())), Others(cells.other_nodes)
        for some in batched(list(cells.controllers.values()), CELLS_AT_ONCE, strict=False):
            await service.engine.pacer.wait()
            listed.cells += [view_of(cells, cell, names) for cell in some]
        return json_reply(listed)

    @router.get("/{name}", openapi_extra=docs.route(reply=CellDetail))
    async def show_cell(name: str) -> Response:
        """One cell, with each of its UEs."""
        return json_reply(detail_of(cells, cells.cell(name)))

    @router.post("/{name}/apply", openapi_extra=docs.route(reply=CellDetail, token=True))
    async def apply(request: Request, name: str) -> Response:
        """Start to send the cell its decisions."""
        auth.require_token(request)
        await cells.set_mode(name, apply=True)
        return await show_cell(name)

    @router.post("/{name}/watch", openapi_extra=docs.route(reply=CellDetail, token=True))
    async def watch(request: Request, name: str) -> Response:
        """Stop sending decisions, and restore the static ratios."""
        auth.require_token(request)
        await cells.set_mode(name, apply=False)
        return await show_cell(name)

    @router.put("/{name}/ues/{ue}", openapi_extra=docs.route(Assignment, CellDetail, token=True))
    async def assign(request: Request, name: str, ue: str) -> Response:
        """Put a UE in a slice, from the next report on."""
        auth.require_token(request)
        await cells.assign(name, ue, _read_assignment(await read_body(request, 4096)).slice)
        return await show_cell(name)

    return router
