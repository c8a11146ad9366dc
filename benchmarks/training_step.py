"""CPU time of a RAPO-TD3 training step beside Stable-Baselines3's TD3: python -m benchmarks.training_step

Both have 256-256 networks, batches of 256, one thread, and one update for each step of the same environment. Ours also
keeps a prioritised replay. They take turns, so that they meet the same load.
"""

import statistics
from dataclasses import replace

import gymnasium
import torch
from stable_baselines3 import TD3

from benchmarks.harness import cpu_time_s
from benchmarks.scale import scaled
from benchmarks.tables import record
from trainer.backhaul.rapo import Rapo
from trainer.networks import FAST_FLOAT
from xapp.problems.backhaul.scenario import Scenario

TURNS = scaled(7, 1)
WIDE = Rapo(actor_widths=(256, 256), critic_widths=(256, 256))
RAPO = scaled(WIDE, replace(WIDE, learning_starts=4, round_steps=4))


def main():
    torch.set_num_threads(1)
    ours = RAPO.start(Scenario(), 0, 100)
    peer = TD3(
        "MlpPolicy",
        gymnasium.make("xapp/Backhaul-v0", reward="ramp"),
        batch_size=RAPO.batch_size,
        learning_starts=RAPO.learning_starts,
        policy_kwargs={"net_arch": list(RAPO.actor_widths)},
        seed=0,
        device="cpu",
    )
    rounds = {"ours": ours.advance, "peer": lambda: peer.learn(RAPO.round_steps, reset_num_timesteps=False)}
    warmup = RAPO.learning_starts // RAPO.round_steps + 1
    turns = [[cpu_time_s(train) / RAPO.round_steps * 1e3 for train in rounds.values()] for _ in range(warmup + TURNS)]
    ours_ms, peer_ms = map(statistics.median, zip(*turns[warmup:], strict=True))
    columns = (
        ("RAPO-TD3, ms a step", ".1f"),
        ("Stable-Baselines3's TD3, ms", ".1f"),
        ("Times as fast", ".1f"),
        "Floats",
    )
    record("training_step", columns, [(ours_ms, peer_ms, peer_ms / ours_ms, str(FAST_FLOAT).removeprefix("torch."))])


if __name__ == "__main__":
    main()
