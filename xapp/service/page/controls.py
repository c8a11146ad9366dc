"""The demo's controls. They change what a simulator asks for, and nothing of the xApp."""

from collections import deque

import msgspec
from fastapi import APIRouter, Request, Response

from xapp.errors import BadInput, NotFound
from xapp.parsing import Reader, quoted, suggest
from xapp.problems import get_problem
from xapp.service.engine import Engine
from xapp.service.http.exchange import Gate, json_reply, read_body
from xapp.steering import MAX_BYTES, PATH, Offer, Order

MAX_ORDERS = 16

_read_offer = Reader(Offer)
_read_order = Reader(Order)


class Choice(msgspec.Struct):
    name: str
    label: str


class Panel(msgspec.Struct):
    problem: str
    policy: str
    policies: list[Choice]
    events: list[Choice]


class Controls:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._offers: dict[str, Offer] = {}
        self._orders: dict[str, deque[Order]] = {}

    def panels(self) -> list[Panel]:
        return [
            Panel(problem, offer.policy, self._policies(problem), [Choice(*event) for event in offer.events.items()])
            for problem, offer in self._offers.items()
        ]

    def exchange(self, problem: str, offer: Offer) -> list[Order]:
        self._offers[get_problem(problem).name] = offer
        return list(self._orders.pop(problem, ()))

    def order(self, problem: str, order: Order) -> None:
        if (offer := self._offers.get(problem)) is None:
            raise NotFound(f"no simulator of problem {quoted(problem)} takes orders")
        policies = [choice.name for choice in self._policies(problem)]
        for field, name, known in (("policy", order.policy, policies), ("event", order.event, [*offer.events])):
            if name is not None and name not in known:
                raise BadInput(f"{field}: this simulator has no {field} {quoted(name)}. {suggest(name, known)}")
        self._orders.setdefault(problem, deque(maxlen=MAX_ORDERS)).append(order)

    def _policies(self, problem: str) -> list[Choice]:
        """Ours has the problem's name. The paper's has the paper's codec, and the name of its recipe."""
        papers_codec = next(iter(get_problem(problem).codecs.values()))
        papers = [
            Choice(name, "The paper's")
            for name, route in self._engine.routes.items()
            if route.live.policy.codec is papers_codec and route.live.policy.metadata.recipe == name
        ]
        return papers + [Choice(problem, "Ours")] * (problem in self._engine.routes)


def control_routes(controls: Controls, gate: Gate) -> APIRouter:
    router = APIRouter()

    @router.post(PATH)
    async def take_offer(request: Request, problem: str) -> Response:
        gate.require_kpi_token(request)
        return json_reply(controls.exchange(problem, _read_offer(await read_body(request, MAX_BYTES))))

    # A browser lets no other site send a PATCH.
    @router.patch(PATH)
    async def take_order(request: Request, problem: str) -> Response:
        controls.order(problem, _read_order(await read_body(request, MAX_BYTES)))
        return json_reply({"status": "ordered"}, 202)

    return router
