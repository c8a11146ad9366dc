"""Real xApps and real Redis servers for the tests, which skip where a program is missing."""

import os
import shutil
import subprocess
import sys
from tempfile import TemporaryFile

import pytest

from benchmarks.support import processes
from benchmarks.support.processes import TOKEN, environment, eventually, free_port
from tests.support.forks import Fork
from xapp.service.options import Options

__all__ = [
    "TOKEN",
    "RedisServer",
    "Xapp",
    "command",
    "environment",
    "eventually",
    "fork_xapp",
    "free_port",
    "options_for",
    "program",
]


def program(name, package):
    """The path of a program that a test needs, or a skip that says what to install."""
    return shutil.which(name) or pytest.skip(f"install {package} to run this test")


def command(module, *arguments, **variables):
    """Run `xapp`, `simulator` or `trainer` to its end, in a fork unless it is to find packages of its own."""
    words, own = [sys.executable, "-m", module, *map(str, arguments)], environment(**variables)
    if "PYTHONPATH" in variables:
        return subprocess.run(words, env=own, capture_output=True, text=True, timeout=300, check=False)
    with TemporaryFile() as stdin, TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        status = Fork(module, words[3:], own, (stdin, stdout, stderr)).wait(300)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(words, status, stdout.read(), stderr.read())


def options_for(data_dir):
    """The options of a `Service` that runs in the test's own process."""
    return Options("127.0.0.1", 0, data_dir, None, None, 1.0, keep_warm=False, busy_poll=False, guard=True, drain_s=0)


class Xapp(processes.Xapp):
    """Runs in a fork, unless it is to have a new interpreter, a `prefix` or packages of its own."""

    def __init__(self, folder, *options, new_interpreter=False, **keywords):
        self._forked = not (new_interpreter or keywords.keys() & {"prefix", "PYTHONPATH"})
        super().__init__(folder, *options, **keywords)

    def _spawn(self, words, log):
        return fork_xapp(self, words, log) if self._forked else super()._spawn(words, log)


def fork_xapp(xapp, words, log):
    """Start an `Xapp`'s command in a fork, without its prefix."""
    (stdin, to_stdin), (from_stdout, stdout) = _pipe(), _pipe()
    with stdin, stdout:
        fork = Fork("xapp", words[words.index("serve") :], xapp._environment, (stdin, stdout, log))
    fork.stdin, fork.stdout = to_stdin, from_stdout
    return fork


def _pipe():
    return map(open, os.pipe(), ("rb", "wb"), strict=True)


class RedisServer(processes.RedisServer):
    def start(self):
        program("redis-server", "redis-server")
        super().start()
