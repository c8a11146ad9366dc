"""`xapp cell`: the cells that a running xApp steers over E2."""

import json
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import msgspec
from typer import Argument, echo

from xapp.cli import history
from xapp.cli.options import AsJson, Url
from xapp.client import DEFAULT_URL, Client
from xapp.commands import command_group
from xapp.errors import Unavailable
from xapp.service.history.entries import Sla
from xapp.text import columns, printable

RESTORE_S = 3.0

commands = command_group("Watch and steer the cells of a running xApp.")

type Json = dict[str, Any]


@commands.command("list")
def list_cells(url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """Every cell, with its link and its SLAs now."""
    with Client(url) as xapp:
        listed = xapp.cells()
    if as_json:
        return echo(json.dumps(listed, indent=2))
    rows = [("NAME", "E2 NODE", "LINK", "MODE", "SLAS", "FAULTS")]
    for cell in listed["cells"]:
        kinds = ", ".join(fault["kind"] for fault in cell["faults"])
        rows.append((cell["name"], cell["e2_node"] or "-", cell["link"], cell["mode"], _slas(cell), kinds or "-"))
    lines = _table(rows) if listed["cells"] else ["There are no cells. Start the xApp with --cells FILE."]
    lines += [
        f"{node['e2_node']} is connected from {node['address']}, and serves no cell." for node in listed["other_nodes"]
    ]
    return _print([*lines, *_faults(listed)])


@commands.command()
def show(name: str, url: Url = DEFAULT_URL, as_json: AsJson = False) -> None:
    """One cell: its link, slices and UEs, and what is wrong with it."""
    with Client(url) as xapp:
        cell = xapp.cell(name)
    if as_json:
        return echo(json.dumps(cell, indent=2))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in cell["controls"].items())
    mode = "applying" if cell["mode"] == "applying" else "watching, so decisions are not sent"
    decider = "the rule decides: " + cell["reason"] if cell["reason"] else cell["version"]
    head = [
        ("cell", f"{cell['name']}, {cell['prbs']} PRBs, a report every {cell['period_ms']} ms"),
        ("link", ", ".join(filter(None, (cell["link"], cell["e2_node"], cell["address"])))),
        ("mode", mode),
        ("policy", ", ".join(filter(None, (cell["policy"], decider)))),
        ("controls", f"by E2SM-{cell['control'].upper()}: {counts}" if cell["control"] else counts),
    ]
    slices = [("SLICE", "SLA", "NOW", "IN FORCE", "DECIDED", "USED", "MBIT/S", "WHY"), *map(_slice, cell["slices"])]
    ues = [("UE", "SLICE", "MBIT/S", "PRBS", "DELAY, MS", "CAP"), *map(_ue, cell["ues"])]
    lines = [*_table(head), "", *_table(slices), *["", *_table(ues)] * bool(cell["ues"])]
    return _print([*lines, *["", *(f"Note: {note}." for note in cell["notes"])] * bool(cell["notes"]), *_faults(cell)])


@commands.command()
def apply(name: str, url: Url = DEFAULT_URL) -> None:
    """Start to send a cell its decisions."""
    with Client(url) as xapp:
        cell = xapp.apply(name)
    _print([f"{name}: applying", *_faults(cell)])


@commands.command()
def watch(name: str, url: Url = DEFAULT_URL) -> None:
    """Stop sending decisions, and restore the static ratios."""
    with Client(url) as xapp:
        cell, deadline_s = xapp.watch(name), time.monotonic() + RESTORE_S
        while not cell["is_static"]:
            if time.monotonic() > deadline_s:
                _print([*_faults(cell)][1:])
                raise Unavailable(f"{name} is watching, but its gNB has not acknowledged the static ratios yet")
            time.sleep(0.05)
            cell = xapp.cell(name)
    _print([f"{name}: watching", *_faults(cell)])


@commands.command()
def assign(
    name: str,
    ue: Annotated[str, Argument(help="The UE's id, as `xapp cell show` gives it.")],
    slice_name: Annotated[str, Argument(metavar="SLICE", help="The slice's name or S-NSSAI.")],
    url: Url = DEFAULT_URL,
) -> None:
    """Tell the xApp which slice a UE is in."""
    with Client(url) as xapp:
        cell = xapp.assign(name, ue, slice_name)
    is_absent = cell["link"] != "down" and all(each["id"] != ue for each in cell["ues"])
    _print([f"{name}: UE {ue} is in {slice_name}" + ", although no such UE is attached now" * is_absent])


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return columns(rows).split("\n")


for command in (history.report, history.why, history.export):
    commands.command()(command)


def _print(lines: list[str]) -> None:
    echo("\n".join(map(printable, lines)))


def _faults(holder: Json) -> Iterator[str]:
    for fault in holder["faults"]:
        yield from ("", f"Fault: {fault['what'].rstrip('.')}.", f"Fix:   {fault['fix']}")


def _slas(cell: Json) -> str:
    statuses = [slice_["status"] for slice_ in cell["slices"]]
    met, missed = statuses.count("met"), statuses.count("missed")
    return f"{met} of {met + missed} met" if met + missed else "-"


def _slice(slice_: Json) -> tuple[str, ...]:
    from xapp.service.history.wording import needs

    sla = needs(msgspec.convert(slice_["sla"], Sla))
    ratios = [
        f"{p['min_prb_ratio']}-{p['max_prb_ratio']}%" if p else "-" for p in (slice_["in_force"], slice_["decided"])
    ]
    used = _number(slice_["prb_percent"], "{:.0f}%")
    rate = _number(slice_["dl_bps"], "{:.2f}", 1e6)
    return slice_["name"], sla, slice_["status"], *ratios, used, rate, slice_["why"] or ""


def _ue(ue: Json) -> tuple[str, ...]:
    figures = (
        _number(ue["dl_bps"], "{:.2f}", 1e6),
        _number(ue["dl_prbs"], "{:g}"),
        _number(ue["dl_delay_ms"], "{:.1f}"),
    )
    return ue["id"], ue["slice"] or "(none)", *figures, _number(ue["max_prb_ratio"], "{:g}%")


def _number(value: float | None, form: str, unit: float = 1) -> str:
    return "-" if value is None else form.format(value / unit)
