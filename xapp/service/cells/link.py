"""What passes between a transport and the cells: E2AP messages, as if the node were connected directly."""

from collections.abc import Sequence
from typing import Protocol

from xapp.e2 import e2ap


class Link(Protocol):
    """A transport's way to one E2 node."""

    address: str
    """Where the node is, for people."""
    host_cores: int | None
    """How many cores the node's host has, where that is known."""
    set_up_ns: int
    """Tells the node's E2 Setup from its others: its time, or any later moment if that is not known."""

    @property
    def has_delivered(self) -> bool:
        """Whether the node's host has received all that was sent, as far as the transport can tell."""

    def send(self, message: e2ap.Message) -> None:
        """Send a subscription request, a subscription delete request or a control request. It never raises or blocks,
        and never calls the session before it returns. A message that is lost gets no answer, and is sent again."""

    def close(self, reason: str) -> None:
        """End the link, and with it the session."""


class Session(Protocol):
    """What `Cells.connect` gives a transport for one E2 node."""

    def receive(self, message: e2ap.Message, received_s: float) -> None:
        """Take an indication, an answer with the request id that was sent, or a SubscriptionDeleteRequired.
        `received_s` is from `perf_counter`. It never raises."""

    def reset(self, functions: Sequence[e2ap.RanFunction]) -> None:
        """The node has lost its subscriptions, and now offers these functions."""

    def close(self, reason: str) -> None:
        """The link is lost. Calling it again does nothing."""
