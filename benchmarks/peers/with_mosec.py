"""mosec, with orjson. BATCH sets the largest batch; 1 is no batching."""

import os
from typing import Any

import orjson
from actor import Actor
from mosec import Server, Worker


class Decide(Worker):
    """A worker that answers one request, or a batch."""

    def __init__(self) -> None:
        super().__init__()
        self._actor = Actor()

    def deserialize(self, data: bytes) -> Any:
        return orjson.loads(data)

    def serialize(self, data: Any) -> bytes:
        return orjson.dumps(data)

    def forward(self, data: Any) -> Any:
        return self._actor.answer(data) if isinstance(data, list) else self._actor.answer([data])[0]


if __name__ == "__main__":
    server = Server()
    server.append_worker(Decide, max_batch_size=int(os.environ["BATCH"]), max_wait_time=1, route="/decide")
    server.run()
