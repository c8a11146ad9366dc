"""What all controllers share: the way to the engine, and who listens."""

from collections.abc import Callable
from pathlib import Path

from xapp.service.batches import BatchResult
from xapp.service.cells.batcher import Batcher
from xapp.service.cells.events import Listener
from xapp.service.cells.restore_file import RestoreFiles
from xapp.service.engine import Engine
from xapp.service.metrics import Metrics


class Context:
    """`on_decided` gets each decided batch."""

    def __init__(
        self, engine: Engine, metrics: Metrics, data_dir: Path, on_decided: Callable[[BatchResult], None]
    ) -> None:
        self.engine, self.metrics, self.restore_files = engine, metrics, RestoreFiles(data_dir)
        self.batcher = Batcher(engine, on_decided)
        self.listeners: list[Listener] = []
