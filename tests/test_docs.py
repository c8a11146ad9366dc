"""The manual's links lead somewhere, and its commands, requests and programs work as they are printed."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import simulator.cli
import xapp.cli
from benchmarks.support.traces import row, write_metrics
from tests.support.processes import TOKEN, RedisServer, Xapp, environment, program
from trainer import cli as trainer_cli
from xapp.policy.shipped import shipped_files
from xapp.problems import get_problem
from xapp.problems.scenario_file import load_scenario

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

ELSEWHERE = {
    "own-models.md": "tests/xapp/policy/test_own_models.py",
    "tutorial-operator.md": "tests/test_tutorial_operator.py",
    "tutorial-researcher.md": "tests/test_examples.py",
}
"""Pages whose blocks a test of their own runs."""

NOT_RUN = {
    "make": "it installs packages, and starts this suite or the demo",
    "pip install": "it needs a package registry",
    "source .venv": "the tests' environment is active already",
    "docker": "it needs a Docker engine. tests/deploy runs the same programs without one",
    "jq": "it prepares a file or a request for a RIC",
    "helm": "it needs a cluster. tests/deploy/test_chart.py renders the chart",
    "kubectl": "it needs a cluster",
    "dms_cli": "it needs a RIC",
    "dask": "it listens on a fixed port. tests/trainer/compare runs on a cluster of its own",
    "python -m benchmarks": "it is a timing",
}
ONLY_PARSED = {
    "xapp serve": "it never ends. The pages are given an xApp on a free port",
    "xapp demo": "tests/xapp/test_demo.py runs it",
    "xapp-train compare": "it takes minutes. tests/trainer/compare runs it at a tiny budget",
    "xapp-train reproduce": "it takes minutes. tests/trainer/reproduce runs it at a tiny budget",
}
SHORTER = {
    "xapp-sim run": "--steps 3",
    "xapp-train run ran": "--rounds 1 --scenario short.toml --set scenarios=2 --set critic_steps=30",
    "xapp-train run": "--rounds 1",
    "xapp-train evaluate ran": "--networks 30 --scenario short.toml",
    "xapp-train evaluate": "--networks 30",
}
"""Added to a command. The last of a repeated option wins."""

COMMANDS = {"xapp": xapp.cli.commands, "xapp-sim": simulator.cli.commands, "xapp-train": trainer_cli.app}


def blocks(page):
    found = re.findall(r"^( *)```(sh|python|toml)\n(.*?)^\1```", page.read_text(), re.MULTILINE | re.DOTALL)
    return [(language, textwrap.dedent(text).replace("\\\n", "")) for _, language, text in found]


def starts(line, table):
    return next((start for start in table if re.match(rf"{re.escape(start)}\b", line)), None)


def parse(line):
    name, subcommand, *words = shlex.split(line.removesuffix("&"), comments=True)
    get_command(COMMANDS[name]).commands[subcommand].make_context(subcommand, words)


class Reader:
    """Follows one page from top to bottom, in the working folder."""

    def __init__(self, xapp, redis):
        self._addresses = {r"(http://)?(127\.0\.0\.1|localhost):8080": xapp.url, "redis://127.0.0.1:6379": redis.url}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self._variables = environment(PATH=path, XAPP_URL=xapp.url)
        self._curl = f'curl() {{ {program("curl", "curl")} -sS --fail-with-body "$@"; }}'

    def follow(self, language, text):
        for address, ours in self._addresses.items():
            text = re.sub(address, ours, text)
        if language == "sh":
            self._shell(text)
        elif named := re.match(r"# (\w+\.py), in the working folder", text):
            Path(named[1]).write_text(text)
        else:
            self._run(sys.executable, "-c", text)

    def _shell(self, text):
        script = []
        for line in text.splitlines():
            if start := starts(line, SHORTER):
                line = f"{shlex.join(shlex.split(line, comments=True))} {SHORTER[start]}"
            if starts(line, ONLY_PARSED):
                parse(line)
            elif line.startswith("xapp-train"):
                self._bash(script)
                script = []
                # In this process, so that torch and its exporter start once.
                done = CliRunner().invoke(trainer_cli.app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
                assert done.exit_code == 0, f"{line}\n{done.output}"
            elif not starts(line, NOT_RUN):
                script.append(line)
        self._bash(script)

    def _bash(self, lines):
        if lines:
            self._run("bash", "-eo", "pipefail", "-c", "\n".join([self._curl, *lines]))

    def _run(self, *words):
        done = subprocess.run(words, env=self._variables, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, f"{words[-1]}\n{done.stdout}\n{done.stderr}"
        assert '"source":"fallback"' not in done.stdout, "an example lies outside what its policy was trained for"


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    redis = RedisServer(password="redis-password")
    running = Xapp(tmp_path_factory.mktemp("docs"), "--redis", redis.url, "--max-report-age", 60)
    yield running, redis
    running.stop()
    redis.stop()


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """Holds the files that the pages take for the reader's own."""
    for name in ("policy.onnx", "mine.onnx"):
        shutil.copy(shipped_files()["backhaul"], tmp_path / name)
    (tmp_path / "short.toml").write_text("episode_periods = 3")
    for ue in range(1, 10):
        write_metrics(tmp_path / "multi8", [row(250 * period, 100 * ue, ue) for period in range(12)], ue)
    shutil.copy(ROOT / "tests/simulator/replay/recordings/loop_solo_slice.jsonl", tmp_path / "lab.jsonl")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("XAPP_TOKEN", TOKEN)
    monkeypatch.setenv("XAPP_PLUGINS", "")  # So that a `--plugin` ends with its page.
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    yield
    sys.modules.pop("mine", None)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_a_heading(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], link


def test_every_benchmark_test_and_make_target_that_is_named_exists():
    manual = "\n".join(page.read_text() for page in PAGES)
    named = [f"benchmarks/{name}.py" for name in re.findall(r"-m benchmarks\.(\w+)", manual)]
    assert [path for path in (*named, *ELSEWHERE.values()) if not (ROOT / path).exists()] == []
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"(?:^|`)make ([\w-]+)", manual, re.MULTILINE)) == set(targets)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_command_in_a_sentence_has_the_options_that_it_is_given(page):
    for line in re.findall(r"`(xapp(?:-sim|-train)? [^`]+)`", page.read_text()):
        name, *words = line.split()
        command = get_command(COMMANDS[name])
        while words and hasattr(command, "commands") and not words[0].startswith("-"):
            command = command.commands[words.pop(0)]
        known = {"--help", *(option for each in command.params for option in (*each.opts, *each.secondary_opts))}
        assert {word for word in words if word.startswith("--")} <= known, line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.name not in ELSEWHERE], ids=lambda page: page.name
)
@pytest.mark.usefixtures("readers_folder", "few_networks")
def test_a_page_can_be_followed_from_top_to_bottom(page, servers, start_xapp):
    running, redis = servers
    if any("push" in text for _, text in blocks(page)):
        running = start_xapp()  # What it pushes must not serve the other pages.
    reader = Reader(running, redis)
    for language, text in blocks(page):
        if language == "toml":
            Path("printed.toml").write_text(text)
            load_scenario(get_problem("ran" if page.stem == "ran" else "backhaul"), "printed.toml")
        else:
            reader.follow(language, text)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in PAGES[0].read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_blank_line_ends_each_table(page):
    assert not re.findall(r"^\|.*\|\n([^|\n].*)", page.read_text(), re.MULTILINE)
