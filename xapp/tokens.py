"""The token that guards every write, and the KPI token derived from it."""

import hmac
import ipaddress
import os
import re
import secrets
from pathlib import Path

from xapp.errors import BadInput

TOKEN_FILE = "token"


def default_data_dir() -> Path:
    if named := os.environ.get("XAPP_DATA_DIR"):
        return Path(named)
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "slicing-xapp"


def from_environment(variable: str) -> str | None:
    """The token in `variable`, or in the file that `variable`_FILE names."""
    if token := os.environ.get(variable):
        return checked(token, variable)
    if path := os.environ.get(f"{variable}_FILE"):
        return _read(Path(path))
    return None


def stored_token(data_dir: Path) -> str | None:
    path = data_dir / TOKEN_FILE
    return _read(path) if os.access(path, os.R_OK) else None


def new_token() -> str:
    return secrets.token_urlsafe(32)


def kpi_token(token: str) -> str:
    """Return the token for nodes, which vouches for their reports and KPIs and does not give `token` away."""
    return hmac.new(token.encode(), b"kpis", "sha256").hexdigest()


def checked(token: str, origin: str) -> str:
    """The token, if it can travel in a header. The error never quotes it."""
    if not re.fullmatch(r"[!-~]+", token.strip()):
        raise BadInput(f"{origin} must hold one token of printable ASCII, with no spaces")
    return token.strip()


def is_loopback(host: str) -> bool:
    """Whether a host name or address is this machine's own, beyond the reach of any other."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _read(path: Path) -> str:
    return checked(path.read_text(encoding="utf-8-sig", errors="replace"), str(path))
