"""What a cell's controller tells its listeners. Times are Unix times, and no value is changed once it is told."""

from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from xapp.problems.ran.batch import Cell
from xapp.service.cells.config import CellConfig
from xapp.service.kpm import KpmRequest
from xapp.wire import Answer

type Mode = Literal["watching", "applying"]
type Outcome = Literal["acknowledged", "refused", "unanswered"]


class Indicated(Struct, gc=False):
    """A KPM indication, and what was decided. The request's slices hold the ratios that were in force."""

    cell: CellConfig
    time_s: float
    request: KpmRequest
    answer: Answer | None
    """Its decision is a `RanDecision`."""
    measured: Cell | None
    """The request as the engine read it, if there is an answer."""
    undecided: str | None
    """Why there is no answer, such as that the report repeats the one before."""
    applied: bool
    """Whether the decision was to be put in force. A control follows only if it changes something."""


class ControlSent(Struct, gc=False):
    """One control, with only what it changes."""

    cell: CellConfig
    time_s: float
    control: int
    """A number that its `ControlEnded` repeats. It wraps round, and starts again with each run."""
    ratios: dict[str, tuple[int, int]]
    """Minimum and maximum, by the slice's name."""
    caps: dict[str, int]
    """By UE."""
    seq: int | None
    """The request whose decision it carries out, or None where it restores the static ratios."""
    why: str
    """Why the static ratios are restored, or empty."""


class ControlEnded(Struct, gc=False):
    """What became of a control."""

    cell: CellConfig
    time_s: float
    control: int
    outcome: Outcome
    cause: str


class Changed(Struct, gc=False):
    """The mode or the link changed, or something was found wrong."""

    cell: CellConfig
    time_s: float
    mode: Mode
    what: str
    """In words, such as "the link is lost: the node closed it"."""


type Event = Indicated | ControlSent | ControlEnded | Changed
type Listener = Callable[[Event], None]
"""It is called after any control has gone, on the event loop, so it must be quick."""
