"""`xapp-sim replay`, run in this process."""

import json

from typer.testing import CliRunner

from simulator.cli import commands


def run(*arguments):
    return CliRunner().invoke(commands, ["replay", *map(str, arguments)], catch_exceptions=False).stdout


def replayed(*arguments):
    """The one cell's summary, with its results by method."""
    [cell] = json.loads(run(*arguments, "--json"))["cells"]
    return cell | {"results": {result["method"]: result for result in cell["results"]}}
