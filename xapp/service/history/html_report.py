"""A report as one HTML file, with its plots as inline SVG. It has no script, and loads nothing."""

import math
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from html import escape
from itertools import groupby

from xapp.service.history.times import DAY_S, duration, local
from xapp.service.history.views import Points, Report, SliceReport
from xapp.service.history.wording import ESTIMATES, Rows, delay, needs, rate, slice_rows, spell_rows, summary
from xapp.text import printable

POLICY = "default-src 'none'; style-src 'unsafe-inline'"
"""The page's Content-Security-Policy."""

_LEFT, _RIGHT, _TOP, _BOTTOM = 78, 470, 8, 128
_TICKS_S = (1, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 14_400, 21_600, 43_200)
_STYLE = """
:root { color-scheme: light dark; --soft: light-dark(#525c69, #a6b0bd); --rule: light-dark(#d9dee6, #39414d) }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 68rem; margin: auto; padding: 1rem; overflow-wrap: break-word }
h2 { margin: 2rem 0 .5rem } p { margin: .3rem 0 } small, .note { color: var(--soft); font: .9rem/1.5 system-ui }
.table { overflow-x: auto; margin: 1rem 0 } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; border-bottom: 1px solid var(--rule); text-align: left; white-space: pre }
td:first-child, td:last-child { white-space: pre-wrap } th, td, figcaption { font-size: .9rem }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); gap: 1rem 2rem }
figure { margin: 0; break-inside: avoid } figcaption span { margin-left: .7rem }
svg text { font-size: 12px; fill: var(--soft) } svg line { stroke: var(--rule) }
svg rect { fill: #2e9e5b; opacity: .14 }
svg path { fill: none; stroke: currentColor; stroke-width: 1.6; stroke-linejoin: round; stroke-linecap: round }
.line0 { color: light-dark(#0b62b8, #6cb2f7) } .line1 { color: light-dark(#b85400, #f5a25d) }
.line2 { color: light-dark(#8a3fa8, #d09be6) }
"""


def as_html(report: Report, zone: tzinfo | None) -> str:
    """Return the page."""
    title = _text(f"Cell {report.cell}")
    body = [f"<h1>{title}</h1>", *(f"<p>{_text(line)}</p>" for line in summary(report, zone))]
    if report.slices:
        body += [_table(slice_rows(report)), f'<p class="note">{_text(ESTIMATES)}</p>']
        if spells := spell_rows(report, zone):
            body += ["<h2>Worst spells</h2>", _table(spells)]
        body.append(
            f'<p class="note">Each point below is a mean over {duration(report.step_s)}. The xApp\'s ratios were in '
            "force where a plot is green, and a line has a gap where nothing is known.</p>"
        )
    for slice_ in report.slices:
        body.append(f"<h2>{_text(slice_.name)} <small>{needs(slice_.sla)}</small></h2>")
        body += ['<div class="plots">', *_plots(report, slice_, zone), "</div>"]
    return (
        '<!doctype html>\n<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">\n'
        f'<meta http-equiv="content-security-policy" content="{POLICY}">\n'
        f"<title>{title}</title><style>{_STYLE}</style>\n{'\n'.join(body)}\n</html>\n"
    )


def _text(text: str) -> str:
    return escape(printable(text))


def _table(rows: Rows) -> str:
    lines = [
        "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in row)
        for tag, row in zip(["th", *["td"] * len(rows)], rows, strict=False)
    ]
    return f'<div class="table"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'


