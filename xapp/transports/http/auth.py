"""Who may call: the tokens, and on loopback the names under which a browser may reach the xApp."""

import hmac
from collections.abc import Collection
from urllib.parse import urlsplit

from fastapi import Request

from xapp.errors import Unauthorized
from xapp.parsing import quoted
from xapp.tokens import is_loopback, kpi_token


class Auth:
    """`proxy_hosts` is None where the xApp listens beyond loopback, and so cannot know its own names."""

    def __init__(self, token: str, proxy_hosts: Collection[str] | None) -> None:
        self._token = token.encode()
        self._kpi_token = kpi_token(token).encode()
        self._proxy_hosts = None if proxy_hosts is None else {_host_name(host) for host in proxy_hosts} - {""}

    def require_token(self, request: Request) -> None:
        """Raise Unauthorized unless the request bears the xApp's token."""
        if not _bears(request.headers.get("authorization", ""), self._token):
            raise Unauthorized(
                'this needs the xApp\'s token, as "Authorization: Bearer TOKEN". `xapp token` prints it.'
            )

    def has_kpi_token(self, authorization: str) -> bool:
        """Whether an Authorization header bears either token."""
        return _bears(authorization, self._kpi_token) or _bears(authorization, self._token)

    def is_trusted(self, request: Request) -> bool:
        """Whether the request bears either token."""
        return self.has_kpi_token(request.headers.get("authorization", ""))

    def require_kpi_token(self, request: Request) -> None:
        """Raise Unauthorized unless the request bears either token."""
        if not self.is_trusted(request):
            raise Unauthorized(
                'this needs the KPI token, as "Authorization: Bearer TOKEN". `xapp token --kpi` prints it.'
            )

    def why_foreign(self, host: str | None, origin: str | None) -> str | None:
        """Return why these Host and Origin headers are refused, if they are.

        A web page on another site can reach loopback through its visitor's browser, either directly, which shows in
        Origin, or under its own name by DNS rebinding, which shows in Host.
        """
        if (proxies := self._proxy_hosts) is None:
            return None
        if host and not is_loopback(name := _host_name(host)) and name not in proxies:
            header = f"Host {quoted(host)}"
        elif (
            origin and origin.partition("://")[2].lower() != (host or "/").lower() and _host_name(origin) not in proxies
        ):
            header = f"Origin {quoted(origin)}"
        else:
            return None
        return f"the xApp listens on loopback, and {header} is not its own. Name a proxy's host with --allow-host."


def _host_name(address: str) -> str:
    """Return the host in HOST, HOST:PORT or a URL, in lower case. It is empty if there is none."""
    try:
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    except ValueError:
        return ""


def _bears(authorization: str, token: bytes) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token)
