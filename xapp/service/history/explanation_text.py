"""A decision's explanation, for a terminal."""

from xapp.service.history.entries import Change, Control, Outcome
from xapp.service.history.times import duration, local
from xapp.service.history.views import Explanation, SliceDecision
from xapp.service.history.wording import delay, needs, rate
from xapp.text import columns, printable

FAR_S = 10
"""A decision further than this from the time that was asked for is pointed out."""


def as_text(explanation: Explanation) -> str:
    """Return the explanation, with its times in this machine's zone."""
    answer, slices = explanation.answer, explanation.slices
    decider = f"policy {answer['policy']}, version {answer['version']}"
    if answer["source"] == "fallback":
        decider = f"the fallback rule in place of {decider}: {answer.get('reason')}"
    head = [f"Cell {explanation.cell} at {local(explanation.time_s)}", f"Decided by {decider}."]
    if abs(gap_s := explanation.at_s - explanation.time_s) > FAR_S:
        side = "before" if gap_s > 0 else "after"
        head.append(f"This decision came {duration(abs(gap_s))} {side} {local(explanation.at_s)}.")
    if explanation.undecided:
        head.append(f"A later report got no decision: {explanation.undecided}.")

    uplink = any(slice_.ul_bps is not None for slice_ in slices)
    rows = [
        [
            "Slice",
            "SLA of a UE",
            "Status, estimated",
            "Throughput",
            "Delay",
            *["Uplink"] * uplink,
            "PRBs used",
            "In force",
            "Decided",
        ]
    ]
    rows += [_row(slice_, uplink) for slice_ in slices]
    reasons = [f"{slice_.name}: {slice_.why}" for slice_ in slices]
    if caps := answer.get("ue_quotas"):
        reasons.append(f"caps: {', '.join(f'UE {cap["ue"]} {cap["max_prb_ratio"]}%' for cap in caps)}")
    reasons += [f"note: {note}" for note in answer.get("notes", ())]

    tail = [_fate(explanation), *(f"{_clock(event.time_s)}  {_event(event)}" for event in explanation.events)]
    if explanation.next_change_s:
        tail.append(f"Other ratios were next decided at {local(explanation.next_change_s, form='%H:%M:%S')}.")
    head_text, reasons_text, tail_text = ("\n".join(map(printable, lines)) for lines in (head, reasons, tail))
    return f"{head_text}\n\n{columns(rows)}\n\n{reasons_text}\n\n{tail_text}\n"


def _row(slice_: SliceDecision, uplink: bool) -> list[str]:
    low, high = ("?" if ratio is None else ratio for ratio in (slice_.min_in_force, slice_.max_in_force))
    return [
        slice_.name,
        needs(slice_.sla),
        f"missed by {slice_.misses:.0%} of UEs" if slice_.misses else slice_.status,
        rate(slice_.dl_bps),
        "overflowed" if slice_.overflowed and slice_.dl_delay_ms is None else delay(slice_.dl_delay_ms),
        *[rate(slice_.ul_bps)] * uplink,
        "-" if slice_.used_prb_percent is None else f"{slice_.used_prb_percent:.0f}%",
        "-" if low == high == "?" else f"{low} to {high}%",
        f"{slice_.min_prb_ratio} to {slice_.max_prb_ratio}%",
    ]


def _fate(explanation: Explanation) -> str:
    if explanation.source == "kpm":
        return "The decision went to the caller of /kpm. Its next report shows what was put in force."
    if not explanation.applied:
        unmeasured = ", or the report measured no UE" * (explanation.answer["source"] == "fallback")
        return f"The decision was not sent, since the cell was watching{unmeasured}."
    seq = explanation.request.get("seq")
    if any(isinstance(event, Control) and event.seq == seq for event in explanation.events):
        return "The cell was applying."
    return "The cell was applying, and sent no control for this decision, as when nothing changes."


def _event(event: Control | Outcome | Change) -> str:
    match event:
        case Control():
            changes = [f"{name} {low} to {high}%" for name, (low, high) in event.ratios.items()]
            changes += [f"UE {ue} at most {cap}%" for ue, cap in event.caps.items()]
            return f"control {event.control} sent: {', '.join(changes)}" + f" ({event.why})" * bool(event.why)
        case Outcome():
            return f"control {event.control} {event.outcome}" + f": {event.cause}" * bool(event.cause)
    return event.what


def _clock(time_s: float) -> str:
    return local(time_s, form="%H:%M:%S.%f")[:-3]
