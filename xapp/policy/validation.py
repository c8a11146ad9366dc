"""Validate a policy file in a child process, so that nothing in it can harm the caller."""

import asyncio
import signal
import subprocess
import sys
from subprocess import PIPE

from xapp import plugins
from xapp.errors import BadInput, Malformed, TooLarge, Unavailable
from xapp.policy.limits import MAX_FILE_BYTES, SANDBOX_CPU_S, SANDBOX_WALL_S

_COMMAND = [sys.executable, "-P", "-m", "xapp.policy.sandbox"]
_REFUSALS = {BadInput.title: BadInput, Malformed.title: BadInput, TooLarge.title: TooLarge}


def validate_policy(content: bytes) -> None:
    """Return if `Policy(content)` is safe to load and to serve.

    BadInput and TooLarge are the file's fault. Unavailable is the machine's, and the same file may pass later.
    """
    _raise_on_failure(_start(content), content)


async def validate_in_background(content: bytes) -> None:
    """Run `validate_policy` off the event loop. Cancelling it kills the child, so a shutdown need not wait."""
    child = await asyncio.to_thread(_start, content)
    try:
        await asyncio.to_thread(_raise_on_failure, child, content)
    finally:
        child.kill()


def _start(content: bytes) -> subprocess.Popen[bytes]:
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"the file has {len(content):,} bytes, but a policy file holds at most {MAX_FILE_BYTES:,}")
    try:
        return subprocess.Popen(_COMMAND, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=plugins.child_environment())
    except OSError as error:
        raise Unavailable(f"cannot start the process that checks a policy file: {error.strerror}") from None


def _raise_on_failure(child: subprocess.Popen[bytes], content: bytes) -> None:
    with child:
        try:
            stdout, stderr = child.communicate(content, SANDBOX_WALL_S)
        except subprocess.TimeoutExpired:
            raise Unavailable(f"the machine was too busy to check the file in {SANDBOX_WALL_S} s. Try again.") from None
        finally:
            child.kill()

    if child.returncode == 0:
        return
    title, _, cause = stdout.decode(errors="replace").partition("\n")
    if title in _REFUSALS:
        raise _REFUSALS[title](cause)
    if child.returncode == -signal.SIGXCPU:
        raise TooLarge(f"the policy needs too much time: its trial was stopped after {SANDBOX_CPU_S} s of CPU time")
    if -child.returncode in (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL):
        raise BadInput(f"the file crashed the process that tried it: {signal.strsignal(-child.returncode)}")
    last_line = stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
    raise Unavailable(f"the check of the file ended early, with status {child.returncode}. {last_line}".strip())
