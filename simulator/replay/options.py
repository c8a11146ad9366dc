"""The options that describe a trace, which replaying and training share."""

import math
from collections.abc import Sequence
from typing import Annotated

from typer import Option

from simulator.replay.slas import Stated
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

_SLA_OPTIONS = {
    "dl_bps": ("--need", "NAME=BPS, such as embb=4e6", 0, math.inf),
    "dl_delay_ms": ("--delay", "NAME=MS from 0.001 to 600000, such as urllc=10", 1e-3, 6e5),
    "weight": ("--weight", "NAME=X from 0 to 1000000, such as urllc=4", 0, 1e6),
}


def read_slas(traces: Sequence[Trace], *given: list[str] | None) -> Stated:
    """Return what the values of `--need`, `--delay` and `--weight`, in that order, state of the traces' slices."""
    slices = {name for trace in traces for name in trace.slices}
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
            if name not in slices:
                raise BadInput(f"{option}: there is no slice {quoted(name)}. {suggest(name, slices)}")
            stated.setdefault(key, {})[name] = value
    return stated
