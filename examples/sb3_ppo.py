"""Stable-Baselines3's PPO with features and a reward of its own. docs/tutorial-researcher.md takes it to a gNB."""

import json
from pathlib import Path

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

from trainer.sb3 import Sb3VecEnv


def reward(outcome):
    missed = (outcome.weight * outcome.misses).sum(axis=1)
    return outcome.details["carried_share"] - missed


features = ["prb_share:2", "need_share", "delay", "misses"]
cells = gymnasium.make_vec("simulator:xapp/Ran-v0", 64, features=features, action="both", reward=reward)
env = VecNormalize(Sb3VecEnv(cells), gamma=0.5)
model = PPO("MlpPolicy", env, n_steps=32, batch_size=256, gamma=0.5, seed=0, device="cpu").learn(150_000)


class Actor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.policy = model.policy

    def forward(self, state):
        return self.policy(state, deterministic=True)


torch.onnx.export(Actor().eval(), (torch.zeros(1, *env.observation_space.shape),), "ppo.onnx", dynamo=False)
statistics = {"mean": env.obs_rms.mean.tolist(), "var": env.obs_rms.var.tolist(), "clip": env.clip_obs}
Path("ppo.json").write_text(json.dumps(statistics))
