"""What all controllers share: the way to the engine, and who listens."""

from collections.abc import Callable
from pathlib import Path

from xapp.problems.ran.batch import Cell
from xapp.service.batches import BatchResult, Origin
from xapp.service.cells.events import Listener
from xapp.service.engine import Engine
from xapp.service.kpm import KpmRequest
from xapp.service.metrics import Metrics
from xapp.wire import Answer, Refusal, Request


class Context:
    """`on_decided` gets each decided report. A node in the operator's file is trusted like a caller with the token."""

    def __init__(
        self, engine: Engine, metrics: Metrics, data_dir: Path, on_decided: Callable[[BatchResult], None]
    ) -> None:
        self.engine, self.metrics, self.data_dir = engine, metrics, data_dir
        self.listeners: list[Listener] = []
        self._on_decided = on_decided
        self._origin = Origin("e2", trusted=True, on_decided=self._decided)
        self._measured: Cell | None = None

    def decide(self, report: KpmRequest) -> tuple[Answer | Refusal, Cell | None]:
        """Return the result for a report, and with an answer the report as the engine read it."""
        self._measured = None
        result = self.engine.decide(Request(report.policy, report.node, report.seq, None, report), self._origin)
        return result, self._measured

    def _decided(self, result: BatchResult) -> None:
        [self._measured] = result.reports
        self._on_decided(result)
