"""Totals over a minute or a second, which add up to those of any longer span. They are part of the file's format."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from operator import attrgetter

from msgspec import Struct, msgpack, structs

from xapp.service.history.entries import MISSED, Control, Entry, Indication, Measured, Outcome, period_s_of, slas_of

MEANS = Measured.__struct_fields__[3:]
"""What `sums` and `counts` hold, in order."""


class Misses(Struct, array_like=True, gc=False):
    """When a slice missed its SLA, in ms from the start of the totals."""

    first_ms: int
    last_ms: int
    worst_ms: int
    worst: int


class SliceTotals(Struct, array_like=True, gc=False):
    """One slice's totals. Times that are neither idle nor judged are not known."""

    name: str
    sla: tuple[float | None, ...]
    """The fields of `Sla`."""
    reported_ms: int
    idle_ms: int
    overflowed_ms: int
    judged_ms: int
    missed_ms: int
    """Each report's time, times the share of the UEs that missed."""
    sums: list[int]
    counts: list[int]
    longest_dl_delay_us: int
    longest_ul_delay_us: int
    misses: Misses | None


class ModeTotals(Struct, array_like=True, gc=False):
    """The reports that were measured while watching, or those while applying."""

    applying: bool
    reported_ms: int
    decisions: int
    fallbacks: int
    scored: int
    score_sum: float
    slices: list[SliceTotals]


class Totals(Struct, array_like=True, gc=False):
    """One cell's totals from `start_s` on. A minute may have several."""

    start_s: int
    controls: int
    failed_controls: int
    modes: list[ModeTotals]


decode_totals = msgpack.Decoder(Totals).decode


def totals_of(entries: Sequence[Entry], step_s: int) -> Iterator[Totals]:
    """Yield the totals of each step that has an entry. The entries are in the order of their times."""
    durations_ms = iter(_durations_ms([entry for entry in entries if type(entry) is Indication and entry.slices]))
    for step, group in groupby(entries, lambda entry: entry.time_s // step_s):
        totals = Totals(int(step) * step_s, 0, 0, [])
        modes: defaultdict[bool, list[tuple[Indication, int]]] = defaultdict(list)
        for entry in group:
            if type(entry) is Indication and entry.slices:
                modes[entry.applying].append((entry, next(durations_ms)))
            elif type(entry) is Control:
                totals.controls += 1
            elif type(entry) is Outcome:
                totals.failed_controls += entry.outcome != "acknowledged"
        totals.modes = [_mode_totals(applying, reports, totals.start_s) for applying, reports in modes.items()]
        yield totals


def _durations_ms(reports: Sequence[Indication]) -> list[int]:
    """The time that each report stands for: that since the one before, unless the reports had stopped."""
    if len(reports) < 2:
        return [round(1000 * period_s_of(report)) for report in reports]
    gaps_s = [later - earlier for earlier, later in pairwise(map(attrgetter("time_s"), reports))]
    usual_s = sorted(gaps_s)[(len(gaps_s) - 1) // 2]
    longest_s = max(2 * usual_s, 2.0)
    return [max(round(1000 * (gap_s if gap_s <= longest_s else usual_s)), 1) for gap_s in (usual_s, *gaps_s)]


def _mode_totals(applying: bool, reports: list[tuple[Indication, int]], start_s: int) -> ModeTotals:
    slices: defaultdict[str, list[tuple[Measured, int, Indication]]] = defaultdict(list)
    for report, duration_ms in reports:
        for measured in report.slices:
            slices[measured.name].append((measured, duration_ms, report))
    scores = [report.score for report, _ in reports if report.score is not None]
    return ModeTotals(
        applying=applying,
        reported_ms=sum([duration_ms for _, duration_ms in reports]),
        decisions=len(reports),
        fallbacks=sum([report.fallback for report, _ in reports]),
        scored=len(scores),
        score_sum=sum(scores),
        slices=[_slice_totals(rows, start_s) for rows in slices.values()],
    )


def _slice_totals(rows: list[tuple[Measured, int, Indication]], start_s: int) -> SliceTotals:
    last, _, report = rows[-1]
    _, _, _, *columns = zip(*[structs.astuple(measured) for measured, _, _ in rows], strict=True)
    known = {
        name: [value for value in column if value is not None] for name, column in zip(MEANS, columns, strict=True)
    }
    missed = [(row.misses, ms, int(1000 * (of.time_s - start_s))) for row, ms, of in rows if row.misses]
    misses = None
    if missed:
        worst, _, worst_ms = max(missed, key=lambda each: each[0])
        misses = Misses(missed[0][2], missed[-1][2], worst_ms, worst)
    return SliceTotals(
        name=last.name,
        sla=structs.astuple(slas_of(report)[report.slices.index(last)]),
        reported_ms=sum([ms for _, ms, _ in rows]),
        idle_ms=sum([ms for row, ms, _ in rows if row.idle]),
        overflowed_ms=sum([ms for row, ms, _ in rows if row.overflowed]),
        judged_ms=sum([ms for row, ms, _ in rows if row.misses is not None]),
        missed_ms=-(-sum([share * ms for share, ms, _ in missed]) // MISSED),
        sums=list(map(sum, known.values())),
        counts=list(map(len, known.values())),
        longest_dl_delay_us=max(known["dl_delay_us"], default=0),
        longest_ul_delay_us=max(known["ul_delay_us"], default=0),
        misses=misses,
    )
