"""The way from the cells to the engine. Reports that arrive together are decided as one batch, and every control of a
batch goes out before its reasons, KPIs and events are written."""

import asyncio
import logging
from collections.abc import Callable
from itertools import repeat
from typing import Protocol

from msgspec import Struct

from xapp.problems.ran.batch import Cell, Decisions, Reports
from xapp.problems.ran.decisions import UNMEASURED
from xapp.service.batches import BatchResult, Origin
from xapp.service.cells.controls import Changes
from xapp.service.engine import Engine
from xapp.service.kpm import KpmRequest
from xapp.wire import Request, Result

MAX_REPORTS = 32
"""A larger batch saves little, and holds up whoever comes next."""

log = logging.getLogger(__name__)


class Reporter(Protocol):
    """A cell's controller."""

    def steer(self, turn: Turn, ratios: list[list[float]], caps: list[float]) -> None:
        """Put a decision in force, if the cell is applying."""

    def conclude(self, turn: Turn, result: Result) -> None:
        """Take the whole answer."""


class Turn(Struct):
    """One report on its way through the engine."""

    cell: Reporter
    report: KpmRequest
    received_s: float
    measured: Cell | None = None
    """The report as the engine read it."""
    sent: list[tuple[int, Changes]] | None = None
    """The controls that it brought, or None if its decision was not to be put in force."""
    steered_s: float | None = None


class Batcher:
    """`on_decided` gets each decided batch. A node in the operator's file is trusted like a caller with the token."""

    def __init__(self, engine: Engine, on_decided: Callable[[BatchResult], None]) -> None:
        self.waiting: dict[str | None, Turn] = {}
        """By the cell's name. A cell that is here must call `decide` before it changes or takes another message."""
        self._deciding: dict[str | None, Turn] = {}
        self._engine = engine
        self._origin = Origin("e2", trusted=True, on_chosen=self._steer, on_decided=on_decided)
        self._call_soon = asyncio.get_running_loop().call_soon

    def add(self, turn: Turn) -> None:
        """Have a report decided, in the next turn of the loop at the latest."""
        if not self.waiting:
            self._call_soon(self.decide)
        self.waiting[turn.report.node] = turn
        if len(self.waiting) == MAX_REPORTS:
            self.decide()

    def decide(self) -> None:
        """Decide the reports that wait. It never raises."""
        if not self.waiting:
            return
        self._deciding, self.waiting = self.waiting, {}
        turns = self._deciding.values()
        requests = [Request(turn.report.policy, turn.report.node, turn.report.seq, None, turn.report) for turn in turns]
        results: list[Result] = []
        while len(results) < len(requests):
            results += self._engine.decide_some(requests[len(results) :], repeat(self._origin))
        for turn, result in zip(turns, results, strict=True):
            try:
                turn.cell.conclude(turn, result)
            except Exception:
                log.exception("a decision was lost", extra={"cell": turn.report.node})

    def _steer(self, cells: Reports, decisions: Decisions, reasons: dict[int, str]) -> None:
        ratios, caps = decisions.ratios.tolist(), decisions.ue_caps.tolist()
        for row, cell in enumerate(cells):
            assert isinstance(cell.report, KpmRequest)
            turn = self._deciding[cell.report.node]
            turn.measured = cell
            # Where a batch fails, the engine decides its reports again, one by one.
            if turn.sent is None and reasons.get(row) != UNMEASURED:
                turn.cell.steer(turn, ratios[row], caps[row])
