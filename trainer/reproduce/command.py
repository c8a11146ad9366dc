"""The `xapp-train reproduce` command."""

import sys
from enum import StrEnum
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from trainer.extra import need_extra
from xapp.errors import BadInput


class Size(StrEnum):
    default = "default"
    paper = "paper"


def reproduce(
    paper: Annotated[str | None, Argument(help="rapo-td3, qgjra or d3qn. The default is all three.")] = None,
    out: Annotated[Path, Option(metavar="DIR", help="The report's folder. Finished runs are kept in it.")] = Path(
        "results"
    ),
    seeds: Annotated[int | None, Option(min=1, max=100, help="Seeds for every experiment, sweeps included.")] = None,
    own: Annotated[
        list[str] | None,
        Option("--with", metavar="METHOD", help="A policy's name or file, or module:callable, to compare. Repeatable."),
    ] = None,
    budget: Annotated[Size, Option(help="How long to train: our shorter budget, or the papers' own.")] = Size.default,
    quick: Annotated[bool, Option("--quick", help="A trial of every experiment, in about two minutes.")] = False,
    jobs: Annotated[int | None, Option(min=1, max=1024, help="Runs at a time. The default is one a core.")] = None,
    dask: Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")] = None,
) -> None:
    """Run the papers' experiments, and write a report of their figures and claims. Run it again to go on."""
    need_extra("reproduce", "joblib", "scipy", "stable_baselines3")
    if dask and not find_spec("distributed"):
        raise BadInput("--dask needs Dask: pip install 'dask[distributed]'")
    if quick and budget is Size.paper:
        raise BadInput("--quick and --budget paper are two budgets. Choose one.")
    if jobs and dask:
        raise BadInput("--jobs counts this machine's cores, and --dask uses a cluster's. Choose one.")
    from trainer.reproduce.budget import BUDGETS
    from trainer.reproduce.study import papers, run

    chosen = BUDGETS["quick" if quick else budget.value]
    try:
        run(papers(paper, chosen.with_seeds(seeds) if seeds else chosen, own or []), out, jobs, dask)
    except KeyboardInterrupt:
        print("Stopped. The finished runs are kept: run the same command to go on.", file=sys.stderr)
        raise Exit(130) from None
