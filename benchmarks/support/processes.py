"""Real xApps and real Redis servers, as processes on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import httpx
import redis

from xapp.client import Client
from xapp.commands import TIED

TOKEN = "token-for-tests"


def free_port():
    """Return a loopback port that is free now."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=60):
    """The condition's first true value. The limit is far above any real wait, and only ends a failed run."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


def environment(**variables):
    """Return a child's environment: ours without its XAPP_ settings, and `variables`. None removes one."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("XAPP_")}
    return {key: value for key, value in (inherited | {"XAPP_TOKEN": TOKEN} | variables).items() if value is not None}


def interpreted_copy(folder):
    """Copy the package `xapp` into a folder as it is with no C compiler, and return the variables that select it."""
    root = Path(__file__).parents[2]
    shutil.copytree(root / "xapp", Path(folder, "xapp"), ignore=shutil.ignore_patterns("*.so"))
    return {"PYTHONPATH": f"{folder}{os.pathsep}{root}", "PYTHONSAFEPATH": "1"}


class Xapp:
    """`xapp serve` on a free port. `http` sends no token, `admin` and `client` send it."""

    token = TOKEN

    def __init__(self, folder, *options, prefix=(), ready=True, python=sys.executable, **variables):
        folder.mkdir(parents=True, exist_ok=True)
        self.data_dir, self._log = folder / "data", folder / "log"
        self._command = [*prefix, python, "-m", "xapp", "serve", "--data-dir", self.data_dir, *options]
        self._environment = environment(**{TIED: "1"}, **variables)
        self.port = 0
        self.start(ready)

    def start(self, ready=True):
        with self._log.open("w") as log:
            self.process = self._spawn([*map(str, self._command), "--port", str(self.port)], log)
        self.url = eventually(self._serving)
        self.port = int(self.url.rpartition(":")[2])
        connect = partial(httpx.Client, base_url=self.url, timeout=60, verify=False, trust_env=False)
        self.http, self.admin = connect(), connect(headers={"authorization": f"Bearer {TOKEN}"})
        self.client = Client(self.url, TOKEN, timeout_s=60)
        eventually(lambda: self.http.get("/readyz" if ready else "/healthz").status_code == 200)

    def stop(self, ending=signal.SIGKILL):
        for client in (self.http, self.admin, self.client):
            client.close()
        self.process.send_signal(ending)
        self.process.wait(60)
        self.process.stdin.close()
        if not self.process.stdout.closed:
            with self.process.stdout as output:
                output.read()  # The history's workers hold it too, so this waits until they have left the data folder.

    def restart(self):
        self.stop()
        self.start()

    def log(self):
        return self._log.read_text()

    def samples(self):
        """Return every series of /metrics."""
        from prometheus_client.parser import text_string_to_metric_families

        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [sample for family in families for sample in family.samples]

    def metric(self, name, **labels):
        """Return the sum of the series that have these labels."""
        return sum(s.value for s in self.samples() if s.name == name and labels.items() <= s.labels.items())

    def _spawn(self, words, log):
        return subprocess.Popen(words, env=self._environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)

    def _serving(self):
        assert self.process.poll() is None, self.log()
        lines = [line for line in self.log().splitlines(keepends=True) if '"serving"' in line and line.endswith("\n")]
        return lines and json.loads(lines[0])["url"]


class RedisServer:
    """`redis-server` on a free port, which saves no snapshots."""

    def __init__(self, *options, password="", prefix=()):
        self.port = free_port()
        self.url = f"redis://:{password}@127.0.0.1:{self.port}"
        self._command = [*prefix, "redis-server", "--bind", "127.0.0.1", "--port", self.port]
        self._command += ["--save", "", "--requirepass", password, *options]
        self.client = redis.Redis.from_url(self.url, protocol=2, socket_timeout=60)
        self.start()

    def start(self):
        self.process = subprocess.Popen(list(map(str, self._command)), stdout=subprocess.DEVNULL)
        eventually(self._answers)

    def stop(self):
        self.client.connection_pool.disconnect()
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False
