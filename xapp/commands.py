"""What the three commands share: an expected error is one line and a non-zero exit."""

import sys

import typer

from xapp.errors import XappError


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run(commands: typer.Typer) -> None:
    try:
        commands()
    except (XappError, OSError) as error:
        sys.exit(f"error: {error}")
