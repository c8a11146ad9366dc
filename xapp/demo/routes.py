"""The demo's controls. They change what a simulator asks for, and nothing of the xApp."""

from collections import deque

import msgspec
from fastapi import APIRouter, Request, Response

from xapp.demo.messages import MAX_BYTES, PATH, Capabilities, Command
from xapp.errors import BadInput, NotFound
from xapp.parsing import Reader, quoted, suggest
from xapp.problems import get_problem
from xapp.service.engine import Engine
from xapp.transports.http.auth import Auth
from xapp.transports.http.exchange import json_reply, read_body

MAX_COMMANDS = 16

_read_capabilities = Reader(Capabilities)
_read_command = Reader(Command)


class Choice(msgspec.Struct):
    """A policy or an event that the page offers."""

    name: str
    label: str


class Panel(msgspec.Struct):
    """The controls that the page shows for one simulator."""

    problem: str
    policy: str
    policies: list[Choice]
    events: list[Choice]


class DemoControls:
    """Each simulator's capabilities, and the commands that it has yet to fetch."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._capabilities: dict[str, Capabilities] = {}
        self._commands: dict[str, deque[Command]] = {}

    def panels(self) -> list[Panel]:
        """Return the controls of each simulator that has stated its capabilities."""
        return [
            Panel(
                problem,
                capabilities.policy,
                self._policies(problem),
                [Choice(*event) for event in capabilities.events.items()],
            )
            for problem, capabilities in self._capabilities.items()
        ]

    def exchange(self, problem: str, capabilities: Capabilities) -> list[Command]:
        """Record a simulator's capabilities, and return the commands that wait for it."""
        self._capabilities[get_problem(problem).name] = capabilities
        return list(self._commands.pop(problem, ()))

    def command(self, problem: str, command: Command) -> None:
        """Queue a command for a simulator. Raise NotFound or BadInput if it cannot take it."""
        if (capabilities := self._capabilities.get(problem)) is None:
            raise NotFound(f"no simulator of problem {quoted(problem)} takes commands")
        policies = [choice.name for choice in self._policies(problem)]
        for field, name, known in (
            ("policy", command.policy, policies),
            ("event", command.event, [*capabilities.events]),
        ):
            if name is not None and name not in known:
                raise BadInput(f"{field}: this simulator has no {field} {quoted(name)}. {suggest(name, known)}")
        self._commands.setdefault(problem, deque(maxlen=MAX_COMMANDS)).append(command)

    def _policies(self, problem: str) -> list[Choice]:
        """Ours has the problem's name. The paper's has the paper's codec, and the name of its recipe."""
        papers_codec = next(iter(get_problem(problem).codecs.values()))
        papers = [
            Choice(name, "The paper's")
            for name, rollout in self._engine.rollouts.items()
            if rollout.live.policy.codec is papers_codec and rollout.live.policy.metadata.recipe == name
        ]
        return papers + [Choice(problem, "Ours")] * (problem in self._engine.rollouts)


def demo_routes(controls: DemoControls, auth: Auth) -> APIRouter:
    """Return the routes on which the page sends commands and the simulators fetch them."""
    router = APIRouter(include_in_schema=False)

    @router.post(PATH)
    async def take_capabilities(request: Request, problem: str) -> Response:
        auth.require_kpi_token(request)
        return json_reply(controls.exchange(problem, _read_capabilities(await read_body(request, MAX_BYTES))))

    # A browser lets no other site send a PATCH.
    @router.patch(PATH)
    async def take_command(request: Request, problem: str) -> Response:
        controls.command(problem, _read_command(await read_body(request, MAX_BYTES)))
        return json_reply({"status": "ordered"}, 202)

    return router
