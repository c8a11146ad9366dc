"""The unit of storage and of replication."""

import time
from typing import Annotated

import msgspec

Version = Annotated[str, msgspec.Meta(pattern="^[0-9a-f]{12}$", max_length=12)]


class Record(msgspec.Struct, frozen=True):
    """One policy name or one A1 policy. Of two with one key, the higher revision wins. A deleted thing stays as a
    record that says so, since absence deletes nothing."""

    kind: str
    name: str
    revision: int
    value: msgspec.Raw
    files: tuple[Version, ...] = ()
    """The versions whose policy files it needs."""

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.name}"


def next_revision(known: int) -> int:
    """Return a revision above `known`. It is at least the time in milliseconds, so that the later of two writes made
    apart wins."""
    return max(known + 1, time.time_ns() // 1_000_000)
