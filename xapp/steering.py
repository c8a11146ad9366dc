"""How the demo's page steers its simulators. Each simulator says what it can do, and gets its orders in reply."""

from typing import Annotated

import msgspec

from xapp.wire import Name

DEMO = "XAPP_IN_DEMO"
"""Set by `xapp demo` for its xApp. No other xApp has the routes."""
PATH = "/page/demo/{problem}"
MAX_BYTES = 16 << 10


class Offer(msgspec.Struct, forbid_unknown_fields=True):
    policy: Name
    events: Annotated[dict[Name, Name], msgspec.Meta(max_length=16)]
    """A label for each."""


class Order(msgspec.Struct, forbid_unknown_fields=True):
    policy: Name | None = None
    event: Name | None = None
