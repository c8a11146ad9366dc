"""The programs in examples/ and the researcher's tutorial, run as they are written but with a moment of training."""

import json
import re
import shlex
import sys
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from benchmarks.support.traces import row, write_metrics
from simulator.ran.baselines import no_quotas
from simulator.ran.world import RanWorld
from tests.support.processes import TOKEN, command
from tests.test_docs import COMMANDS, ROOT, blocks
from xapp.policy.policy import Policy

CELLS, PERIODS = 6, 10


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XAPP_TOKEN", TOKEN)


def example(name):
    """An example's commands, from its docstring, and its code."""
    _, docstring, code = (ROOT / "examples" / name).read_text().split('"""', 2)
    return [line for line in docstring.splitlines() if line.startswith("xapp")], code.lstrip()


def execute(code):
    names = {}
    with warnings.catch_warnings(action="ignore"):  # torch's exporters warn of their own internals.
        exec(code, names)
    return names


def run(line, *more):
    name, *words = shlex.split(line)
    done = CliRunner().invoke(COMMANDS[name], [*words, *map(str, more)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_the_tutorials_ppo_scores_over_e2_what_it_scores_in_the_environment(start_xapp):
    page = blocks(ROOT / "docs/tutorial-researcher.md")
    [code] = [text for language, text in page if language == "python"]
    assert code == example("sb3_ppo.py")[1]
    lines = [line for _, text in page for line in text.splitlines() if line.startswith("xapp")]
    wrap, evaluate, print_cells, serve, push, gnb = lines

    names = execute(re.sub(r"learn\([\d_]+\)", "learn(1)", code).replace("n_steps=32", "n_steps=4"))
    run(wrap)
    Path("short.toml").write_text("episode_periods = 2")
    assert "my-ppo" in run(evaluate, "--networks", 30, "--scenario", "short.toml")
    Path("cells.toml").write_text(run(print_cells.partition(">")[0], "--nodes", CELLS))
    xapp = start_xapp(*shlex.split(serve)[2:])
    run(push, "--url", xapp.url)
    done = command("simulator", *shlex.split(gnb)[1:], "--nodes", CELLS, "--steps", PERIODS, "--json")
    assert done.returncode == 0, done.stderr
    assert xapp.metric("xapp_decisions_total", policy="my-ppo", source="policy") >= CELLS * PERIODS
    assert xapp.metric("xapp_decisions_total", source="fallback") == 0

    envs = gymnasium.make_vec("xapp/Ran-v0", CELLS, features=names["features"], action="both")
    states, scores, carried = envs.reset(seed=1)[0], [], []
    for _ in range(PERIODS):
        states, *_, info = envs.step(names["model"].predict(names["env"].normalize_obs(states), deterministic=True)[0])
        scores.append(info["score"])
        carried.append(info["carried_bps"])
    result = json.loads(done.stdout)
    assert (result["score"], result["carried_bps"]) == pytest.approx((np.mean(scores), np.mean(carried)), rel=1e-3)
    assert result["score"] != pytest.approx(result["static_score"], rel=1e-2)


def test_the_torch_actors_file_picks_the_splits_that_the_actor_picks(xapp):
    (wrap, push), code = example("torch_actor.py")
    names = execute(re.sub(r"STEPS = [\d_]+", "STEPS = 2", code))
    run(wrap)
    run(push, "--url", xapp.url)
    picked = names["actor"](torch.tensor(names["states"])).argmax(1).tolist()
    assert Policy(Path("my-actor.onnx").read_bytes()).act(names["states"])[:, 0].tolist() == picked
    assert len(set(picked)) > 1
    assert xapp.http.post("/decide", json=xapp.client.policy("my-actor")["example"]).json()["source"] == "policy"


def test_the_heuristic_is_replayed_and_served_and_beats_no_quotas(start_xapp, monkeypatch):
    (wrap, replay, serve, push), _ = example("by_need.py")
    Path("by_need.py").write_text((ROOT / "examples/by_need.py").read_text())
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("XAPP_PLUGINS", "")  # So that `--plugin` ends with this test.
    monkeypatch.delitem(sys.modules, "by_need", raising=False)
    for ue in (3, 4, 7, 8, 9):
        write_metrics(Path("multi8"), [row(250 * period, 4000, ue) for period in range(12)], ue)
    run(wrap)
    replayed = run(replay)
    assert "by-need.onnx" in replayed
    assert "the rule decided" not in replayed

    xapp = start_xapp(*shlex.split(serve)[2:])
    run(push, "--url", xapp.url)
    assert xapp.http.post("/decide", json=xapp.client.policy("by-need")["example"]).json()["source"] == "policy"

    def score(decide):
        world = RanWorld(policy.scenario, 40, np.random.default_rng(0))
        world.reset()
        return np.mean([world.step(decide(world.reports())).score for _ in range(5)])

    policy = Policy(Path("by-need.onnx").read_bytes())
    assert score(policy.decide) > score(no_quotas)
