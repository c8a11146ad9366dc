"""A cell's report: its totals added up over a span, and over each step of it."""

import heapq
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec import structs

from xapp.service.history.database import RECORDED, runs, unpacked
from xapp.service.history.entries import MISSED, Sla
from xapp.service.history.totals import MEANS, ModeTotals, SliceTotals, Totals, decode_totals, totals_of
from xapp.service.history.views import CellFigures, Figures, Report, SliceReport, Spell

MAX_STEPS = 360
MAX_SLICES = 64
"""Slices may come and go, so a span can have more than a cell. A report has those that were heard of last."""
WORST_SPELLS = 5
SPELL_GAP_S = 60

_DAY_S = 86_400
_FINE_STEPS_S = (1, 2)
_STEPS_S = (60, 120, 300, 600, 1800, 3600, 7200, 21_600)
_PLOTTED = [name for name in SliceReport.__struct_fields__ if name in Figures.__struct_fields__]


def report_of(database: sqlite3.Connection, cell: str, since_s: float, until_s: float, now_s: float) -> Report:
    """Return the report of a span, cut to the time since the cell's history began."""
    first_s, oldest_entry_s = database.execute(
        f"SELECT first_s, entry_s FROM ({RECORDED}) WHERE name = ?", [cell]
    ).fetchone()
    if first_s < min(until_s, now_s) and since_s < now_s:
        since_s, until_s = max(since_s, first_s), min(until_s, now_s)
    span_s = until_s - since_s
    steps_s = (*_FINE_STEPS_S, *_STEPS_S) if since_s >= (oldest_entry_s or math.inf) else _STEPS_S
    whole_days_s = _DAY_S * math.ceil(span_s / MAX_STEPS / _DAY_S)
    step_s = next((step_s for step_s in steps_s if span_s <= MAX_STEPS * step_s), whole_days_s)
    if step_s >= 60:  # Totals are of whole minutes.
        since_s = first_s if since_s // 60 == first_s // 60 else since_s // 60 * 60
        until_s = now_s if until_s // 60 == now_s // 60 else math.ceil(until_s / 60) * 60
    return series_of(database, cell, since_s, until_s, step_s)