def _plots(report: Report, slice_: SliceReport, zone: tzinfo | None) -> Iterator[str]:
    met = [None if misses is None else 100 * (1 - misses) for misses in slice_.misses]
    ratios = {"minimum in force": slice_.min_in_force, "maximum in force": slice_.max_in_force}
    if not any(map(_is_known, ratios.values())):
        ratios = {"minimum decided": slice_.min_prb_ratio, "maximum decided": slice_.max_prb_ratio}
    percent: Callable[[float], str] = "{:g}%".format
    for title, lines, label, top in (
        ("SLA met", {"estimate": met}, percent, 100),
        ("PRBs", {"used": slice_.used_prb_percent, **ratios}, percent, 100),
        ("Throughput", {"downlink": slice_.dl_bps, "uplink": slice_.ul_bps}, rate, None),
        ("Delay of the worst UE", {"downlink": slice_.dl_delay_ms, "uplink": slice_.ul_delay_ms}, delay, None),
    ):
        if known := {name: points for name, points in lines.items() if _is_known(points)}:
            legend = "".join(f'<span class="line{index}">━ {name}</span>' for index, name in enumerate(known))
            drawing = _drawing(report, list(known.values()), label, top, zone)
            yield (
                f"<figure><figcaption><b>{title}</b>{legend}</figcaption>"
                f'<svg viewBox="0 0 500 150" role="img" aria-label="{title}">{"".join(drawing)}</svg></figure>'
            )


def _is_known(points: Points) -> bool:
    return any(point is not None for point in points)


def _drawing(
    report: Report, lines: Sequence[Points], label: Callable[[float], str], top: float | None, zone: tzinfo | None
) -> Iterator[str]:
    start_s, span_s = report.time_s[0], len(report.time_s) * report.step_s
    highest = top or _round_up(max(point or 0 for line in lines for point in line))

    def x(steps: float) -> str:
        return f"{_LEFT + (_RIGHT - _LEFT) * steps / len(report.time_s):.1f}"

    def y(value: float) -> str:
        return f"{_BOTTOM - (_BOTTOM - _TOP) * min(value / highest, 1):.1f}"

    for first, count in _stretches([share is not None and share >= 0.5 for share in report.applying]):
        width = (_RIGHT - _LEFT) * count / len(report.time_s)
        yield f'<rect x="{x(first)}" y="{_TOP}" width="{width:.1f}" height="{_BOTTOM - _TOP}"/>'
    for value in (0, highest / 2, highest):
        yield f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(value)}" y2="{y(value)}"/>'
        yield f'<text x="{_LEFT - 6}" y="{y(value)}" dy="4" text-anchor="end">{label(value) if value else 0}</text>'
    for time_s, words in _ticks(start_s, span_s, zone):
        at = x((time_s - start_s) / report.step_s)
        yield f'<line x1="{at}" x2="{at}" y1="{_TOP}" y2="{_BOTTOM + 4}"/>'
        yield f'<text x="{at}" y="{_BOTTOM + 17}" text-anchor="middle">{words}</text>'
    for index, line in reversed(list(enumerate(lines))):
        # A point is level across its step, so that one between two gaps shows too.
        path = "".join(
            f"{'M' if step == first else 'L'}{x(step)} {y(line[step] or 0)}H{x(step + 1)}"
            for first, count in _stretches([point is not None for point in line])
            for step in range(first, first + count)
        )
        yield f'<path class="line{index}" d="{path}"/>'


def _stretches(flags: Sequence[bool]) -> Iterator[tuple[int, int]]:
    """The first index and the length of each run of true flags."""
    for flag, group in groupby(range(len(flags)), flags.__getitem__):
        if flag:
            indices = list(group)
            yield indices[0], len(indices)


def _round_up(value: float) -> float:
    power: float = 10.0 ** math.floor(math.log10(value or 1))
    return next(factor * power for factor in (1, 2, 3, 4, 6, 8, 10, 20) if factor * power >= value)


def _ticks(start_s: int, span_s: int, zone: tzinfo | None) -> Iterator[tuple[int, str]]:
    """Up to six round times on the local clock, and their labels."""
    every_s = next((each for each in _TICKS_S if span_s <= 6 * each), DAY_S * math.ceil(span_s / 6 / DAY_S))
    grain_s = math.gcd(every_s, 900)  # Every zone is a whole number of quarters of an hour from UTC.
    for time_s in range(-(-start_s // grain_s) * grain_s, start_s + span_s + 1, grain_s):
        clock_s = datetime.fromtimestamp(time_s, zone).replace(tzinfo=UTC).timestamp()
        if clock_s % every_s == 0:
            form = "%d %b" if clock_s % DAY_S == 0 else "%H:%M:%S" if every_s < 60 else "%H:%M"
            yield time_s, local(time_s, zone, form)
