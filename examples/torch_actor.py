"""A plain torch actor that sees nine numbers and picks one of a list of splits, trained by REINFORCE on 128 cells.

python torch_actor.py
xapp policy wrap actor.onnx --problem ran --features prb_share,need_share,delay --action splits:10 --out my-actor.onnx
xapp policy push my-actor my-actor.onnx
"""

import gymnasium
import torch
from torch import nn

STEPS = 1_000


class Network(nn.Module):
    def __init__(self, outputs):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(9, 64), nn.Tanh(), nn.Linear(64, outputs))

    def forward(self, state):
        return self.layers(state.log1p())  # The scaling is inside, so it is exported too.


torch.manual_seed(0)
features = ["prb_share", "need_share", "delay"]
envs = gymnasium.make_vec("simulator:xapp/Ran-v0", 128, features=features, action="splits:10")
actor, critic = Network(int(envs.single_action_space.n)), Network(1)
optimiser = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=3e-3)

states, _ = envs.reset(seed=0)
for _ in range(STEPS):
    seen = torch.tensor(states)
    choice = torch.distributions.Categorical(logits=actor(seen))
    actions = choice.sample()
    states, rewards, _, truncated, _ = envs.step(actions.numpy())
    advantage = torch.tensor(rewards) - critic(seen)[:, 0]
    optimiser.zero_grad()
    (advantage**2 - advantage.detach() * choice.log_prob(actions)).mean().backward()
    optimiser.step()
    if truncated.all():
        states, _ = envs.reset()

torch.onnx.export(actor.eval(), (torch.zeros(1, 9),), "actor.onnx")
