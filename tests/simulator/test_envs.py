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


@pytest.mark.parametrize("problem", NAMES)
def test_a_reward_function_gives_each_network_its_own_reward_alone_or_in_a_batch(problem):
    name = f"xapp/{problem.capitalize()}-v0"

    def in_place(outcome):
        outcome.score += 1
        return outcome.score

    def for_one_network(outcome):
        return 1 + outcome.score if outcome.score < np.inf else 0

    sloped = (lambda o: 1 + o.score, lambda o: 1 + o.score.sum(), in_place, for_one_network)
    for function, slope in ((lambda o: 1.0, 0), *((function, 1) for function in sloped)):
        for env in (gymnasium.make(name, reward=function), gymnasium.make_vec(name, 3, reward=function)):
            env.reset(seed=0)
            _, reward, _, _, info = env.step(env.action_space.sample())
            assert np.shape(reward) == np.shape(info["score"])
            assert reward == pytest.approx(1 + slope * info["score"])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda o: o.misses, r"has shape \(2, 3\)"),
        (lambda o: None, "returned None"),
        (lambda o: o.misses[2], "one row"),
    ],
)
def test_a_reward_that_is_no_number_for_each_network_is_explained(function, message):
    envs = SlicingVectorEnv("ran", 2, reward=function)
    envs.reset(seed=0)
    with pytest.raises((BadInput, IndexError), match=message):
        envs.step(envs.action_space.sample())


def test_a_cell_refuses_an_action_with_nan():
    envs = SlicingVectorEnv("ran", 2, action="maximums")
    envs.reset(seed=0)
    with pytest.raises(BadInput, match="NaN"):
        envs.step([[1, 1, 1], [1, np.nan, 1]])


def test_the_outcome_of_ran_agrees_with_the_features_that_the_cell_then_reports():
    outcomes = []
    steady = {"traffic": "steady", "ues": 1, "ue_busy_share": 1, "dl_load": 0.3}
    scenario = {"slices": [steady | {"sst": 1}, steady | {"sst": 2, "dl_load": 0.9}], "prbs": 273}
    features = ["throughput", "offered_load", "prb_share", "delay", "max_ratio"]
    envs = SlicingVectorEnv("ran", 4, scenario, lambda o: outcomes.append(o) or o.score, features=features)
    envs.reset(seed=0)
    states = envs.step(np.tile([0, 1, 0, 0.5], (4, 1)))[0].reshape(4, 2, -1)
    [o] = outcomes
    true = (o.throughput_bps / 1e6, (o.throughput_bps + o.dropped_bps) / 1e6, o.prb_share, o.delay_ms, o.max_ratio)
    assert o.dropped_bps[:, 1].all()
    np.testing.assert_allclose(states, np.stack(true, axis=2), rtol=0.05)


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