def series_of(database: sqlite3.Connection, cell: str, since_s: float, until_s: float, step_s: int) -> Report:
    """Return the report of a span, with a point for every step."""
    time_s = list(range(int(since_s // step_s) * step_s, math.ceil(until_s), step_s))
    report = Report(
        cell=cell,
        since_s=since_s,
        until_s=until_s,
        totals={},
        controls=0,
        failed_controls=0,
        notes=[],
        step_s=step_s,
        time_s=time_s,
        applying=[None] * len(time_s),
        slices=[],
    )
    steps: dict[int, list[ModeTotals]] = {}
    spells: defaultdict[str, list[Spell]] = defaultdict(list)
    slas: dict[str, tuple[int, Sla]] = {}
    for step, group in groupby(_totals(database, cell, since_s, until_s, step_s), lambda each: each.start_s // step_s):
        modes = steps.get(index := step - int(since_s // step_s), [])
        for totals in group:
            report.controls += totals.controls
            report.failed_controls += totals.failed_controls
            modes += totals.modes
            for slice_ in (slice_ for mode in totals.modes for slice_ in mode.slices):
                slas[slice_.name] = totals.start_s, Sla(*slice_.sla)
                _add_misses(spells[slice_.name], totals.start_s, slice_)
        if modes and index < len(time_s):
            steps[index] = modes = _by_mode(modes)
            applying_ms = sum(mode.reported_ms for mode in modes if mode.applying)
            report.applying[index] = applying_ms / sum(mode.reported_ms for mode in modes)

    whole = _by_mode([mode for modes in steps.values() for mode in modes])
    parts = {"all": whole} | {"applying" if mode.applying else "watching": [mode] for mode in whole}
    report.totals = {part: _cell_figures(modes) for part, modes in parts.items()}
    shown = set(heapq.nlargest(MAX_SLICES, slas, key=lambda name: slas[name][0]))
    if len(shown) < len(slas):
        report.notes.append(f"The span has {len(slas)} slices, of which the last {MAX_SLICES} are shown.")
    totals_by_part = {part: _slice_figures(modes) for part, modes in parts.items()}
    by_step = [_slice_figures(steps.get(index, ())) for index in range(len(time_s))]
    for name in filter(shown.__contains__, slas):
        points = [figures.get(name) for figures in by_step]
        plotted: dict[str, Any] = {key: [each and getattr(each, key) for each in points] for key in _PLOTTED}
        report.slices.append(
            SliceReport(
                name=name,
                sla=slas[name][1],
                totals={part: figures[name] for part, figures in totals_by_part.items() if name in figures},
                spells=heapq.nlargest(WORST_SPELLS, spells[name], key=attrgetter("missed_s")),
                misses=[
                    round(1 - each.attainment, 6) if each and each.attainment is not None else None for each in points
                ],
                **plotted,
            )
        )
    return report


def _totals(database: sqlite3.Connection, cell: str, since_s: float, until_s: float, step_s: int) -> Iterator[Totals]:
    """The span's totals in order: from its entries if the step is under a minute, and else those of whole minutes."""
    if step_s < 60:
        return (totals for run in runs(database, cell, since_s, until_s) for totals in totals_of(run, step_s))
    span = cell, since_s // 60, math.ceil(until_s / 60) - 1
    within = "WHERE cell = ? AND minute BETWEEN ? AND ? ORDER BY minute, id"
    with database:
        database.execute("BEGIN")  # Or a minute that is folded between the two would be missed.
        stored = database.execute(f"SELECT totals FROM minutes {within}", span).fetchall()
        recent = database.execute(f"SELECT minute, first_s, last_s, entries FROM recent {within}", span).fetchall()
    fresh = (totals for run in unpacked(recent) for totals in totals_of(run, 60))
    return heapq.merge((decode_totals(totals) for [totals] in stored), fresh, key=attrgetter("start_s"))


def _add_misses(spells: list[Spell], start_s: int, slice_: SliceTotals) -> None:
    if not (misses := slice_.misses):
        return
    first_s, last_s, worst_s = (start_s + ms / 1000 for ms in (misses.first_ms, misses.last_ms, misses.worst_ms))
    if not spells or first_s - spells[-1].end_s >= SPELL_GAP_S:
        spells.append(Spell(first_s, last_s, 0, worst_s, 0))
    spell = spells[-1]
    spell.start_s, spell.end_s = min(spell.start_s, first_s), max(spell.end_s, last_s)
    spell.missed_s = round(spell.missed_s + slice_.missed_ms / 1000, 3)
    if misses.worst / MISSED > spell.worst_misses:
        spell.worst_s, spell.worst_misses = worst_s, misses.worst / MISSED


def _by_mode(modes: Sequence[ModeTotals]) -> list[ModeTotals]:
    """These totals added up: one for watching and one for applying, where there are any."""
    added = []
    for applying in (False, True):
        if own := [mode for mode in modes if mode.applying is applying]:
            _, *counts, _ = zip(*map(structs.astuple, own), strict=True)
            sums: list[Any] = list(map(sum, counts))
            added.append(ModeTotals(applying, *sums, _by_slice(own)))  # type: ignore[call-arg]
    return added


def _by_slice(modes: Iterable[ModeTotals]) -> list[SliceTotals]:
    """Each slice's totals added up, but for when it missed."""
    named: defaultdict[str, list[SliceTotals]] = defaultdict(list)
    for mode in modes:
        for slice_ in mode.slices:
            named[slice_.name].append(slice_)
    return [
        SliceTotals(
            name=name,
            sla=own[-1].sla,
            reported_ms=sum([each.reported_ms for each in own]),
            idle_ms=sum([each.idle_ms for each in own]),
            overflowed_ms=sum([each.overflowed_ms for each in own]),
            judged_ms=sum([each.judged_ms for each in own]),
            missed_ms=sum([each.missed_ms for each in own]),
            sums=list(map(sum, zip(*[each.sums for each in own], strict=True))),
            counts=list(map(sum, zip(*[each.counts for each in own], strict=True))),
            longest_dl_delay_us=max([each.longest_dl_delay_us for each in own]),
            longest_ul_delay_us=max([each.longest_ul_delay_us for each in own]),
            misses=None,
        )
        for name, own in named.items()
    ]


def _cell_figures(modes: Sequence[ModeTotals]) -> CellFigures:
    scored = sum(mode.scored for mode in modes)
    return CellFigures(
        reported_s=sum(mode.reported_ms for mode in modes) / 1000,
        decisions=sum(mode.decisions for mode in modes),
        fallbacks=sum(mode.fallbacks for mode in modes),
        score=sum(mode.score_sum for mode in modes) / scored if scored else None,
    )


def _slice_figures(modes: Iterable[ModeTotals]) -> dict[str, Figures]:
    return {totals.name: _figures(totals) for totals in _by_slice(modes)}


def _figures(totals: SliceTotals) -> Figures:
    def mean(name: str, unit: int = 1) -> float | None:
        count = totals.counts[index := MEANS.index(name)]
        return round(totals.sums[index] / count / unit, 3) if count else None

    return Figures(
        attainment=round(1 - totals.missed_ms / totals.judged_ms, 9) if totals.judged_ms else None,
        judged_s=totals.judged_ms / 1000,
        idle_s=totals.idle_ms / 1000,
        unknown_s=(totals.reported_ms - totals.judged_ms - totals.idle_ms) / 1000 if any(totals.sla) else 0.0,
        overflowed_s=totals.overflowed_ms / 1000,
        min_prb_ratio=mean("min_prb_ratio"),
        max_prb_ratio=mean("max_prb_ratio"),
        min_in_force=mean("min_in_force"),
        max_in_force=mean("max_in_force"),
        used_prb_percent=mean("used_permille", 10),
        dl_bps=mean("dl_bps"),
        dl_delay_ms=mean("dl_delay_us", 1000),
        longest_dl_delay_ms=totals.longest_dl_delay_us / 1000 or None,
        ul_bps=mean("ul_bps"),
        ul_delay_ms=mean("ul_delay_us", 1000),
        longest_ul_delay_ms=totals.longest_ul_delay_us / 1000 or None,
    )
