"""Questions to the history, passed to workers so that none holds up a decision."""

import asyncio
from contextlib import suppress
from pathlib import Path

from xapp.errors import Overloaded, XappError
from xapp.service.history.child import Child

MAX_WAITING = 32
NICENESS = 10


class Queries:
    """One worker's queue of calls to a `Reader`."""

    def __init__(self, folder: Path) -> None:
        self._child = Child(folder, NICENESS)
        self._turn = asyncio.Lock()
        self._waiting = 0

    async def ask(self, question: str, *arguments: object) -> bytes:
        """Return what the `Reader`'s method of this name returns, or raise XappError."""
        if self._waiting >= MAX_WAITING:
            raise Overloaded(f"{MAX_WAITING} questions to the history are waiting already. Try again.")
        self._waiting += 1
        try:
            async with self._turn:
                answer: bytes = await self._child.call(question, *arguments)
                return answer
        finally:
            self._waiting -= 1

    async def start_after(self, event: asyncio.Event) -> None:
        """Start the worker then, so that the first question does not wait for that."""
        await event.wait()
        with suppress(XappError):  # The first question will meet the same error, and report it.
            await self.ask("cells")

    async def close(self) -> None:
        """End the worker."""
        await self._child.close()
