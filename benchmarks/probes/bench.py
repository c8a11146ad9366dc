"""The xApp that is tried, and its Redis."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from tests.support.processes import RedisServer, Xapp

CAP_BYTES = 1 << 30
REQUEST = {
    "report": {"hour": 1, "gain": [1] * 4, "demand_bps": {name: [1e6] * 4 for name in ("embb", "urllc", "mmtc")}}
}
KPI = {"policy": "backhaul", "version": "0", "score": 1}


class Bench(ExitStack):
    def __init__(self, folder: Path, server: RedisServer) -> None:
        super().__init__()
        self.callback(server.stop)
        self._folder, self._url, self.redis = folder, server.url, server.client
        self.xapps: list[Xapp] = []
        self.xapp = self.start()

    def start(self) -> Xapp:
        """Each has a database of its own."""
        number, cap = len(self.xapps), ("prlimit", f"--data={CAP_BYTES}")
        self.xapps.append(xapp := Xapp(self._folder / str(number), "--redis", f"{self._url}/{number}", prefix=cap))
        self.callback(xapp.stop)
        return xapp

    def send(self, path: str, body: Any, method: str = "POST") -> str:
        reply = self.xapp.admin.request(method, path, content=as_bytes(body))
        return f"{reply.status_code}: {reply.text[:500]}"

    def put(self, path: str, body: Any) -> str:
        """It leaves nothing behind."""
        return self.put_all({path: body})

    def put_all(self, bodies: dict[str, Any]) -> str:
        answers = [self.send(path, body, "PUT") for path, body in bodies.items()]
        for path in bodies:
            self.xapp.admin.delete(path)
        return max(answers)


def as_bytes(body: Any) -> bytes:
    return body if isinstance(body, bytes) else (body if isinstance(body, str) else json.dumps(body)).encode()


def kept(count: int, of: int) -> str:
    return "all kept" if count == of else "trimmed" if of // 2 <= count < of else f"{count} of {of}"
