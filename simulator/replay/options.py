"""The options that describe a trace, which replaying and training share."""

from typing import Annotated

from typer import Option

from xapp.problems.cell.scenario import MAX_PRBS

SlicesOption = Annotated[
    list[str] | None, Option("--slice", metavar="NAME=UE,UE", help="Which UEs of a trace are in a slice. Repeat it.")
]
PrbsOption = Annotated[int | None, Option(min=1, max=MAX_PRBS, help="The recorded cell's PRBs.")]
