"""Batches of `ran` reports and decisions.

Cells differ in their UEs, and a real one reports alone. So a batch of reports is a list, and each cell is worked
through in plain Python, which for one small report is several times as fast as NumPy.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

from mypy_extensions import mypyc_attr

from xapp.problems.arrays import Floats
from xapp.problems.ran.load import Link, SliceLoad
from xapp.problems.ran.measurements import Measurements
from xapp.problems.ran.messages import Past, RanReport
from xapp.problems.targets import SliceTarget

MIN: Final = 0
MAX: Final = 1
"""With `MIN`, the last axis of `Decisions.ratios`."""

_LOAD_FIELDS = [name for name in vars(SliceLoad) if not name.startswith("_")]

type Ratios = list[tuple[int, int]]
"""One cell's decision: each slice's minimum and maximum."""


@mypyc_attr(serializable=True, acyclic=True)
class Limits:
    """What a policy may choose for one slice, in percent. By default, it must leave the scheduler alone."""

    lowest_min: float = 0.0
    highest_min: float = 0.0
    lowest_max: float = 100.0
    highest_max: float = 100.0


@mypyc_attr(serializable=True, acyclic=True)
class Cell:
    """One report, read."""

    def __init__(self, report: RanReport, measurements: Measurements, links: list[Link]) -> None:
        self.report = report
        self.measurements = measurements
        self.links = links
        """The downlink, then the uplink if an SLA or a target speaks of it."""
        self.slices = links[0].slices if len(links) == 1 else _larger(links[0], links[1])
        """With two links, each number is the larger of the two, since one pair of ratios serves both."""
        self.measured = any(load.measured for load in self.slices)
        """Whether any listed UE has a throughput. If none has, the ratios in force stay."""
        self.targets: Sequence[SliceTarget | None] = ()
        """For each slice, or empty if none has a target."""
        self.limits: list[Limits] = []


def _larger(downlink: Link, uplink: Link) -> list[SliceLoad]:
    loads = [SliceLoad() for _ in downlink.slices]
    for load, down, up in zip(loads, downlink.slices, uplink.slices, strict=True):
        for name in _LOAD_FIELDS:
            setattr(load, name, max(getattr(down, name), getattr(up, name)))
    return loads


type Reports = list[Cell]
"""Cells with one number of slices."""


class Decisions(NamedTuple):
    """Whole percents."""

    ratios: Floats
    """(cells, slices, 2): each slice's minimum and maximum."""
    ue_caps: Floats
    """(cells, UEs): the cap on each listed UE's grants, padded with 100. It has no columns unless some cell is steered
    by UE."""
    past: Sequence[Sequence[Past | None]] = ()
    """By cell and slice, what the next report must bring back. It is empty unless a policy reads earlier reports."""
    notes: Sequence[Sequence[str]] = ()
    """By cell, how its report differs from those that the policy was trained on. It is empty if no report does."""
