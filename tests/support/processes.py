"""Real xApps and real Redis servers for the tests, which skip where a program is missing."""

import shutil
import subprocess
import sys

import pytest

from benchmarks.support import processes
from benchmarks.support.processes import TOKEN, Xapp, environment, eventually, free_port
from xapp.service.options import Options

__all__ = [
    "TOKEN",
    "RedisServer",
    "Xapp",
    "command",
    "environment",
    "eventually",
    "free_port",
    "options_for",
    "program",
]


def program(name, package):
    """The path of a program that a test needs, or a skip that says what to install."""
    return shutil.which(name) or pytest.skip(f"install {package} to run this test")


def command(module, *arguments, **variables):
    """Run `xapp`, `simulator` or `trainer` to its end."""
    words = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(words, env=environment(**variables), capture_output=True, text=True, timeout=300, check=False)


def options_for(data_dir):
    """The options of a `Service` that runs in the test's own process."""
    return Options("127.0.0.1", 0, data_dir, None, None, 1.0, keep_warm=False, busy_poll=False, guard=True, drain_s=0)


class RedisServer(processes.RedisServer):
    def start(self):
        program("redis-server", "redis-server")
        super().start()
