"""Runs `xapp` and `xapp-sim` in forks of a process that has imported them, since imports are most of a start's cost.

A fork has its own environment, standard streams, signals and exit status. It tries neither the order of the imports
nor the interpreter's own shutdown, for which a test asks for a new interpreter.
"""

import multiprocessing
import os
import runpy
import signal
import subprocess
import sys
import time
from multiprocessing.connection import Connection

from xapp.policy import validation

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["__main__", __name__, "tests.support.preloaded"])


class Fork:
    """`python -m module arguments`, with as much of `subprocess.Popen` as the tests use. `streams` are three files."""

    def __init__(self, module, arguments, variables, streams):
        ends = [Connection(os.dup(stream.fileno())) for stream in streams]
        given = module, arguments, variables, ends, validation._COMMAND
        self._process = FORKS.Process(target=_run, args=given, daemon=True)
        self._process.start()
        self.pid = self._process.pid
        for end in ends:
            end.close()

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout):
        self._process.join(timeout)
        if self.returncode is None:
            self.kill()
            raise subprocess.TimeoutExpired(self._process.name, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(module, arguments, variables, ends, sandbox):
    validation._COMMAND = sandbox
    for number, end in enumerate(ends):
        with end:
            os.dup2(end.fileno(), number)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Even under nohup.
    sys.argv = [module, *arguments]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
