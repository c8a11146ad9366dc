"""A policy with features of its own decides in the service as it did in the environment."""

import json

import gymnasium
import msgspec
import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from typer.testing import CliRunner

import trainer.cli
from simulator.nodes import Nodes
from simulator.ran.world import RanWorld
from tests.support.policy_files import graph_model
from tests.support.problems import NAMES
from xapp.cli import commands
from xapp.errors import BadInput
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.problems import get_problem
from xapp.problems.ran import PROBLEM
from xapp.problems.targets import Rates, SliceTarget, Targets

WORDS = {"features": "throughput:3,offered_load", "action": "maximums"}
WEIGHTS = np.random.default_rng(0).normal(size=(12, 3)) * np.tile([0.1, 0.1, 0.1, 0.002], 3)[:, None]
CELLS, PERIODS = 8, 6


def xapp_command(*words):
    return CliRunner().invoke(commands, list(map(str, words)), catch_exceptions=False).output


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own-features")
    nodes = [make_node("MatMul", ["state", "weights"], ["raw"]), make_node("Sigmoid", ["raw"], ["action"])]
    onnx.save(graph_model(nodes, {"weights": WEIGHTS}, [12], [3]), folder / "model.onnx")
    words = [f"--{key}={value}" for key, value in WORDS.items()]
    xapp_command("policy", "wrap", folder / "model.onnx", "--problem", "ran", *words, "--out", folder / "own.onnx")
    return folder / "own.onnx"


@pytest.fixture(scope="module")
def policy(path, xapp):
    xapp.client.push("own-features", path.read_bytes())
    return Policy(path.read_bytes())


@pytest.fixture
def world(policy):
    return RanWorld(policy.scenario, CELLS, np.random.default_rng(1))


def test_emulated_nodes_get_the_decisions_that_the_model_made_in_the_environment(xapp, world):
    envs, nodes = gymnasium.make_vec("xapp/Ran-v0", CELLS, **WORDS), Nodes(world, xapp.client, "own-features", "own")
    states, _ = envs.reset(seed=1)
    for _ in range(PERIODS):
        states = envs.step(1 / (1 + np.exp(-states @ WEIGHTS)))[0]
        assert {answer.source for answer in nodes.period().answers} == {"policy"}
        assert world.current_allocation().ratios.tolist() == envs.world.current_allocation().ratios.tolist()
    assert (states[:, 0] != states[:, 2]).any()
    assert len(np.unique(world.current_allocation().ratios)) > 5


def test_a_kpm_caller_that_returns_the_past_can_change_policies_at_any_report(xapp, world):
    world.reset()
    quotas, seen = [{}] * 3, []
    for name in ("ran", "own-features", "own-features", "own-features", "ran"):
        world.step(PROBLEM.rule(world.reports()))
        body = msgspec.to_builtins(world.wire_reports()[0]) | {"policy": name}
        for slice_, quota in zip(body["slices"], quotas, strict=True):
            slice_["past"] = quota.get("past")
        answer = xapp.http.post("/kpm", json=body).json()
        assert answer["source"] == "policy"
        quotas = answer["quotas"]
        seen.append([quota.get("past") for quota in quotas])
    assert seen[0] == seen[4] == [None] * 3
    first, second, third = (np.array([past["throughput"] for past in each]) for each in seen[1:4])
    assert first[:, 1].tolist() == first[:, 0].tolist() == second[:, 1].tolist() != third[:, 1].tolist()
    assert third[:, 1].tolist() == second[:, 0].tolist()


def test_the_past_goes_on_through_a_fallback_and_under_a1_targets(policy, world):
    world.reset()
    cells = world.reports()
    states = policy.codec.encode(cells)
    states[0] = np.nan
    safe = SafePolicy(policy, policy.scenario, (3,))
    fallen, reasons = safe.decide(cells, states=states)
    held, _ = safe.decide(cells, Targets({(1, None): SliceTarget("id", Rates(max_bps=1e6), Rates())}))
    assert list(reasons) == [0]
    assert fallen.past == held.past == policy.decide(cells).past != ()


def test_a_cell_may_list_its_slices_in_another_order_and_rename_one(policy, world):
    world.reset()
    cells, order = world.reports(), [2, 0, 1]
    shuffled = []
    for report in world.wire_reports():
        slices = [report.slices[index] for index in order]
        slices[1] = msgspec.structs.replace(slices[1], name="cameras")
        shuffled.append(msgspec.structs.replace(report, slices=slices))
    assert policy.decide(PROBLEM.stack(shuffled)).ratios.tolist() == policy.decide(cells).ratios[:, order].tolist()


def test_under_other_names_the_slice_with_a_delay_keeps_its_place_and_the_decision_says_so(policy, world):
    world.reset()
    order, renamed = [1, 0, 2], []
    for report in world.wire_reports():
        slices = [msgspec.structs.replace(report.slices[index], name="abc"[index]) for index in order]
        renamed.append(msgspec.structs.replace(report, slices=slices))
    decisions = policy.decide(cells := PROBLEM.stack(renamed))
    assert decisions.ratios.tolist() == policy.decide(world.reports()).ratios[:, order].tolist()
    assert "takes a for video, b for robots, c for bulk" in PROBLEM.write_decisions(decisions, cells)[0].notes[0]


def test_evaluate_measures_what_a_policy_reads_in_any_scenario(path, tmp_path):
    def score(keys):
        (tmp_path / "cell.toml").write_text(f"episode_periods = 4\nqueue_bytes = 100_000\n{keys}")
        words = ["evaluate", str(path), "--networks=30", "--json", f"--scenario={tmp_path / 'cell.toml'}"]
        return json.loads(CliRunner().invoke(trainer.cli.app, words).stdout)["results"][0]

    assert score("") == score('measurements = "all"')


def test_the_api_and_the_command_list_the_files_layout(xapp, path, policy):
    [listed] = json.loads(xapp_command("layout", path, "--json"))["codecs"]
    described = xapp.client.policy("own-features")
    assert listed == described["codec"]
    assert listed["name"] == described["metadata"]["codec"] == "throughput:3,offered_load -> maximums"
    assert described["state_layout"][5] == {"name": "throughput[1][t-1]", "unit": "Mbit/s", "low": 0, "high": 1e4}


@pytest.mark.parametrize("problem", NAMES)
def test_every_number_of_every_codec_is_listed_with_a_unit(problem):
    codecs = json.loads(xapp_command("layout", problem, "--json"))["codecs"]
    assert [codec["name"] for codec in codecs] == list(get_problem(problem).codecs)
    numbers = [number for codec in codecs for number in codec["state"] + codec["action"]]
    assert [number for number in numbers if not number["unit"]] == []
    assert {number["name"] for number in numbers} <= set(xapp_command("layout", problem).split())


def test_wrap_refuses_other_features_than_the_models_and_a_missing_model(path):
    words = ("policy", "wrap", "--problem", "ran", "--features", "throughput", "--out", path.with_name("other.onnx"))
    with pytest.raises(BadInput, match=r"takes states of shape \(12,\).* gives \(3,\).*--features"):
        xapp_command(*words, path.with_name("model.onnx"))
    with pytest.raises(BadInput, match=r'codec "ratios".*--features'):
        xapp_command(*words[:4], *words[6:], path.with_name("model.onnx"))
    with pytest.raises(BadInput, match="give the model to wrap"):
        xapp_command(*words)
