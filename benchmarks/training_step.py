"""CPU time of a RAPO-TD3 training step beside Stable-Baselines3's TD3: python -m benchmarks.training_step

Both have 256-256 networks, batches of 256, one thread, and one update for each step of the same environment. Ours also
keeps a prioritised replay. They take turns, so that they meet the same load.
"""

import statistics
import time

import gymnasium
import torch
from stable_baselines3 import TD3

from trainer.backhaul.rapo import Rapo
from trainer.networks import FAST_FLOAT
from xapp.problems.backhaul.scenario import Scenario

TURNS = 7


def milliseconds(train_round):
    began = time.process_time()
    train_round()
    return (time.process_time() - began) / Rapo.round_steps * 1e3


def main():
    torch.set_num_threads(1)
    rapo = Rapo()
    ours = rapo.start(Scenario(), 0, 100)
    peer = TD3(
        "MlpPolicy",
        gymnasium.make("xapp/Backhaul-v0", reward="ramp"),
        batch_size=rapo.batch_size,
        learning_starts=rapo.learning_starts,
        policy_kwargs={"net_arch": list(rapo.actor_widths)},
        seed=0,
        device="cpu",
    )
    rounds = {"ours": ours.advance, "peer": lambda: peer.learn(Rapo.round_steps, reset_num_timesteps=False)}
    warmup = rapo.learning_starts // Rapo.round_steps + 1
    turns = [[milliseconds(train) for train in rounds.values()] for _ in range(warmup + TURNS)]
    ours_ms, peer_ms = map(statistics.median, zip(*turns[warmup:], strict=True))
    print(f"RAPO-TD3 ({FAST_FLOAT}): {ours_ms:.2f} ms a step")
    print(f"Stable-Baselines3 TD3: {peer_ms:.2f} ms a step, {peer_ms / ours_ms:.2f} times as long")


if __name__ == "__main__":
    main()
