"""Writes a Prometheus scrape in chunks. In one piece it would hold up decisions for milliseconds."""

import asyncio
from itertools import count
from time import perf_counter
from typing import NamedTuple

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

CHUNK_LINES = 24
DEADLINE_S = 0.25
"""After this, `LATE_CHUNKS` are written at once. Under a flood each step waits for a long turn of the loop."""
LATE_CHUNKS = 40
PAUSE = Metric("pause", "", "unknown")
"""A collector with much to gather yields this between two steps."""


class _Only(NamedTuple):
    family: Metric

    def collect(self) -> list[Metric]:
        return [self.family]


async def scrape(registry: Collector) -> bytes:
    """Each family is of one moment, so a histogram's buckets agree with its count."""
    parts, steps, deadline_s = [], count(1), perf_counter() + DEADLINE_S

    async def give_way() -> None:
        if next(steps) % LATE_CHUNKS == 0 or perf_counter() < deadline_s:
            await asyncio.sleep(0)

    for family in registry.collect():
        if family is PAUSE:
            await give_way()
            continue
        samples = family.samples
        for start in range(0, len(samples) or 1, CHUNK_LINES):
            await give_way()
            family.samples = samples[start : start + CHUNK_LINES]
            text = generate_latest(_Only(family))
            # The HELP and TYPE lines may stand only once.
            parts.append(text.split(b"\n", 2)[2] if start else text)
    return b"".join(parts)
