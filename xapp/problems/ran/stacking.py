"""From `ran` reports as on the wire to cells that have been read, with any A1 targets written into their SLAs."""

from collections.abc import Sequence
from copy import copy

from msgspec.structs import replace

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.indication import Indication
from xapp.problems.ran.limits import limits_of
from xapp.problems.ran.load import read_link
from xapp.problems.ran.measurements import Measurements
from xapp.problems.ran.messages import RanReport
from xapp.problems.ran.targets import amended_slas
from xapp.problems.targets import SliceTarget, Targets

_EMPTY = Indication()


def read_measurements(report: RanReport, targets: Sequence[SliceTarget | None] = ()) -> Measurements:
    """Read a report's KPM: the downlink's, and the uplink's if an SLA or a target speaks of it."""
    listed = report.listed_ues
    uplink = one_slice = False
    for slice_ in report.slices:
        uplink |= slice_.has_uplink
        one_slice |= 0 < len(slice_.ues) == len(listed)
    for target in targets:
        uplink |= target is not None and target.has_uplink
    return Measurements(report.indication or _EMPTY, listed, report.prbs, 1 + uplink, report.gnb, one_slice)


def read_cells(reports: Sequence[RanReport], targets: Sequence[SliceTarget | None] = ()) -> list[Cell]:
    """Read reports' KPM, and work out what a policy may choose for each.

    Each stage takes all the reports before the next begins. Its code then stays in the processor's caches, which saves
    a third of the time.
    """
    measured = [read_measurements(report, targets) for report in reports]
    cells = [_with_load(report, measured[row]) for row, report in enumerate(reports)]
    for cell in cells:
        cell.targets, cell.limits = targets, limits_of(cell)
    return cells


def read_cell(report: RanReport, targets: Sequence[SliceTarget | None] = ()) -> Cell:
    """The same for one report."""
    return read_cells([report], targets)[0]


def with_targets(cell: Cell, targets: Targets) -> Cell:
    """The cell under its slices' targets. One that has its targets already stays as it is."""
    report = cell.report
    found = [targets.get(slice_.sst, slice_.sd) for slice_ in report.slices]
    if cell.targets or not any(found):
        return cell
    slices = amended_slas(report.slices, found)
    if slices == report.slices and not any(target and target.has_uplink for target in found):
        cell = copy(cell)
        cell.targets = found
        return cell
    return read_cell(replace(report, slices=slices), found)


def _with_load(report: RanReport, measurements: Measurements) -> Cell:
    links = [read_link(report, samples, direction > 0) for direction, samples in enumerate(measurements.samples)]
    return Cell(report, measurements, links)
