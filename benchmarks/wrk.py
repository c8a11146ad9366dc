"""Load from wrk, with the server on one core and the load on another."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.scale import scaled

_CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE = ("taskset", "--cpu-list", str(_CORES[0]))
LOAD_CORE = ("taskset", "--cpu-list", str(_CORES[-1]))

_SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open(os.getenv("BODY"), "rb"):read("*a")
function done(summary, latency)
  local e = summary.errors
  io.write(string.format("[%d, %d, %f, %d]\\n", latency:percentile(50), latency:percentile(99),
    summary.requests / summary.duration * 1e6, e.connect + e.read + e.write + e.status + e.timeout))
end
"""
# wrk runs for whole seconds, unless it gets SIGINT.
_STOP_AT_ONCE = """
local ffi = require("ffi")
ffi.cdef("int getpid(void); int kill(int, int);")
function response() ffi.C.kill(ffi.C.getpid(), 2) end
"""


class Load(NamedTuple):
    """The latency percentiles and the rate of one run."""

    p50_us: float
    p99_us: float
    per_s: float


def run_wrk(url: str, body: bytes, connections: int = 1, seconds: int = 2) -> Load:
    """POST one body back to back on each connection. Any failed request is an error."""
    wrk = shutil.which("wrk") or sys.exit("error: the benchmarks need wrk. Install the package of that name.")
    with tempfile.TemporaryDirectory() as folder:
        script, body_file = Path(folder, "post.lua"), Path(folder, "body")
        script.write_text(_SCRIPT + scaled("", _STOP_AT_ONCE))
        body_file.write_bytes(body)
        # A SIGINT that comes before wrk has set its handler must not end it.
        command = [*LOAD_CORE, "env", "--ignore-signal=INT", wrk]
        command += ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", script, url]
        printed = subprocess.run(command, env={**os.environ, "BODY": body_file}, capture_output=True, check=True)
    *figures, failed = json.loads(printed.stdout.splitlines()[-1])
    if failed:
        raise RuntimeError(f"{failed} requests to {url} failed")
    return Load(*figures)


def median(loads: list[Load]) -> Load:
    """Return the median of each figure over several runs."""
    return Load(*(sorted(column)[len(column) // 2] for column in zip(*loads, strict=True)))
