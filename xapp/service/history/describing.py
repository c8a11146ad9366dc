"""Events as entries. This runs on the event loop for every report, so it only picks values out."""

from typing import Any

from xapp.problems.ran.batch import Cell
from xapp.problems.ran.load import DATA_PRBS, LONGEST_MS
from xapp.problems.ran.messages import RanDecision
from xapp.service.cells.events import Changed, ControlEnded, ControlSent, Event
from xapp.service.cells.status import is_idle, misses_of
from xapp.service.history.entries import MISSED, Change, Control, Entry, Indication, Measured, Outcome
from xapp.service.kpm import KpmRequest
from xapp.wire import Answer


def entry_of(event: Event) -> Entry:
    """Return the entry for an event of an E2 cell."""
    match event:
        case ControlSent():
            return Control(event.time_s, event.control, event.ratios, event.caps, event.seq, event.why)
        case ControlEnded():
            return Outcome(event.time_s, event.control, event.outcome, event.cause)
        case Changed():
            return Change(event.time_s, event.mode, event.what)
    entry = indication_of(event.time_s, event.request, event.answer, event.measured, event.applied)
    entry.undecided = event.undecided
    entry.static = [(slice_.static_min_prb_ratio, slice_.static_max_prb_ratio) for slice_ in event.cell.slices]
    return entry


def indication_of(
    time_s: float, request: KpmRequest, answer: Answer | None, cell: Cell | None, applied: bool
) -> Indication:
    """Return the entry for a report, its answer, and the cell as the engine read it."""
    messages: tuple[Any, Any] = request, answer  # They are encoded with the entry, and read back as Raw.
    entry = Indication(time_s, *messages, request.follows_a_decision, applied, [])
    if answer and cell:
        decision: RanDecision = answer.decision
        entry.slices, entry.fallback = _measured(cell, decision), answer.source == "fallback"
        entry.score = decision.kpis and decision.kpis.score  # type: ignore[assignment]
    return entry


def _measured(cell: Cell, decision: RanDecision) -> list[Measured]:
    report, (downlink, *uplink) = cell.report, cell.links
    counts_prbs = any(sample[1] >= 0 for sample in cell.measurements.samples[0])
    slices = []
    for index, (slice_, quota, load) in enumerate(zip(report.slices, decision.quotas, downlink.slices, strict=True)):
        missed = misses_of(cell, decision, index)
        empty, overflowed = not slice_.ues, load.longest_delay_ms >= LONGEST_MS
        slices.append(
            Measured(
                report.labels[index],
                missed is None and is_idle(cell, index),
                overflowed,
                quota.min_prb_ratio,
                quota.max_prb_ratio,
                slice_.min_prb_ratio,
                slice_.max_prb_ratio,
                None if missed is None else int(MISSED * missed + 0.5),
                int(10 * DATA_PRBS * load.share + 0.5) if empty or (load.present and counts_prbs) else None,
                int(load.throughput_bps) if empty or load.measured else None,
                None if overflowed else int(1000 * load.longest_delay_ms + 0.5) or None,
            )
        )
    for link in uplink:
        for measured, slice_, load in zip(slices, report.slices, link.slices, strict=True):
            measured.ul_bps = int(load.throughput_bps) if load.measured or not slice_.ues else None
            measured.overflowed |= (overflowed := load.longest_delay_ms >= LONGEST_MS)
            measured.ul_delay_us = None if overflowed else int(1000 * load.longest_delay_ms + 0.5) or None
    return slices
