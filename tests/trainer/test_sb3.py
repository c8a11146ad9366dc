import gymnasium
import numpy as np

from trainer.sb3 import Sb3VecEnv


def test_an_episodes_last_step_gives_the_next_ones_first_state_and_keeps_its_own():
    ours, plain = (gymnasium.make_vec("simulator:xapp/Backhaul-v0", 2, scenario={"day_periods": 2}) for _ in range(2))
    env, actions = Sb3VecEnv(ours), np.ones((2, 15))
    env.seed(3)
    assert env.reset().tolist() == plain.reset(seed=3)[0].tolist()
    assert not env.step(actions)[2].any()
    states, rewards, done, infos = env.step(actions)
    _, last, first = (plain.step(actions) for _ in range(3))
    assert done.all()
    assert (states.tolist(), rewards.tolist()) == (first[0].tolist(), last[1].astype(np.float32).tolist())
    assert [info["terminal_observation"].tolist() for info in infos] == last[0].tolist()
    assert all(info["TimeLimit.truncated"] for info in infos)
