"""A simulator of the demo takes commands from the live page, by way of the xApp."""

import time
from contextlib import suppress
from typing import Any

import msgspec

from xapp.client import Client, NoAnswer
from xapp.demo.messages import PATH, Capabilities, Command

EVERY_S = 0.15

_read_commands = msgspec.json.Decoder(list[Command]).decode


class Follower:
    """Fetches the page's commands for one simulator, and carries them out."""

    def __init__(self, nodes: Any, client: Client) -> None:
        """`nodes` is the simulator's `Nodes`, which this package may not import."""
        self._nodes = nodes
        self._client = client
        self._due = 0.0

    def follow(self) -> None:
        """Fetch and carry out the waiting commands, at most once in `EVERY_S`. Call it between periods."""
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + EVERY_S
        nodes, world = self._nodes, self._nodes.world
        path, capabilities = PATH.format(problem=world.problem.name), Capabilities(nodes.policy, dict(world.events))
        with suppress(NoAnswer):
            reply = self._client.call(
                "POST", path, msgspec.json.encode(capabilities), self._client.kpi_token, timeout_s=5
            )
            for command in _read_commands(reply):
                nodes.policy = command.policy or nodes.policy
                if command.event:
                    nodes.trigger(command.event)
