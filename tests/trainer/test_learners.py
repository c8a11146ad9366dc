import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from trainer.compare.methods import Candidate
from trainer.compare.study import Budget
from trainer.evaluation import evaluation_world, play_episode
from trainer.export import TorchPolicy
from trainer.learners import Lookup, learners
from trainer.methods import unaided
from trainer.run import plan_job, policy_file, train
from xapp import plugins
from xapp.policy.validation import validate_policy
from xapp.problems import get_problem

SMALL = {"round_steps": 100, "batch_size": 64, "learning_starts": 64}
ACTOR_CRITIC = SMALL | {"actor_widths": "16", "critic_widths": "32,32", "actor_lr": 3e-3, "critic_lr": 5e-3}
QUICK = {
    "rapo-td3": ACTOR_CRITIC,
    "qgjra": ACTOR_CRITIC,
    "d3qn": SMALL | {"width": 32, "choices": 16, "learning_rate": 5e-3},
    "ppo": {"n_steps": 100, "net_arch": "16", "learning_rate": 5e-3, "batch_size": 200},
}


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The example plug-in's problem and world, without its recipes."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples/toy")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "only_a_world.py").write_text(
        "ENTRY_POINTS = {'xapp.problems': {'toy': 'xapp_toy.problem:PROBLEM'},"
        " 'xapp.worlds': {'toy': 'xapp_toy.world:ToyWorld'}}"
    )
    monkeypatch.setenv(plugins.VARIABLE, "only_a_world")
    yield get_problem("toy")
    get_problem.cache_clear()


def trained(problem, name, rounds, scenario_file=None, **settings):
    *_, state = train(plan_job(problem, name, QUICK[name] | settings, scenario_file, 0, rounds))
    return state


@pytest.mark.parametrize("name", learners("toy"))
def test_it_learns_a_plugins_problem_and_beats_the_even_split(name, toy):
    state = trained("toy", name, 5, gamma=0)
    policy = TorchPolicy(state.training.artifact.actor, "toy", "load")
    learnt, even = (
        np.mean(play_episode(evaluation_world("toy", state.job.scenario, 200), decide).scores)
        for decide in (unaided(policy, state.job.scenario), toy.rule)
    )
    assert learnt > even + 0.03


@pytest.mark.parametrize(
    ("name", "settings", "codec"),
    [
        ("d3qn", {}, "ratios"),
        ("ppo", {"features": "offered_load,delay:2", "action": "splits"}, "offered_load,delay:2 -> splits:10"),
        ("rapo-td3", {"action": "splits", "features": "misses"}, "misses -> splits:10"),
    ],
)
@pytest.mark.usefixtures("few_networks")
def test_it_exports_a_file_for_a_real_cell_whatever_the_kind_of_action(name, settings, codec, tmp_path):
    (tmp_path / "short.toml").write_text("episode_periods = 2")
    steps = {"n_steps": 25} if name == "ppo" else {"round_steps": 10}
    content, evaluation = policy_file(trained("ran", name, 1, tmp_path / "short.toml", **settings, **steps))
    validate_policy(content)
    assert evaluation.results[0].infeasible == 0
    assert f'"codec":"{codec}"'.encode() in content


def test_the_table_of_actions_does_not_hide_nan():
    rows = Lookup([[1, 2], [3, 4]])(torch.tensor([[1.0], [0.0], [torch.nan]]))
    assert rows[:2].tolist() == [[3, 4], [1, 2]]
    assert rows[2].isnan().all()


def test_a_reward_of_ones_own_is_learnt_from_survives_a_checkpoint_and_is_watched_for_changes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_rewards.py").write_text(code := "seven = lambda outcome: 0 * outcome.score + 7\n")
    state = trained("backhaul", "d3qn", 1, reward="my_rewards:seven")
    assert pickle.loads(pickle.dumps(state)).training.advance()["reward"] == state.curve[0]["reward"] == 7

    def planned():
        return Candidate("backhaul", "d3qn,reward=my_rewards:seven").run(state.job.scenario, Budget(1, 1))

    before = planned()
    assert planned() == before
    Path("my_rewards.py").write_text(f"{code}# Changed.")
    assert planned() != before
