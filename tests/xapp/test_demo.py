import json
import os
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.problems import NAMES
from tests.support.processes import command, environment, eventually, program


@contextmanager
def demo(folder, *options):
    """The process, and its three lines of advice. The user's own settings must not reach its children."""
    variables = environment(TMPDIR=str(folder), COLUMNS="80", XAPP_WATCH_DIR=str(folder / "absent"))
    words = [sys.executable, "-m", "xapp", "demo", "--port", "0", *options]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, env=variables, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process, [process.stdout.readline().strip() for _ in range(9)][1::3]
        finally:
            process.kill()


def family(pid):
    """The living children of a process, or with None all living processes."""
    rows = subprocess.check_output([program("ps", "procps"), "-A", "-o", "pid=,ppid=,stat="], text=True).splitlines()
    return {int(own) for own, parent, state in map(str.split, rows) if state[0] != "Z" and pid in (None, int(parent))}


def test_the_demo_gives_advice_that_works_and_ends_at_ctrl_c(tmp_path):
    with demo(tmp_path) as (process, (address, curl, export)):
        children = family(process.pid)
        url, token = address.split("/#token=")
        with httpx.Client(base_url=url, trust_env=False, verify=False, timeout=60) as http:
            assert "<title>slicing-xapp" in http.get("/").text
            assert http.get("/page/token", headers={"authorization": f"Bearer {token}"}).status_code == 204
            program("curl", "curl")
            answer = subprocess.run(curl, shell=True, capture_output=True, check=True, env={"PATH": os.environ["PATH"]})
            assert json.loads(answer.stdout)["source"] == "policy"
            assert (Path(export.partition("XAPP_DATA_DIR=")[2]) / "token").read_text().strip() == token

            def panels():
                return {panel["problem"]: panel for panel in http.get("/page/live").json()["panels"]}

            eventually(lambda: len(panels()) == len(NAMES))
            for problem, panel in panels().items():
                choices = [choice["name"] for choice in panel["policies"]]
                assert choices[-1] == panel["policy"] == problem
                http.patch(f"/page/demo/{problem}", json={"policy": choices[0]}).raise_for_status()

            def deciding():
                counts = [policy for tick in http.get("/page/live").json()["ticks"] for policy in tick["policies"]]
                return {policy["name"] for policy in counts if policy["decisions"] > policy["fallbacks"]}

            eventually(lambda: deciding() >= {"rapo-td3", "qgjra", "d3qn", "ran"})
            eventually(
                lambda: re.search(
                    r'controls_total{cell="demo",outcome="acknowledged"} [1-9]', http.get("/metrics").text
                )
            )
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    assert len(children) == 2 + len(NAMES)
    assert not children & family(None)
    assert not [*tmp_path.glob("xapp-demo-*")]


def test_a_timed_demo_prints_a_table_that_fits_80_columns(tmp_path):
    with demo(tmp_path, "--seconds", "1") as (process, _):
        children = family(process.pid)
        table = process.stdout.read()
        assert (process.wait(60), process.stderr.read()) == (0, "")
    for problem in NAMES:
        assert re.search(rf"^{problem} +\w+ +[01]\.\d+( +-?\d+\.\d+){{3}} +[\d.]+% +\d+ +\S+", table, re.MULTILINE)
    assert "aoi lower bound" in table
    assert "…" not in table
    assert max(map(len, table.splitlines())) <= 80
    assert not children & family(None)


def test_a_killed_demo_leaves_no_process(tmp_path):
    with demo(tmp_path) as (process, _):
        children = family(process.pid)
        process.kill()
    assert children
    eventually(lambda: not children & family(None))


def test_a_port_in_use_gives_one_clear_line():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = command("xapp", "demo", "--port", port)
    [line] = ended.stderr.splitlines()
    assert (ended.returncode, ended.stdout) == (1, "")
    assert line.startswith(f"error: cannot listen on 127.0.0.1:{port}: Address already in use")
