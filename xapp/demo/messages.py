"""The messages of the demo's controls. A simulator states its capabilities, and gets the page's commands in reply."""

from typing import Annotated

import msgspec

from xapp.wire import Name

DEMO = "XAPP_IN_DEMO"
"""Set by `xapp demo` for its xApp. No other xApp has the routes."""
PATH = "/page/demo/{problem}"
MAX_BYTES = 16 << 10


class Capabilities(msgspec.Struct, forbid_unknown_fields=True):
    """A simulator's current policy, and the events that it can set off."""

    policy: Name
    events: Annotated[dict[Name, Name], msgspec.Meta(max_length=16)]
    """A label for each."""


class Command(msgspec.Struct, forbid_unknown_fields=True):
    """A request from the page: to switch to a policy, or to set off an event."""

    policy: Name | None = None
    event: Name | None = None
