"""docs/plugins.md: the example package, installed or given by `--plugin`, and plug-ins that are broken."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import simulator.cli
import trainer.cli
import xapp.cli
from simulator.world import get_world
from tests.support.problems import NAMES
from tests.support.processes import Xapp, command, environment, eventually
from trainer.recipe import get_recipes
from xapp import plugins
from xapp.errors import BadInput
from xapp.problems import get_codec, get_problem
from xapp.problems.base import Problem

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples/toy"


def on_path(*folders):
    return {"PYTHONPATH": os.pathsep.join(map(str, (*folders, ROOT))), "PYTHONSAFEPATH": "1"}


def decide(running, *demand_bps):
    return running.http.post("/decide", json={"policy": "toy", "report": {"demand_bps": demand_bps}})


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """The variables of a process for which the example is installed."""
    folder = tmp_path_factory.mktemp("installed")
    source = shutil.copytree(EXAMPLE, folder / "source")  # Building leaves files in it.
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", source], check=True)
    return on_path(folder / "site")


@pytest.fixture(scope="module")
def policy(with_toy, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained") / "toy.onnx"
    done = command("trainer", "run", "toy", "--out", path, **with_toy)
    assert done.returncode == 0, done.stderr
    return path


@pytest.fixture(scope="module")
def serving_toy(with_toy, policy, tmp_path_factory):
    running = Xapp(tmp_path_factory.mktemp("toy"), **with_toy)
    try:
        done = command("xapp", "policy", "push", "toy", policy, XAPP_URL=running.url)
        assert done.returncode == 0, done.stderr
        yield running
    finally:
        running.stop()


@pytest.fixture
def write_plugin(tmp_path, monkeypatch):
    """Writes the module `mine` in the working folder, and forgets it afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv(plugins.VARIABLE, "")
    yield (tmp_path / "mine.py").write_text
    sys.modules.pop("mine", None)
    plugins.warn.cache_clear()


def test_its_policy_is_served_checked_and_described(serving_toy):
    trained_for, too_many = decide(serving_toy, 7e5, 3e5).json(), decide(serving_toy, 1e5, 2e5, 3e5, 4e5).json()
    assert trained_for["source"] == "policy"
    assert trained_for["decision"]["share"] == pytest.approx([0.7, 0.3], abs=0.05)
    assert (too_many["source"], too_many["decision"]["share"]) == ("fallback", [0.25] * 4)
    assert "demand_bps[1]" in decide(serving_toy, 1e5, -1).json()["detail"]

    example = serving_toy.client.policy("toy")["example"]
    assert serving_toy.http.post("/decide", json=example).json()["source"] == "policy"
    assert "ToyReport" in serving_toy.http.get("/openapi.json").text
    listed = [problem["name"] for problem in serving_toy.http.get("/page/about").json()["problems"]]
    assert listed == [*NAMES, "toy"]
    assert listed[:3] == ["backhaul", "cell", "aoi"]


def test_its_nodes_close_the_loop(serving_toy, with_toy):
    options = ("--url", serving_toy.url, "--nodes", 20, "--steps", 15, "--seed", 1, "--deadline", 60, "--json")
    done = command("simulator", "run", "toy", *options, **with_toy)
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["rule_score"] + 0.05 < result["score"] <= result["best_score"]
    assert (result["fallback_share"], result["missed"], result["periods_with_kpis_lost"]) == (0, 0, 0)


def test_it_is_a_gymnasium_environment(with_toy):
    code = """
import gymnasium, simulator
from gymnasium.utils.env_checker import check_env
check_env(gymnasium.make("xapp/Toy-v0", scenario={"queues": 3}).unwrapped)
print(gymnasium.make_vec("xapp/Toy-v0", 5, codec="log-load").reset()[0].shape)"""
    shape = subprocess.check_output([sys.executable, "-c", code], env=environment(**with_toy), text=True)
    assert shape == "(5, 2)\n"


def test_once_shipped_it_joins_the_demo_whose_processes_get_the_plugin(policy, tmp_path):
    # The other policies' loops would only take time.
    shutil.copytree(ROOT / "xapp", tmp_path / "xapp", ignore=shutil.ignore_patterns("*.onnx"))
    shutil.copy(policy, tmp_path / "xapp/shipped")
    done = command("xapp", "demo", "--seconds", 0, "--port", 0, "--plugin", "xapp_toy", **on_path(tmp_path, EXAMPLE))
    assert done.returncode == 0, done.stderr
    assert "toy optimum" in done.stdout


def test_a_stored_policy_waits_for_its_plugin(policy, with_toy, start_xapp, tmp_path, monkeypatch):
    shutil.copytree(EXAMPLE / "xapp_toy", tmp_path / "xapp_toy")
    monkeypatch.chdir(tmp_path)
    data = ("--data-dir", tmp_path / "data")
    running = start_xapp(*data, "--plugin", "xapp_toy", **on_path())
    version = running.client.push("toy", policy.read_bytes())["version"]  # Its validation needs the plug-in too.
    running.stop()

    running = start_xapp(*data, **on_path())
    [reason] = running.client.unavailable()
    assert reason.startswith('policy/toy is unavailable: there is no problem "toy".')
    assert "--plugin" in reason
    assert (decide(running, 7e5, 3e5).status_code, decide(running, 7e5, 3e5).json()["detail"]) == (503, reason)
    assert running.http.post("/decide", json=running.client.policy("cell")["example"]).json()["source"] == "policy"
    running.client.delete("aoi")  # A change sweeps the data folder.
    running.stop()

    running = start_xapp(*data, **with_toy)
    assert running.client.unavailable() == []
    assert decide(running, 7e5, 3e5).json()["version"] == version


