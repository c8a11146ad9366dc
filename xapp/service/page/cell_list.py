"""The cells as the page lists them: counts over all, and a few in full."""

import asyncio
from itertools import batched
from time import monotonic

import msgspec

from xapp.service.cells.cells import Cells
from xapp.service.cells.controller import Controller
from xapp.service.cells.describe import decision_of, view_of
from xapp.service.cells.faults import Others
from xapp.service.cells.views import CellView, Fault
from xapp.service.pacing import Pacer

LISTED_CELLS = 10
VIEWS_PER_STEP = 3
CELLS_PER_STEP = 25
"""Reports are decided between steps."""
CELLS_PER_SECOND = 500
"""However many pages ask, no more cells than this are looked at for the counts."""
PATIENCE_S = 0.2
"""A page gets the old counts if new ones take longer, as they do under load."""


class CellState(msgspec.Struct, gc=False):
    """What the counts and the filters need of a cell."""

    name: str
    reporting: bool
    applying: bool
    missing: bool
    faulty: bool


class CellCounts(msgspec.Struct):
    """How many cells there are, and how many are in each state."""

    cells: int = 0
    reporting: int = 0
    applying: int = 0
    missing: int = 0
    """Those in which a slice misses its SLA."""
    faulty: int = 0


class CellPage(msgspec.Struct):
    """The cells from number `first` on, of the `found` that pass the filters. They keep the file's order."""

    counts: CellCounts
    found: int
    first: int
    cells: list[CellView]
    faults: list[Fault]
    other_nodes: int


class CellLister:
    """Looks at the cells only while a page asks."""

    def __init__(self, cells: Cells, pacer: Pacer) -> None:
        self._cells, self._pacer = cells, pacer
        self._states: list[CellState] = []
        self._counts = CellCounts()
        self._fresh_until_s = 0.0
        self._counting: asyncio.Task[None] | None = None

    async def page(self, text: str, troubled: bool, first: int) -> CellPage:
        """List the cells whose names hold `text`. If `troubled`, list only those with a fault or a missed SLA."""
        if self._counting is None or (self._counting.done() and monotonic() >= self._fresh_until_s):
            self._counting = asyncio.create_task(self._count())
        await asyncio.wait([self._counting], timeout=PATIENCE_S if self._states else None)
        cells, text = self._cells, text.casefold()
        found = [s.name for s in self._states if (not troubled or s.missing or s.faulty) and text in s.name.casefold()]
        first = max(min(first, len(found) - 1), 0) // LISTED_CELLS * LISTED_CELLS
        others, views = Others(cells.other_nodes), []
        for names in batched(found[first : first + LISTED_CELLS], VIEWS_PER_STEP, strict=False):
            await self._pacer.wait()
            views += [view_of(cells, cell, others) for name in names if (cell := cells.controllers.get(name))]
        return CellPage(self._counts, len(found), first, views, [*cells.faults.values()], len(cells.other_nodes))

    async def _count(self) -> None:
        states: list[CellState] = []
        for some in batched([*self._cells.controllers.values()], CELLS_PER_STEP, strict=False):
            states += map(_state, some)
            await self._pacer.wait()
        self._states = states
        self._counts = CellCounts(
            cells=len(states),
            reporting=sum(state.reporting for state in states),
            applying=sum(state.applying for state in states),
            missing=sum(state.missing for state in states),
            faulty=sum(state.faulty for state in states),
        )
        self._fresh_until_s = monotonic() + len(states) / CELLS_PER_SECOND


def _state(cell: Controller) -> CellState:
    decision = decision_of(cell)
    missing = bool(decision and decision.kpis and any(decision.kpis.misses.values()))
    faulty = cell.connection is None or bool(cell.faults())
    return CellState(cell.config.name, cell.is_reporting, cell.applying, missing, faulty)
