import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from simulator.envs import SlicingVectorEnv
from tests.support.problems import NAMES
from xapp.errors import BadInput
from xapp.problems import get_problem

EVERY_CODEC = [(problem, codec) for problem in NAMES for codec in get_problem(problem).codecs]


@pytest.mark.parametrize("problem", NAMES)
def test_a_single_environment_passes_gymnasiums_checker(problem):
    check_env(gymnasium.make(f"xapp/{problem.capitalize()}-v0").unwrapped)


@pytest.mark.parametrize(("problem", "codec"), EVERY_CODEC)
def test_a_batch_stays_in_its_spaces_and_repeats_under_a_seed(problem, codec):
    def play(seed):
        envs = gymnasium.make_vec(f"xapp/{problem.capitalize()}-v0", 5, codec=codec)
        envs.action_space.seed(0)
        envs.reset(seed=seed)
        for _ in range(4):
            states, rewards, _, _, info = envs.step(envs.action_space.sample())
            assert states in envs.observation_space
            assert rewards.shape == info["score"].shape == (5,)
        return states.tolist(), rewards.tolist()

    assert play(1) == play(1) != play(2)


def test_an_episode_ends_by_its_time_limit_and_the_next_step_is_a_reset():
    envs = SlicingVectorEnv("backhaul", 2, {"day_periods": 2})
    envs.reset(seed=0)
    steps = [envs.step(np.ones((2, 15))) for _ in range(5)]
    assert [step[3].all() for step in steps] == [False, True, False, False, True]
    assert not any(step[2].any() for step in steps)
    assert [step[1].any() for step in steps] == [True, True, False, True, True]


def test_a_scenario_may_be_a_file_or_a_mapping(tmp_path):
    (tmp_path / "two.toml").write_text("haas = 2")
    for scenario in (tmp_path / "two.toml", str(tmp_path / "two.toml"), {"haas": 2}):
        assert gymnasium.make("xapp/Backhaul-v0", scenario=scenario).observation_space.shape == (33,)


def test_the_reward_is_the_score_unless_another_is_chosen():
    def first_step(reward):
        envs = SlicingVectorEnv("backhaul", 4, reward=reward)
        envs.reset(seed=0)
        return envs.step(np.ones((4, 15)))

    _, rewards, _, _, info = first_step(None)
    assert (rewards == info["score"]).all()
    assert (first_step(lambda outcome: -outcome.score)[1] == -rewards).all()
    assert (first_step("ramp")[1] > 3).all()


def test_actions_outside_the_space_are_clipped():
    envs = SlicingVectorEnv("backhaul", 1)
    envs.reset(seed=0)
    envs.step([[7, -3, 1] + [1] * 12])
    assert envs.world.current_allocation().sum(axis=2)[0] == pytest.approx([5e6, 0, 5e6])


@pytest.mark.parametrize(
    ("options", "hint"),
    [({"reward": "rmap"}, '"ramp"'), ({"codec": "flet"}, '"fleet"'), ({"scenario": {"has": 2}}, '"haas"')],
)
def test_a_misspelt_option_suggests_the_nearest(options, hint):
    with pytest.raises(BadInput, match=f"Did you mean {hint}"):
        SlicingVectorEnv("backhaul", **options)
