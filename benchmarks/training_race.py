"""How soon `tuned` passes Stable-Baselines3's best `backhaul` score: python -m benchmarks.training_race [--td3]

Every learner has one thread, and is charged CPU time for its set-up and training but not for being scored. The peers
train on the score itself with no discount, scaled inputs, the batched environment, and logits around a sensible split.
PPO takes a minute or so, and --td3 adds about ten.
"""

import sys
import time
from functools import partial
from itertools import islice
from operator import itemgetter

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.envs import SlicingVectorEnv
from trainer import evaluation
from trainer.backhaul import RECIPES
from trainer.export import TorchPolicy
from xapp.problems.backhaul import PROBLEM
from xapp.problems.backhaul.scenario import Scenario

PAPER = PROBLEM.codecs["rapo"]
EVAL_POINTS = 30
NETWORKS = scaled(evaluation.NETWORKS, 4)


def shares(logits):
    """Return the action for these logits. The decoder scales each group to sum to 1: the double soft-max."""
    return np.array([0.78, 0.18, 0.04, *[1.0] * 12]) * np.exp(logits - 1)


class BackhaulVecEnv(VecEnv):
    """The batched environment, as Stable-Baselines3 wants one."""

    def __init__(self, count):
        self.envs = SlicingVectorEnv("backhaul", count)
        super().__init__(count, self.envs.single_observation_space, gymnasium.spaces.Box(-1, 1, (15,)))

    def reset(self):
        return self.envs.reset(seed=1)[0]

    def step_async(self, actions):
        self.actions = actions

    def step_wait(self):
        states, rewards, _, ended, _ = self.envs.step(shares(self.actions))
        rewards = (rewards - 2.8) * 4  # Near zero, where a value network starts.
        if not ended[0]:
            return states, rewards, ended, [{} for _ in states]
        infos = [{"terminal_observation": state, "TimeLimit.truncated": True} for state in states]
        return self.envs.reset()[0], rewards, ended, infos

    def get_attr(self, name, indices=None):
        return [getattr(self.envs, name)] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = None


def score(decide):
    """Return a method's mean score on the evaluation's networks."""
    return evaluation.evaluate("backhaul", Scenario(), {"learner": decide}, NETWORKS).results[0].score


def race(start):
    """Yield (CPU seconds so far, score) at each evaluation point.

    `start` returns a function that trains for a while, and one that decides.
    """
    began = time.process_time()
    train, decide = start()
    spent_s = 0.0
    for _ in range(EVAL_POINTS):
        train()
        spent_s += time.process_time() - began
        yield spent_s, score(decide)
        began = time.process_time()


def peer(algorithm, num_envs, steps, **settings):
    """Start one of Stable-Baselines3's learners, for `race`."""
    env = VecNormalize(BackhaulVecEnv(num_envs), norm_reward=False)
    model = algorithm("MlpPolicy", env, gamma=0, seed=0, device="cpu", **settings)

    def decide(reports):
        logits = model.predict(env.normalize_obs(PAPER.encode(reports)), deterministic=True)[0]
        return PAPER.decode(shares(logits), reports)

    return lambda: model.learn(steps // EVAL_POINTS, reset_num_timesteps=False), decide


def tuned():
    """Start the recipe `tuned`, for `race`."""
    torch.manual_seed(0)
    training = RECIPES["tuned"].config.start(Scenario(), 0, RECIPES["tuned"].rounds)
    return training.advance, TorchPolicy(training.artifact.actor, "backhaul", "fleet").decide


def main(*options):
    torch.set_num_threads(1)
    torch.optim.Adam([torch.zeros(1, requires_grad=True)])  # torch's lazy imports are charged to no one.
    ppo = {"n_steps": scaled(512, 32), "batch_size": 512, "n_epochs": 5, "learning_rate": 1e-3}
    steps = scaled(983_040, 512 * EVAL_POINTS)
    peers = {"PPO": partial(peer, PPO, 16, steps, policy_kwargs={"log_std_init": -1}, **ppo)}
    if "--td3" in options:
        noise = NormalActionNoise(np.zeros(15), np.full(15, 0.2))
        peers["TD3"] = partial(peer, TD3, 1, 100_000, action_noise=noise, policy_kwargs={"net_arch": [256, 256]})
    bests = {name: max(islice(race(start), scaled(None, 1)), key=itemgetter(1)) for name, start in peers.items()}
    rows = [(f"Stable-Baselines3's {name}, at its best", best, seconds) for name, (seconds, best) in bests.items()]
    best = max(reached for _, reached in bests.values())
    for seconds, reached in race(tuned):
        if reached > best:
            rows.append(("`tuned`, as it passes that", reached, seconds))
            record("training_race", ("Learner", ("Score", ".3f"), ("CPU time, s", ".3g")), rows)
            return
    sys.exit(f"tuned did not pass {best:.4f} in {EVAL_POINTS} rounds")


if __name__ == "__main__":
    main(*sys.argv[1:])
