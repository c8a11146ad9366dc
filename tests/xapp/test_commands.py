import subprocess
import sys
from importlib.metadata import version

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import simulator.cli
import trainer.cli
import xapp.cli

OF_A_POLICY = {("policy", name) for name in ("promote", "rollback", "delete")}


def paths(command, words=()):
    yield words
    for name, each in getattr(command, "commands", {}).items():
        yield from paths(each, (*words, name))


@pytest.mark.parametrize("app", [xapp.cli.commands, simulator.cli.commands, trainer.cli.app])
def test_every_command_prints_the_release_unless_version_names_a_policys(app):
    for words in paths(get_command(app)):
        done = CliRunner().invoke(app, [*words, "--version"])
        if words in OF_A_POLICY:
            assert "requires an argument" in done.output
        else:
            assert (done.exit_code, done.output) == (0, f"slicing-xapp {version('slicing-xapp')}\n"), words


def test_the_xapp_command_starts_without_numpy():
    assert subprocess.call([sys.executable, "-c", "import sys, xapp.cli; sys.exit('numpy' in sys.modules)"]) == 0
