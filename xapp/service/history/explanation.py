"""Why a decision was made: what was measured, decided, sent and acknowledged."""

import math
import sqlite3
from collections.abc import Iterator
from itertools import chain

from msgspec import msgpack, structs

from xapp.errors import NotFound
from xapp.parsing import quoted
from xapp.service.cells.status import status_of
from xapp.service.history.database import minutes_with_entries, runs
from xapp.service.history.entries import (
    MISSED,
    Change,
    Control,
    Entry,
    Indication,
    Measured,
    Outcome,
    Sla,
    flat_answer,
    slas_of,
)
from xapp.service.history.views import Explanation, SliceDecision

NEAR_S = 60
LOOK_BACK_MINUTES = 60
"""How many recorded minutes are searched for the last decision and the last control."""


def explain(database: sqlite3.Connection, cell: str, at_s: float) -> Explanation:
    """Return the last decision up to `at_s`, or the next one if only that is near. A whole second includes its end."""
    end_s = at_s + 0.999999 if at_s.is_integer() else at_s
    after = [entry for run in runs(database, cell, end_s, end_s + NEAR_S) for entry in run if entry.time_s > end_s]
    earlier, between, decision = _backwards(database, cell, end_s), list[Entry](), None
    for entry in earlier:
        if isinstance(entry, Indication) and entry.slices:
            decision = entry
            break
        between.append(entry)
    timeline = [*([decision] if decision else []), *reversed(between), *after]
    decisions = [entry for entry in timeline if isinstance(entry, Indication) and entry.slices]
    if not decisions:
        raise NotFound(
            f"the history of cell {quoted(cell)} has no decision at or before that time. Single decisions are kept "
            "for --history-days, and `xapp cell report` reaches further back."
        )
    if len(decisions) > 1 and end_s - decisions[0].time_s > NEAR_S:
        del decisions[0]
    decision, *later = decisions
    place = next(index for index, entry in enumerate(timeline) if entry is decision)
    before = chain(reversed(timeline[:place]), earlier)
    answer, last = flat_answer(decision) or {}, next((each for each in between if isinstance(each, Indication)), None)
    return Explanation(
        cell=cell,
        source="e2" if decision.static else "kpm",
        at_s=at_s,
        time_s=decision.time_s,
        applied=decision.applied,
        undecided=last.undecided if last and last.time_s > decision.time_s else None,
        slices=list(
            map(
                _slice_decision,
                decision.slices,
                slas_of(decision),
                [quota["why"] for quota in answer["quotas"]],
                strict=True,
            )
        ),
        events=_events(decision, before, timeline[place + 1 :]),
        next_change_s=next((each.time_s for each in later if _ratios(each) != _ratios(decision)), None),
        request=msgpack.decode(decision.request),
        answer=answer,
    )


def _backwards(database: sqlite3.Connection, cell: str, end_s: float) -> Iterator[Entry]:
    for minute in minutes_with_entries(database, cell, -1, end_s // 60, "DESC", LOOK_BACK_MINUTES):
        entries = [
            entry
            for run in runs(database, cell, 60 * minute, min(end_s, math.nextafter(60 * minute + 60, 0)))
            for entry in run
        ]
        yield from reversed(entries)


def _events(decision: Indication, before: Iterator[Entry], after: list[Entry]) -> list[Control | Outcome | Change]:
    """The decision's control or else the last one, what became of it, and the changes since a minute before."""
    next_s = next((each.time_s for each in after if isinstance(each, Indication) and each.slices), math.inf)
    controls = [each for each in after if isinstance(each, Control) and each.time_s < next_s]
    sent = any(each.seq is not None for each in controls)
    others = [each for each in after if isinstance(each, Outcome | Change)]
    for entry in before:
        is_near = decision.time_s - entry.time_s <= NEAR_S
        if not is_near and (sent or not (decision.applied and decision.static)):
            break
        if isinstance(entry, Control) and not sent:
            controls.append(entry)
            sent = True
        elif isinstance(entry, Outcome) or (isinstance(entry, Change) and is_near):
            others.append(entry)
    others.sort(key=lambda each: each.time_s)
    events: list[Control | Outcome | Change] = [*controls, *(each for each in others if isinstance(each, Change))]
    for control in controls:
        outcomes = (each for each in others if isinstance(each, Outcome) and each.control == control.control)
        events += [each for each in outcomes if each.time_s >= control.time_s][:1]
    return sorted(events, key=lambda each: each.time_s)


def _ratios(decision: Indication) -> list[tuple[int, int]]:
    return [(each.min_prb_ratio, each.max_prb_ratio) for each in decision.slices]


def _slice_decision(measured: Measured, sla: Sla, why: str) -> SliceDecision:
    return SliceDecision(
        name=measured.name,
        sla=sla,
        status=status_of(measured.misses, measured.idle, any(structs.astuple(sla))),
        misses=measured.misses and measured.misses / MISSED,
        used_prb_percent=measured.used_permille and measured.used_permille / 10,
        dl_bps=measured.dl_bps,
        dl_delay_ms=measured.dl_delay_us and measured.dl_delay_us / 1000,
        ul_bps=measured.ul_bps,
        ul_delay_ms=measured.ul_delay_us and measured.ul_delay_us / 1000,
        overflowed=measured.overflowed,
        min_in_force=measured.min_in_force,
        max_in_force=measured.max_in_force,
        min_prb_ratio=measured.min_prb_ratio,
        max_prb_ratio=measured.max_prb_ratio,
        why=why,
    )
