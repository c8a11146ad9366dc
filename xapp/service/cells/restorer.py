"""A node that has lost its cell, and has not yet acknowledged its static ratios."""

import asyncio
from time import perf_counter

from xapp.e2 import e2ap
from xapp.service.cells.controls import Controls
from xapp.service.cells.node import Node

ATTEMPTS = 30
RETRY_S = 1.0


class Restorer:
    """Owns the node until the static ratios are in force, the attempts run out, or the node gets another owner."""

    def __init__(self, node: Node, controls: Controls) -> None:
        self._node, self._controls = node, controls
        node.owner = self
        self._attempt(ATTEMPTS)

    def receive(self, message: e2ap.Message, received_s: float) -> None:
        match message:
            case e2ap.ControlAcknowledge() | e2ap.ControlFailure() if message.request_id in self._controls.pending:
                self._controls.take(message)

    def _attempt(self, left: int) -> None:
        if self._node.owner is not self:
            return
        for request_id in self._controls.overdue(now_s := perf_counter()):
            self._controls.give_up(request_id)
        self._controls.send({}, now_s)
        if left and not self._controls.is_static:
            asyncio.get_running_loop().call_later(RETRY_S, self._attempt, left - 1)
        else:
            self._node.owner = None
