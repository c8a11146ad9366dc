"""`xapp-sim gnb`."""

import json
import re
import signal
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Option, echo

from simulator.gnb.agent import Quirks
from simulator.gnb.cells import FIRST_GNB_ID, Results, SimulatedCells
from simulator.gnb.loop import Gnbs
from xapp.e2.address import Address, NoSctp
from xapp.errors import BadInput
from xapp.parsing import quoted
from xapp.problems.base import Json
from xapp.problems.ran import PROBLEM
from xapp.problems.scenario_file import load_scenario

MAX_NODES = 4096


def run_gnbs(
    e2: Annotated[str | None, Option(metavar="URL", help="sctp://HOST:PORT or unix:PATH.")] = None,
    scenario: Annotated[Path | None, Option(help="A TOML file of the problem ran.")] = None,
    print_cells: Annotated[bool, Option("--print-cells", help="Print the xApp's cells.toml, and exit.")] = False,
    name: Annotated[str, Option(help="The cell's name in that file.")] = "sim",
    policy: Annotated[str, Option(help="The policy that steers it, in that file.")] = "ran",
    nodes: Annotated[int, Option(min=1, max=MAX_NODES, help="Independent gNBs, each with one cell.")] = 1,
    gnb_id: Annotated[int, Option(min=0, max=2**22 - MAX_NODES, help="The first gNB's id.")] = FIRST_GNB_ID,
    seed: Annotated[int, Option(min=0, help="Draws the cells and their traffic.")] = 0,
    static: Annotated[list[str] | None, Option(metavar="SLICE=MIN:MAX", help="The gNB's own ratios.")] = None,
    steps: Annotated[int | None, Option(min=1, show_default="no end, or an episode in lockstep")] = None,
    speed: Annotated[float, Option(min=0.001, help="Run at this many times real time.")] = 1.0,
    lockstep: Annotated[bool, Option("--lockstep", help="Run as fast as the xApp answers each report.")] = False,
    no_rlc_metrics: Annotated[bool, Option("--no-rlc-metrics", help="Admit a subscription to UEs, silently.")] = False,
    no_ccc: Annotated[bool, Option("--no-ccc", help="Take only RC controls, as srsRAN before 25.10.")] = False,
    freeze: Annotated[bool, Option("--freeze", help="Stop for good at the first CCC control.")] = False,
    repeats: Annotated[int | None, Option(min=1, max=1000, help="Report the same values so many times.")] = None,
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Run the simulated cell as an E2 node, and print how it truly fared."""
    if e2 is None and not print_cells:
        raise BadInput("give --e2 with the xApp's E2 address, or --print-cells")
    address = Address.parse(e2) if e2 is not None else None
    settings = load_scenario(PROBLEM, scenario)
    settings = replace(settings, repeats=repeats or settings.repeats)
    quirks = Quirks(rlc_metrics=not no_rlc_metrics, ccc=not no_ccc, freezes=freeze)
    cells = SimulatedCells(settings, nodes, seed, quirks, dict(map(_ratios, static or ())), gnb_id)
    if print_cells or address is None:
        echo(cells.cells_toml(name, policy), nl=False)
        return

    results = Results()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        Gnbs(cells, address, None if lockstep else speed, partial(echo, err=True)) as gnbs,
    ):
        try:
            for period in islice(gnbs.periods(), steps or (settings.episode_periods if lockstep else None)):
                results.add(period)
        except NoSctp as error:
            raise NoSctp(f"{error}. Run `sudo modprobe sctp`, or give both ends a unix: address.") from None
    if results.periods:
        result = {"nodes": nodes, "seed": seed, **results.summary()}
        echo(json.dumps(result) if as_json else _text(result))


def _ratios(option: str) -> tuple[str, tuple[int, int]]:
    match = re.fullmatch(r"(.+)=([0-9]{1,3}):([0-9]{1,3})", option)
    if not match or not int(match[2]) <= int(match[3]) <= 100 or not int(match[3]):
        raise BadInput(f"--static {quoted(option)} must be like video=0:60, with a maximum from 1 to 100 percent")
    return match[1], (int(match[2]), int(match[3]))


def _text(result: Json) -> str:
    rows = [("score", result["score"], result["static_score"])]
    rows += [(f"misses, {name}", share, result["static_misses"][name]) for name, share in result["misses"].items()]
    rows += [("Mbit/s", result["carried_bps"] / 1e6, result["static_carried_bps"] / 1e6)]
    width = max(len(row[0]) for row in rows)
    return "\n".join(
        [
            f"{result['nodes']} × {result['periods']} periods, seed {result['seed']}, "
            f"with a control in {result['controlled_share']:.0%} of them",
            f"{'':{width}}  steered   static",
            *(f"{label:{width}} {steered:8.4f} {static:8.4f}" for label, steered, static in rows),
        ]
    )
