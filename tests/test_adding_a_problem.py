"""docs/architecture.md's "Adding a problem", followed with tests/toy in a copy of the three packages."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import Xapp, command, environment

ROOT = Path(__file__).parents[1]
PLACES = {"problem.py": "xapp/problems/toy", "world.py": "simulator/toy", "recipes.py": "trainer/toy"}


@pytest.fixture(scope="module")
def with_toy(tmp_path_factory):
    """The variables that make a process import the copy."""
    copy = tmp_path_factory.mktemp("checkout")
    for package in ("xapp", "simulator", "trainer"):
        shutil.copytree(ROOT / package, copy / package)
    for name, place in PLACES.items():
        (copy / place).mkdir()
        shutil.copy(ROOT / "tests/toy" / name, copy / place / "__init__.py")
    registry = copy / "xapp/problems/__init__.py"
    registry.write_text(registry.read_text().replace('"aoi"]', '"aoi", "toy"]'))
    return {"PYTHONPATH": str(copy), "PYTHONSAFEPATH": "1"}


@pytest.fixture(scope="module")
def serving_toy(with_toy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    running, policy = Xapp(folder, **with_toy), folder / "toy.onnx"
    try:
        for words in (("trainer", "run", "toy", "--out", policy), ("xapp", "policy", "push", "toy", policy)):
            done = command(*words, XAPP_URL=running.url, **with_toy)
            assert done.returncode == 0, done.stderr
        yield running
    finally:
        running.stop()


def test_its_policy_is_served_checked_and_described(serving_toy):
    def decide(*demand_bps):
        return serving_toy.http.post("/decide", json={"policy": "toy", "report": {"demand_bps": demand_bps}})

    trained_for, too_many = decide(7e5, 3e5).json(), decide(1e5, 2e5, 3e5, 4e5).json()
    assert trained_for["source"] == "policy"
    assert trained_for["decision"]["share"] == pytest.approx([0.7, 0.3], abs=0.05)
    assert (too_many["source"], too_many["decision"]["share"]) == ("fallback", [0.25] * 4)
    assert "demand_bps[1]" in decide(1e5, -1).json()["detail"]

    example = serving_toy.client.policy("toy")["example"]
    assert serving_toy.http.post("/decide", json=example).json()["source"] == "policy"
    assert "ToyReport" in serving_toy.http.get("/openapi.json").text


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
print(gymnasium.make_vec("xapp/Toy-v0", 5).reset()[0].shape)"""
    shape = subprocess.check_output([sys.executable, "-c", code], env=environment(**with_toy), text=True)
    assert shape == "(5, 2)\n"


def test_once_shipped_it_joins_the_demo(serving_toy, with_toy):
    shipped = Path(with_toy["PYTHONPATH"], "xapp/shipped")
    for other in shipped.iterdir():
        other.unlink()  # Their loops would only take time.
    (shipped / "toy.onnx").write_bytes(serving_toy.admin.get("/policies/toy/onnx").content)
    done = command("xapp", "demo", "--seconds", 0, "--port", 0, **with_toy)
    assert done.returncode == 0, done.stderr
    assert "toy optimum" in done.stdout
