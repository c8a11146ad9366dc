"""Batches of `ran` reports and decisions.

Cells differ in their UEs, and a real one reports alone. So a batch of reports is a list, and each cell is worked
through in plain Python, which for one small report is several times as fast as NumPy.
"""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from xapp.problems.arrays import Floats
from xapp.problems.ran.indication import Measurements
from xapp.problems.ran.load import Link, SliceLoad
from xapp.problems.ran.messages import Past, RanReport
from xapp.problems.targets import SliceTarget

MIN, MAX = 0, 1
"""The last axis of `Decisions.ratios`."""

_MEASURED = attrgetter("measured")

type Ratios = list[tuple[int, int]]
"""One cell's decision: each slice's minimum and maximum."""


class Limits(Struct, gc=False):
    """What a policy may choose for one slice, in percent."""

    highest_min: float
    lowest_max: float
    highest_max: float
    lowest_min: float = 0.0


class Cell(Struct, gc=False):
    """One report, read."""

    report: RanReport
    measurements: Measurements
    links: list[Link]
    """The downlink, then the uplink if an SLA or a target speaks of it."""
    slices: list[SliceLoad]
    """With two links, each number is the larger of the two, since one pair of ratios serves both."""
    targets: Sequence[SliceTarget | None] = ()
    """For each slice, or empty if none has a target."""
    limits: Sequence[Limits] = ()

    @property
    def measured(self) -> bool:
        """Whether any listed UE has a throughput. If none has, the ratios in force stay."""
        return any(map(_MEASURED, self.slices))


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
