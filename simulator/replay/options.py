"""The options that describe a trace, which replaying and training share."""

import dataclasses
import math
import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from typer import Option

from simulator.replay.slas import MAX_BPS, Stated
from simulator.traces import Trace
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.ran.scenario import MAX_PRBS

SlicesOption = Annotated[
    list[str] | None, Option("--slice", metavar="NAME=UE,UE", help="Which UEs of a trace are in a slice. Repeat it.")
]
PrbsOption = Annotated[int | None, Option(min=1, max=MAX_PRBS, help="The recorded cell's PRBs.")]
NeedsOption = Annotated[list[str] | None, Option("--need", metavar="NAME=BPS", help="What one UE of a slice needs.")]
DelaysOption = Annotated[list[str] | None, Option("--delay", metavar="NAME=MS", help="When a slice's packets are due.")]
WeightsOption = Annotated[list[str] | None, Option("--weight", metavar="NAME=X", help="What a slice's misses cost.")]
OffersOption = Annotated[
    list[str] | None,
    Option("--offer", metavar="NAME=BPS", help="What a UE of a slice offered while it was held back."),
]
StaticOption = Annotated[
    list[str] | None, Option("--static", metavar="NAME=MIN:MAX", help="A slice's static PRB ratios, in percent.")
]

_SLA_OPTIONS = {
    "dl_bps": ("--need", "NAME=BPS, such as embb=4e6", 0, math.inf),
    "dl_delay_ms": ("--delay", "NAME=MS from 0.001 to 600000, such as urllc=10", 1e-3, 6e5),
    "weight": ("--weight", "NAME=X from 0 to 1000000, such as urllc=4", 0, 1e6),
    "offer_bps": ("--offer", "NAME=BPS from 1 to 1e10, such as bulk=4e7", 1, MAX_BPS),
}


def read_slas(traces: Sequence[Trace], *given: list[str] | None) -> Stated:
    """Return what the values of `--need`, `--delay`, `--weight` and `--offer`, in that order, state of the slices."""
    stated: dict[str, dict[str, float]] = {}
    for (key, (option, form, low, high)), values in zip(_SLA_OPTIONS.items(), given, strict=True):
        for text in values or ():
            name, _, number = text.rpartition("=")
            try:
                value = float(number)
            except ValueError:
                value = math.nan
            if not (name and low <= value <= high and math.isfinite(value)):
                raise BadInput(f"{option}: expected {form}, but got {quoted(text)}")
            stated.setdefault(key, {})[_known(option, name, traces)] = value
    return stated


def with_static(traces: Sequence[Trace], options: list[str] | None) -> list[Trace]:
    """Return the traces with the ratios that `--static` gives. A slice that it does not name keeps its own."""
    given = {}
    for text in options or ():
        found = re.fullmatch(r"(.+)=([0-9]{1,3}):([0-9]{1,3})", text)
        if not (found and int(found[2]) <= int(found[3]) <= 100):
            raise BadInput(f"--static: expected NAME=MIN:MAX from 0 to 100, such as embb=0:60, but got {quoted(text)}")
        given[_known("--static", found[1], traces)] = float(found[2]), float(found[3])
    changed = []
    for trace in traces:
        if not given.keys() & trace.slices:
            changed.append(trace)
            continue
        own = [(0.0, 100.0)] * len(trace.slices) if trace.static_ratios is None else trace.static_ratios.tolist()
        ratios = np.array(list(map(given.get, trace.slices, own, strict=True)))
        if (total := ratios[:, 0].sum()) > 100:
            raise BadInput(f"--static: the minimums of {trace.name} add up to {total:.0f}, but a cell has only 100")
        changed.append(dataclasses.replace(trace, static_ratios=ratios))
    return changed


def _known(option: str, name: str, traces: Sequence[Trace]) -> str:
    if name not in (slices := {name for trace in traces for name in trace.slices}):
        raise BadInput(f"{option}: there is no slice {quoted(name)}. {suggest(name, slices)}")
    return name
