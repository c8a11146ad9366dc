"""Background jobs, which start again when they fail."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

log = logging.getLogger(__name__)

type Job = Callable[[], Coroutine[Any, Any, None]]


@asynccontextmanager
async def in_background(*jobs: Job, after: asyncio.Event | None = None) -> AsyncIterator[None]:
    """Run the jobs until the block ends. With `after`, they first wait for that event."""

    async def keep_running(job: Job) -> None:
        if after:
            await after.wait()
        while True:
            try:
                return await job()
            except Exception:
                log.exception("a background job failed, and starts again")
                await asyncio.sleep(1)

    tasks = [asyncio.create_task(keep_running(job)) for job in jobs]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=2)
