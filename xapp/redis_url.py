"""A user's Redis URL, made safe to hand to redis-py."""

from typing import Any
from urllib.parse import urlsplit

from xapp.errors import BadInput
from xapp.wire import REDIS_URL_FORM

# In redis-py the URL wins over the caller, and these would change the replies' shape or cut a blocking read short.
_OURS = ("protocol", "decode_responses", "legacy_responses", "socket_timeout")


def make_pool(pool_type: Any, url: str, **settings: Any) -> Any:
    """A pool that speaks RESP2, which fixes the shape of XREADGROUP's reply. No error quotes any part of the URL."""
    try:
        parts = urlsplit(url)
        # A bare /, ? or # ends the password early, and its start would be taken for the host or the port.
        if "@" in parts.query + parts.fragment + parts.path * (parts.scheme != "unix"):
            raise BadInput("the Redis URL: in a password, write / as %2F, ? as %3F, # as %23 and @ as %40")
        options = "&".join(option for option in parts.query.split("&") if option.partition("=")[0] not in _OURS)
        pool = pool_type.from_url(f"{url.partition('?')[0]}?{options}", protocol=2, **settings)
        pool.connection_class(**pool.connection_kwargs)  # An unknown option shows only here.
    except TypeError, ValueError:
        raise BadInput(f"the Redis URL must be like {REDIS_URL_FORM}, with only options that redis-py knows") from None
    return pool