def test_a_replica_without_the_plugin_leaves_the_policy_to_the_others(policy, with_toy, start_xapp, redis_server):
    shared = ("--redis", redis_server.url)
    version = start_xapp(*shared, **with_toy).client.push("toy", policy.read_bytes())["version"]
    without = start_xapp(*shared, **on_path())
    assert 'there is no problem "toy"' in decide(without, 7e5, 3e5).json()["detail"]
    without.stop()
    mended = start_xapp(*shared, "--data-dir", without.data_dir, **with_toy)
    assert eventually(lambda: decide(mended, 7e5, 3e5).json().get("version")) == version


def test_broken_plugins_are_logged_and_the_rest_is_served(start_xapp, tmp_path):
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n")
    entries = "[xapp.problems]\nmine = broken:PROBLEM\ncell = broken:PROBLEM\n[xapp.codecs]\ncell = broken:CODECS\n"
    (info / "entry_points.txt").write_text(entries)
    (tmp_path / "broken.py").write_text("raise SystemExit('no licence')")
    running = start_xapp(XAPP_PLUGINS="absent", **on_path(tmp_path))

    assert running.http.post("/decide", json=running.client.policy("cell")["example"]).json()["source"] == "policy"
    assert [problem["name"] for problem in running.http.get("/page/about").json()["problems"]] == NAMES
    assert running.http.get("/openapi.json").status_code == 200
    eventually(lambda: "no licence" in running.log())
    assert {
        'plug-in "broken" (xapp.problems, "mine") cannot be loaded: SystemExit: no licence',
        "plug-in \"absent\" cannot be loaded: ModuleNotFoundError: No module named 'absent'",
        'xapp.problems: "cell" comes from "xapp", so "broken" is passed over',
    } <= {value for line in running.log().splitlines() for value in map(str, json.loads(line).values())}


@pytest.mark.parametrize("app", [xapp.cli.commands, simulator.cli.commands, trainer.cli.app])
def test_every_command_takes_a_plugin(app):
    waiting = [get_command(app)]
    while waiting:
        if hasattr(each := waiting.pop(), "commands"):
            waiting += each.commands.values()
        else:
            assert [option.opts for option in each.params].count(["--plugin"]) == 1, each.name


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent", "plug-in \"mine\" cannot be loaded: ModuleNotFoundError: No module named 'absent'"),
        ("def", "SyntaxError: invalid syntax (mine.py, line 1)"),
        ("PROBLEM = 1", "it needs a dictionary named ENTRY_POINTS"),
        ("ENTRY_POINTS = {'xapp.problem': {}}", 'Did you mean "xapp.problems"?'),
        ("ENTRY_POINTS = {'xapp.problems': {'mine': 1}}", "expected an instance of Problem"),
        ("ENTRY_POINTS = {'xapp.problems': {'mine': 'mine:PROBLEM'}}", "has no attribute 'PROBLEM'"),
        ("ENTRY_POINTS = {'xapp.problems': {'mine': 'xapp.problems.aoi:PROBLEM'}}", 'calls itself "aoi"'),
    ],
)
def test_a_broken_module_is_refused_with_its_cause(write_plugin, code, cause):
    def load():
        plugins.use(["mine"])
        get_world("mine")

    write_plugin(code)
    with pytest.raises(BadInput) as refusal:
        load()
    assert cause in str(refusal.value)


def test_a_module_adds_to_our_problems_and_replaces_nothing(write_plugin, caplog):
    write_plugin("""
from copy import copy
from trainer.recipe import get_recipe
from xapp.problems import get_codec, get_problem

codec, recipe = copy(get_codec(get_problem("aoi"))), get_recipe("aoi", "fair")
codec.name = "mine"
ENTRY_POINTS = {
    "xapp.codecs": {"aoi": {"mine": codec, "d3qn": codec}, "cell": [codec]},
    "xapp.recipes": {"aoi": {"mine": recipe, "tuned": recipe}},
}""")
    ours, aoi = get_recipes("aoi"), get_problem("aoi")
    plugins.use(["mine"])
    assert get_recipes("aoi") == {**ours, "mine": ours["fair"]}
    assert (get_codec(aoi, "mine").name, get_codec(aoi, "d3qn")) == ("mine", aoi.codecs["d3qn"])
    with pytest.raises(BadInput, match='has no codec "mine"'):
        get_codec(get_problem("cell"), "mine")
    assert "expected a dictionary with a Codec for each name" in caplog.text


def test_the_default_difference_is_the_share_that_moves():
    first, second = np.array([[0.5, 0.5], [1, 0], [0, 0]]), np.array([[0.75, 0.25], [0, 1], [0, 0]])
    assert Problem.difference(None, first, second, None).tolist() == [0.25, 1, 0]
    assert Problem.difference(None, (first, first > 0), (first, second > 0), None).tolist() == [0, 0.5, 0]
