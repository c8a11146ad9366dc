"""A simulator of the demo takes orders from the live page, by way of the xApp."""

import time
from contextlib import suppress

import msgspec

from simulator.nodes import Nodes
from xapp.client import Client, NoAnswer
from xapp.steering import PATH, Offer, Order

EVERY_S = 0.15

_read_orders = msgspec.json.Decoder(list[Order]).decode


class Steering:
    def __init__(self, nodes: Nodes, client: Client) -> None:
        self._nodes = nodes
        self._client = client
        self._due = 0.0

    def follow(self) -> None:
        """Call it between periods."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + EVERY_S
        nodes, world = self._nodes, self._nodes.world
        path, offer = PATH.format(problem=world.problem.name), Offer(nodes.policy, dict(world.events))
        with suppress(NoAnswer):
            reply = self._client.call("POST", path, msgspec.json.encode(offer), self._client.kpi_token, timeout_s=5)
            for order in _read_orders(reply):
                nodes.policy = order.policy or nodes.policy
                if order.event:
                    nodes.trigger(order.event)
