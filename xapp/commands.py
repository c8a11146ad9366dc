"""What the three commands share: `--plugin`, `--version`, and an expected error as one line and a non-zero exit."""

import os
import signal
import sys
import threading
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from xapp import plugins
from xapp.errors import XappError

TIED = "XAPP_EXIT_WITH_STDIN"
"""Set by a parent that holds our standard input open for as long as it lives, so that we end even if it is killed."""


_PLUGIN = typer.Option(
    metavar="MODULE",
    help="A module that adds problems, codecs, worlds or recipes. May be repeated.",
    callback=lambda value: plugins.use(value or ()),
    expose_value=False,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # Imported here, since it would slow the start of every command.

        typer.echo(f"slicing-xapp {version('slicing-xapp')}")
        raise typer.Exit


_VERSION = typer.Option(
    "--version", help="Print the release, and exit.", callback=_print_version, is_eager=True, expose_value=False
)
# Typer makes options only from a function's signature, so a command that is never run holds the shared ones.
_shared = typer.Typer(add_completion=False)


@_shared.command()
def _shared_options(
    plugin: Annotated[list[str] | None, _PLUGIN] = None, version: Annotated[bool, _VERSION] = False
) -> None: ...


class _Group(TyperGroup):
    """A group whose commands all take the shared options. One that has its own `--version`, of a policy, keeps that."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        plugin, version = typer.main.get_command(_shared).params
        self.params = [*self.params, version]
        for command in self.commands.values():
            if not isinstance(command, TyperGroup):
                taken = any(option.opts == version.opts for option in command.params)
                command.params += [plugin] if taken else [plugin, version]


def command_group(summary: str) -> typer.Typer:
    """Return an empty group of commands."""
    return typer.Typer(
        cls=_Group, help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


def run(commands: typer.Typer) -> None:
    """Run the command line, and exit with one line on an expected error."""
    if os.environ.pop(TIED, None):
        threading.Thread(target=_end_with_stdin, daemon=True).start()
    try:
        commands()
    except (XappError, OSError) as error:
        sys.exit(f"error: {error}")


def _end_with_stdin() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
