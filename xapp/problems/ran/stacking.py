"""From `ran` reports as on the wire to cells that have been read, with any A1 targets written into their SLAs."""

from collections.abc import Sequence

from msgspec.structs import astuple, replace

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.indication import Indication, Measurements
from xapp.problems.ran.limits import limits_of
from xapp.problems.ran.load import SliceLoad, read_link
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


def read_cell(report: RanReport, targets: Sequence[SliceTarget | None] = ()) -> Cell:
    """Read a report's KPM, and work out what a policy may choose for it."""
    measurements = read_measurements(report, targets)
    links = [read_link(report, samples, bool(index)) for index, samples in enumerate(measurements.samples)]
    slices = list(map(_larger, links[0].slices, links[1].slices, strict=True)) if len(links) > 1 else links[0].slices
    cell = Cell(report, measurements, links, slices, targets)
    cell.limits = limits_of(cell)
    return cell


def with_targets(cell: Cell, targets: Targets) -> Cell:
    """The cell under its slices' targets. One that has its targets already stays as it is."""
    report = cell.report
    found = [targets.get(slice_.sst, slice_.sd) for slice_ in report.slices]
    if cell.targets or not any(found):
        return cell
    slices = amended_slas(report.slices, found)
    if slices == report.slices and not any(target and target.has_uplink for target in found):
        return replace(cell, targets=found)
    return read_cell(replace(report, slices=slices), found)


def _larger(downlink: SliceLoad, uplink: SliceLoad) -> SliceLoad:
    return SliceLoad(*map(max, astuple(downlink), astuple(uplink), strict=True))
