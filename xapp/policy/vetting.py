"""Trying a policy file from elsewhere in a child process, so that nothing in it can harm the caller."""

import os
import signal
import subprocess
import sys

from xapp.errors import BadInput, Malformed, TooLarge, Unavailable
from xapp.policy.limits import MAX_FILE_BYTES, TRIAL_CPU_S, TRIAL_WALL_S

__all__ = ["MAX_FILE_BYTES", "vet"]

_COMMAND = [sys.executable, "-P", "-m", "xapp.policy.sandbox"]
_VERDICTS = {BadInput.title: BadInput, Malformed.title: BadInput, TooLarge.title: TooLarge}


def vet(content: bytes) -> None:
    """Return if `Policy(content)` is safe to load and to serve. This blocks, so a server calls it in a thread.

    BadInput and TooLarge are the file's fault. Unavailable is the machine's, and the same file may pass later.
    """
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"the file has {len(content):,} bytes, but a policy file holds at most {MAX_FILE_BYTES:,}")
    # The child has no use for the service's secrets, nor for a pool of BLAS threads.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("XAPP_")}
    environment["OPENBLAS_NUM_THREADS"] = "1"
    try:
        child = subprocess.run(_COMMAND, input=content, capture_output=True, env=environment, timeout=TRIAL_WALL_S)
    except subprocess.TimeoutExpired:
        raise Unavailable(f"the machine was too busy to check the file in {TRIAL_WALL_S} s. Try again.") from None
    except OSError as error:
        raise Unavailable(f"cannot start the process that checks a policy file: {error.strerror}") from None

    if child.returncode == 0:
        return
    title, _, cause = child.stdout.decode(errors="replace").partition("\n")
    if title in _VERDICTS:
        raise _VERDICTS[title](cause)
    if child.returncode == -signal.SIGXCPU:
        raise TooLarge(f"the policy needs too much time: its trial was stopped after {TRIAL_CPU_S} s of CPU time")
    if -child.returncode in (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGBUS, signal.SIGILL):
        raise BadInput(f"the file crashed the process that tried it: {signal.strsignal(-child.returncode)}")
    last_words = child.stderr.decode(errors="replace").strip().rpartition("\n")[2][:300]
    raise Unavailable(f"the check of the file ended early, with status {child.returncode}. {last_words}".strip())
