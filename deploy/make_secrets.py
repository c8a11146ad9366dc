"""Writes the compose file's secrets: `make_secrets.py FOLDER REDIS_HOST:PORT`. A secret that exists is kept.

Each subfolder is a volume of its own, so that a container sees only what it needs.
"""

import hashlib
import sys
from pathlib import Path
from urllib.parse import urlsplit

from xapp import wire
from xapp.tokens import new_token

OURS = 0o600
# Redis and Grafana run as other users, each alone with its volume.
THEIRS = 0o644

# Whoever can write to the store's keys can change policies, so nodes get their own streams and nothing else.
REDIS_USERS = {
    "xapp": "~xapp:* +@all -@dangerous",
    "nodes": f"(+xadd %W~{wire.REPORTS_STREAM} %W~{wire.KPIS_STREAM}) (+xread %R~{wire.REPLY_PREFIX}*)",
}


def make_secrets(folder: Path, redis_address: str) -> None:
    _kept(folder / "xapp/token", new_token(), OURS)
    _kept(folder / "grafana/password", new_token(), THEIRS)
    rules = ["user default off\n"]
    for user, rights in REDIS_USERS.items():
        url = _kept(folder / user / "redis-url", f"redis://{user}:{new_token()}@{redis_address}", OURS)
        digest = hashlib.sha256(str(urlsplit(url).password).encode()).hexdigest()
        rules.append(f"user {user} on #{digest} {rights}\n")
    _write(folder / "redis/users.acl", "".join(rules), THEIRS)


def _kept(path: Path, secret: str, mode: int) -> str:
    if not path.exists():
        _write(path, f"{secret}\n", mode)
    return path.read_text().strip()


def _write(path: Path, text: str, mode: int) -> None:
    partial = path.with_suffix(".partial")
    partial.touch()
    partial.chmod(mode)
    partial.write_text(text)
    partial.replace(path)


if __name__ == "__main__":
    make_secrets(Path(sys.argv[1]), sys.argv[2])
