"""docs/own-models.md, run as it is written but with only a moment of training."""

import re
import shlex
import warnings
from pathlib import Path

import gymnasium
import msgspec
import numpy as np
import onnx
import pytest
import torch
from torch import nn

import simulator  # noqa: F401
from tests.support.policy_files import linear_policy
from tests.support.processes import command
from xapp.policy.policy import Policy
from xapp.policy.wrapping import WrapOptions, wrap
from xapp.problems import get_problem

PAGE = (Path(__file__).parents[3] / "docs/own-models.md").read_text()


def block(heading, language):
    return re.search(rf"# {heading}\n.*?```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def visited_states(problem):
    envs = gymnasium.make_vec(f"xapp/{problem.capitalize()}-v0", 16)
    envs.reset(seed=7)
    envs.action_space.seed(7)
    return [envs.step(envs.action_space.sample())[0] for _ in range(5)][-1]


def follow(heading, xapp):
    """Run a section's code and then its commands. Returns the names that the code defines."""
    names = {}
    code = block("Stable-Baselines3", "python") + re.sub(r"learn\([\d_]+\)", "learn(150)", block(heading, "python"))
    # torch warns that its older exporter, the only one that takes PPO, is on its way out.
    with warnings.catch_warnings(action="ignore"):
        exec(code, names)
    for line in block(heading, "sh").splitlines():
        done = command(*shlex.split(line), XAPP_URL=xapp.url)
        assert done.returncode == 0, done.stderr
    return names


def own_actions(names, states):
    if isinstance(model := names["model"], nn.Module):
        return model(torch.tensor(states)).detach().numpy()
    return model.predict(names["env"].normalize_obs(states) if "env" in names else states, deterministic=True)[0]


def roughly(value, margin=1e-6):
    if isinstance(value, dict):
        return {key: roughly(item, 10 if key.endswith("_hz") else margin) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [roughly(item, margin) for item in value]
    return pytest.approx(value, rel=1e-3, abs=margin) if isinstance(value, float) else value


@pytest.mark.parametrize(
    ("heading", "name", "problem"),
    [
        ("TD3", "my-td3", "backhaul"),
        ("PPO, with VecNormalize", "my-ppo", "backhaul"),
        ("DQN", "my-dqn", "aoi"),
        ("A torch module", "my-module", "cell"),
    ],
)
def test_decide_gives_what_the_models_own_predict_gives(xapp, tmp_path, monkeypatch, heading, name, problem):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    states = visited_states(problem)
    actions = own_actions(follow(heading, xapp), states).reshape(len(states), -1).astype(np.float32)
    assert len(np.unique(actions, axis=0)) > 1

    problem = get_problem(problem)
    codec, scenario = next(iter(problem.codecs.values())), problem.scenario_type()
    reports = codec.read(states, scenario, problem.scenario_size(scenario))
    decisions = msgspec.to_builtins(problem.write_decisions(codec.decode(actions, reports), reports))
    for state, decision in zip(states, decisions, strict=True):
        answer = xapp.http.post("/decide", json={"policy": name, "state": state.tolist()}).json()
        assert answer["source"] == "policy"
        assert answer["decision"] == roughly(decision)


def test_a_bare_model_that_is_pushed_gets_the_command_that_wraps_it(xapp, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.load_from_string(linear_policy())
    model.ClearField("metadata_props")
    onnx.save(model, "MODEL.onnx")
    refusal = command("xapp", "policy", "push", "bare", "MODEL.onnx", XAPP_URL=xapp.url)
    assert refusal.returncode == 1
    advice = re.search(r"xapp policy wrap .*\.onnx", refusal.stderr)[0].replace("PROBLEM", "backhaul")
    assert command(*advice.split()).returncode == 0
    assert xapp.client.push("bare", Path("POLICY.onnx").read_bytes())["problem"] == "backhaul"


class Busy(nn.Module):
    """Layers and functions that actors commonly use."""

    def __init__(self):
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(11, 8), nn.LayerNorm(8), nn.SiLU(), nn.Dropout(), nn.Mish(), nn.PReLU())
        self.attend = nn.TransformerEncoderLayer(8, 2, 8, activation="gelu", batch_first=True)
        self.mix = nn.Sequential(nn.Conv1d(4, 4, 3, padding=1), nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.ELU())
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(32, 15), nn.LeakyReLU(), nn.Softplus())

    def forward(self, state):
        local, _ = state.split([44, 17], dim=1)
        hidden = self.mix(self.attend(self.embed(local.reshape(-1, 4, 11).clamp(min=0).log1p())))
        first, second = hidden.chunk(2, dim=2)
        pooled = first.amax(1, keepdim=True).expand_as(first) + first.std(1, keepdim=True) + second.logsumexp(1, True)
        ranked = torch.stack(second.sort(1).values.cumsum(1).unbind(1), 1)
        hidden = torch.cat([pooled, torch.where(ranked > 0, ranked, torch.zeros_like(ranked))], 2)
        return self.head(nn.functional.normalize(hidden, dim=2)).softmax(1)


def test_common_torch_layers_are_allowed(tmp_path):
    torch.manual_seed(0)
    actor, states = Busy().eval(), visited_states("backhaul")
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(actor, (torch.tensor(states),), tmp_path / "a.onnx", dynamo=False, **free)
    problem = get_problem("backhaul")
    policy = Policy(wrap(onnx.load(tmp_path / "a.onnx"), problem, problem.scenario_type(), WrapOptions()))
    assert policy.act(states[:5]) == pytest.approx(actor(torch.tensor(states[:5])).detach().numpy(), abs=1e-5)
