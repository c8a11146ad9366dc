"""A report in words and rows, which the terminal and the page share."""

import math
from datetime import tzinfo

from xapp.service.history.entries import Sla
from xapp.service.history.times import duration, local
from xapp.service.history.views import Report

type Rows = list[list[str]]

ESTIMATES = (
    "SLA met is the mean share of a slice's active UEs that met it. It is an estimate, since KPM gives only mean "
    "delays. Idle and unknown time are left out of it. Throughput is the whole slice's. Delay is the mean delay of its "
    "worst UE, leaving out the time in which it overflowed: it passed 10 s, or what the gNB can count."
)


def rate(bps: float | None) -> str:
    """Return a throughput with its unit, or a dash if it is not known."""
    if bps is None:
        return "-"
    factor, prefix = next((each for each in ((1e9, "G"), (1e6, "M")) if bps >= 0.9995 * each[0]), (1e3, "k"))
    return f"{bps / factor:.3g} {prefix}bit/s"


def delay(ms: float | None) -> str:
    """Return a delay with its unit, or a dash if it is not known."""
    return "-" if ms is None else f"{ms:.3g} ms" if ms < 999.5 else f"{ms / 1000:.3g} s"


def needs(sla: Sla) -> str:
    """Return an SLA in a few words."""
    downlink, uplink = (
        ", ".join([rate(bps)] * bool(bps) + [delay(ms)] * bool(ms))
        for bps, ms in ((sla.dl_bps, sla.dl_delay_ms), (sla.ul_bps, sla.ul_delay_ms))
    )
    return "; ".join(filter(None, (downlink, uplink and f"uplink {uplink}"))) or "best effort"


def summary(report: Report, zone: tzinfo | None) -> list[str]:
    """Return the sentences that open a report."""
    whole = report.totals["all"]
    lines = [f"From {local(report.since_s, zone)} to {local(report.until_s, zone)}."]
    if not whole.decisions:
        return [*lines, "No decision was recorded in this time.", *report.notes]
    times = [
        f"{mode.capitalize()} for {duration(part.reported_s)}"
        + ("." if part.score is None else f", with a score of {part.score:.3f}.")
        for mode, part in report.totals.items()
        if mode != "all"
    ]
    # The last reports are not yet stored, and each one's time is only about right.
    if (silent_s := report.until_s - report.since_s - whole.reported_s) > 5 + whole.reported_s / 1000:
        times.append(f"Nothing recorded for {duration(silent_s)}.")
    counts = f"Decisions: {whole.decisions:,}, of which the fallback rule made {whole.fallbacks:,}."
    if report.controls or report.failed_controls:
        counts += f" Controls: {report.controls:,}, of which {report.failed_controls:,} were refused or unanswered."
    return [*lines, " ".join(times), counts, *report.notes]


def slice_rows(report: Report) -> Rows:
    """Return headings, and a row for each slice, followed by one for each mode if the span had both."""
    uplink = any(slice_.totals["all"].ul_bps is not None for slice_ in report.slices)
    rows = [["Slice", "SLA of a UE", "SLA met", "Judged", "Idle", "Unknown", "Throughput", "Delay", "Longest"]]
    rows[0] += ["Uplink", "Uplink delay"] * uplink
    for slice_ in report.slices:
        for mode, part in slice_.totals.items():
            if mode == "all" or len(slice_.totals) > 2:
                # Rounded down, so that 100% means no miss.
                met = "-" if part.attainment is None else f"{math.floor(1e4 * part.attainment + 1e-6) / 100:.2f}%"
                rows.append([slice_.name, needs(slice_.sla)] if mode == "all" else [f"  {mode}", ""])
                rows[-1] += [met, *map(duration, (part.judged_s, part.idle_s, part.unknown_s)), rate(part.dl_bps)]
                overflowed = part.overflowed_s and f"overflowed for {duration(part.overflowed_s)}"
                rows[-1] += [delay(part.dl_delay_ms), overflowed or delay(part.longest_dl_delay_ms)]
                rows[-1] += [rate(part.ul_bps), delay(part.ul_delay_ms)] * uplink
    return rows


def spell_rows(report: Report, zone: tzinfo | None) -> Rows:
    """Return headings and each slice's worst spells, or nothing if no slice missed its SLA."""
    rows = [
        [
            slice_.name,
            local(spell.start_s, zone),
            duration(max(spell.end_s - spell.start_s + _period_s(report), spell.missed_s)),
            duration(spell.missed_s),
            f"{spell.worst_misses:.0%} of its UEs at {local(spell.worst_s, zone)}",
        ]
        for slice_ in report.slices
        for spell in slice_.spells
    ]
    return rows and [["Slice", "From", "For", "Missed, per UE", "Worst"], *rows]


def _period_s(report: Report) -> float:
    return report.totals["all"].reported_s / report.totals["all"].decisions
