"""A replay's summary as a person reads it: how far to trust it, a table of the methods, and the best static ratios."""

from collections.abc import Iterator

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text
from typer import echo

from simulator.replay.match import SliceMatch
from simulator.replay.results import RatiosBySlice, Summary
from simulator.traces import printable

CLOSE = 0.1
"""A replay matches a recording if each slice's throughput is within this share of it."""
_CLOSE_DELAY = 1.5
_ANY_WIDTH = 10_000  # To fit a table to the terminal, rich would cut its numbers short.


def show(summary: Summary) -> None:
    """Print one cell's summary, or that of several."""
    lines = [f"{summary.name}: {summary.rows:,} rows, {summary.seconds:,.0f} s"]
    if summary.match:
        lines += ["", *_match(summary.match), *filter(None, map(_assumption, summary.match))]
    elif summary.best_static_ratios:
        lines.append("The trace lacks its ratios or its grants, so the replay cannot be checked against it.")
    echo("\n".join(map(printable, lines)))
    Console(width=_ANY_WIDTH).print(_table(summary))
    for label, ratios in (("Static ratios", summary.static_ratios), ("Best static ratios", summary.best_static_ratios)):
        if ratios:
            echo(printable(f"{label}, minimum to maximum: {_ratios(ratios)}"))
    for note in summary.notes:
        echo(f"note: {printable(note)}")


def _match(slices: list[SliceMatch]) -> Iterator[str]:
    worst = max(slices, key=lambda each: abs(each.error))
    if abs(worst.error) <= CLOSE:
        yield f"Under the recorded ratios, the replay matches each slice's throughput to within {abs(worst.error):.1%}."
    else:
        yield (
            f"Under the recorded ratios, the replay does not match: slice {worst.slice} is off by {worst.error:+.0%}. "
            "Do not rely on the table. Check the cell's size, and that the gNB obeyed its ratios."
        )
    for each in slices:
        line = f"  {each.slice}: {each.recorded_bps / 1e6:.2f} Mbit/s recorded, {each.replayed_bps / 1e6:.2f} replayed"
        if (real_ms := each.recorded_delay_ms) and (replayed_ms := each.replayed_delay_ms):
            arrivals = f"a frame every {each.frame_ms} ms" if each.frame_ms else "evenly spaced packets"
            line += f"; a delay of {real_ms:.1f} ms recorded, {replayed_ms:.1f} replayed with {arrivals}"
            if not 1 / _CLOSE_DELAY <= replayed_ms / real_ms <= _CLOSE_DELAY:
                line += ", so its misses are uncertain"
        elif each.replayed_delay_ms:
            line += (
                "; no delay was recorded, so its packets come evenly spaced, and may look more punctual than they are"
            )
        yield line


def _assumption(slice_: SliceMatch) -> str | None:
    if not slice_.assumed_bps:
        return None
    share = slice_.assumed_share
    when = "throughout" if share == 1 else f"in {max(min(share, 0.99), 0.01):.0%} of its reports"
    return (
        f"Slice {slice_.slice} was held back {when}, so the recording cannot show what it offered then. "
        f"The replay assumes {slice_.assumed_bps / 1e6:.1f} Mbit/s for a UE that queued: --offer sets it."
    )


def _table(summary: Summary) -> Table:
    heads = ["SLA misses", *(f"of {name}" for name in summary.offered_bits)]
    heads += [*(f"delay of {name}" for name in summary.results[0].delay_ms_by_slice), "unmet demand", "Mbit/s"]
    table = Table("", box=box.SIMPLE_HEAD)
    for head in heads:
        table.add_column(Text(printable(head)), justify="right")
    for result in summary.results:
        table.add_row(
            Text(printable(result.method)),
            *(f"{share:.1%}" for share in (result.misses, *result.misses_by_slice.values())),
            *(f"{delay_ms:.1f} ms" if delay_ms else "" for delay_ms in result.delay_ms_by_slice.values()),
            f"{result.unmet:.1%}",
            f"{result.carried_bps / 1e6:.2f}",
        )
    return table


def _ratios(ratios: RatiosBySlice) -> str:
    return ", ".join(f"{name} {own['min_prb_ratio']} to {own['max_prb_ratio']}" for name, own in ratios.items())
