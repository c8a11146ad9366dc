"""The watched folder: NAME.onnx there becomes the live version of policy NAME."""

import asyncio
import logging
from pathlib import Path

from xapp.errors import BadInput, StorageFailed, Unavailable, XappError
from xapp.policy.limits import MAX_FILE_BYTES
from xapp.policy.metadata import version_of
from xapp.service.policies import Policies

POLL_S = 0.5

log = logging.getLogger(__name__)


class Watcher:
    """It polls, since Kubernetes swaps a volume's files behind links and network mounts send no events."""

    def __init__(self, folder: Path, policies: Policies) -> None:
        if not folder.is_dir():
            raise BadInput(f"--watch-dir: {folder} is not a folder")
        self._folder = folder
        self._policies = policies

    async def run(self) -> None:
        seen: dict[Path, object] = {}
        handled: dict[Path, object] = {}
        while True:
            now = await asyncio.to_thread(self._look)
            for path, mark in now.items():
                # A file that is still growing waits. One that stalls half written fails the checks.
                if mark == seen.get(path) and mark != handled.get(path) and await self._apply(path):
                    handled[path] = mark
            seen, handled = now, {path: mark for path, mark in handled.items() if path in now}
            await asyncio.sleep(POLL_S)

    def _look(self) -> dict[Path, object]:
        marks: dict[Path, object] = {}
        for path in self._folder.glob("[!.]*.[oO][nN][nN][xX]"):
            try:
                status = path.stat()
            except OSError:
                continue
            marks[path] = (status.st_ino, status.st_size, status.st_ctime_ns)
        return marks

    async def _apply(self, path: Path) -> bool:
        """False where it is worth trying again as it is."""
        try:
            content = await asyncio.to_thread(_read, path)
            state = self._policies.states.get(path.stem)
            if state is None or state.watched != await asyncio.to_thread(version_of, content):
                await self._policies.push(path.stem, content, watched=True)
        except (XappError, OSError) as error:
            log.error("refused a watched file", extra={"file": path.name, "detail": str(error)})
            if isinstance(error, Unavailable | StorageFailed):
                await asyncio.sleep(10 * POLL_S)
                return False
        return True


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(MAX_FILE_BYTES + 1)
