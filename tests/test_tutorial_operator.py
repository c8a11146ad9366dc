"""The operator's tutorial, line by line. Its gNBs are simulated, at ten times real time."""

import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.support.processes import TOKEN, environment, eventually
from tests.test_docs import ROOT, blocks
from tests.test_examples import run

PAGE = ROOT / "docs/tutorial-operator.md"
A_MINUTE = 12
"""Reports."""
SRSRAN_ID = 411
LAB = """
prbs = 52
slices = [
    {sst = 1, sd = "000001", ues = 2, dl_bps = 8e6, ue_busy_share = 1},
    {sst = 2, ues = 1, dl_bps = 2e6, dl_delay_ms = 10, traffic = "frames", ue_busy_share = 1},
]"""
"""The scenario that stands in for the reader's own gNB."""


class Operator:
    """Types the page's commands, and waits where the page says to."""

    def __init__(self, start_xapp, monkeypatch, stack):
        self._start_xapp, self._monkeypatch, self._stack = start_xapp, monkeypatch, stack
        self.printed = {}

    def type(self, line):
        command, _, file = line.partition(" > ")
        if file:
            Path(file).write_text(run(command))
        elif line.startswith("xapp serve"):
            self._stack.close()  # Against the page's advice the gNB stops first, which leaves ratios to restore.
            options = shlex.split(re.sub(r"sctp:\S+", "unix:lab.sock", line))[2:]
            self.xapp = self._start_xapp(*options, "--data-dir", "data")
            self._stack.callback(self.xapp.stop, signal.SIGINT)
            self._monkeypatch.setenv("XAPP_URL", self.xapp.url)
            if "sctp:" in line:
                Path("lab.toml").write_text(LAB)
                self.type(f"xapp-sim gnb --gnb-id {SRSRAN_ID} --scenario lab.toml --e2 unix:lab.sock")
        elif line.startswith("xapp-sim gnb"):
            words = [sys.executable, "-m", "simulator", *shlex.split(line)[1:], "--speed", "10"]
            gnb = self._stack.enter_context(subprocess.Popen(words, env=environment()))
            self._stack.callback(gnb.kill)
            self._wait()
            assert not self.xapp.metric("xapp_cell_controls_total"), "a cell that is watched got a control"
        else:
            self.printed[" ".join(line.split()[:4])] = run(line)
            if line.startswith("xapp cell apply"):
                self._wait()
                assert self.xapp.metric("xapp_cell_controls_total", outcome="acknowledged")

    def _wait(self):
        """Wait until some more reports are in the history."""
        name = self.xapp.client.cells()["cells"][0]["name"]

        def recorded():
            reply = self.xapp.http.get(f"/cells/{name}/report")
            return reply.json()["totals"]["all"]["decisions"] if reply.is_success else 0

        enough = self.xapp.metric("xapp_decisions_total") + A_MINUTE
        eventually(lambda: recorded() >= enough)


def test_the_tutorial_leads_from_nothing_to_a_steered_cell_and_its_report(start_xapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XAPP_TOKEN", TOKEN)
    with ExitStack() as stack:
        operator = Operator(start_xapp, monkeypatch, stack)
        for language, text in blocks(PAGE):
            if language == "toml":
                Path("cells.toml").write_text(text)
            elif not text.startswith("pip"):
                for line in text.splitlines():
                    operator.type(line)
        lab = operator.xapp.client.cell("lab")

    assert (lab["mode"], {ue["id"]: ue["slice"] for ue in lab["ues"]}["2"]) == ("applying", "robots")
    for command, words in {
        "xapp cell show sim": ("NOW", "IN FORCE", "DECIDED", "WHY"),
        "xapp-sim replay sim.jsonl": ("SLA misses", "static ratios"),
        "xapp cell report sim": ("SLA met", "watching", "applying"),
    }.items():
        assert all(word in operator.printed[command] and word in PAGE.read_text() for word in words), command
    assert "robots" in Path("report.html").read_text()
    assert Path("replay.svg").exists()
