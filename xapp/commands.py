"""What the three commands share: an expected error is one line and a non-zero exit."""

import os
import signal
import sys
import threading

import typer

from xapp.errors import XappError

TIED = "XAPP_EXIT_WITH_STDIN"
"""Set by a parent that holds our standard input open for as long as it lives, so that we end even if it is killed."""


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run(commands: typer.Typer) -> None:
    if os.environ.pop(TIED, None):
        threading.Thread(target=_end_with_stdin, daemon=True).start()
    try:
        commands()
    except (XappError, OSError) as error:
        sys.exit(f"error: {error}")


def _end_with_stdin() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
