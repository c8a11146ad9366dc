"""Recipes for `backhaul`: ours, RAPO-TD3, the baselines of its paper, and RAPO-TD3 less each of its ingredients."""

from trainer.backhaul.rapo import Ppo, Rapo
from trainer.backhaul.tuned import Tuned
from trainer.recipe import Recipe

_REWARD = "(33), with an eMBB ramp unless printed_reward is set"
_SHARED_DEPARTURES = (
    "Unless printed_reward is set, eMBB utility rises from 0.8 to 1.05 of the minimum rate: (29) starves weak HAAs.",
    "An unstable URLLC queue has infinite delay, which the penalty (32) counts as five times the limit.",
    "mMTC success (19), the traffic, the distances, each HAA's last state slot and the networks' widths are ours.",
    "Inputs and rewards are scaled, and the actor starts near a 78/18/4 split.",
)
_SOFTMAX_DEPARTURE = (
    "The second soft-max runs across the HAAs for each service, as (13) demands, and the critics see its shares."
)
_PPO_DEPARTURES = (
    "Each share is clipped alone, and the decoder scales them to the band.",
    "The paper gives no settings for it. At a discount of 0.99 it takes the learning rate of RAPO-TD3's actor, which"
    " was the best of five settings on a seed that is not judged.",
)
_TUNED_DEPARTURE = "Not the paper's method: one network asks for each slice's share, and the smallest asks are granted."
_TABLE_II = {
    "rounds": 500,
    "gamma": 0.99,
    "actor_lr": 5e-5,
    "critic_lr": 5e-4,
    "tau": 0.005,
    "buffer_size": 300_000,
    "reserved_ratio": 0.0,
}


def rapo_recipe(summary: str, config: Rapo, *more_departures: str, ablation: bool = True) -> Recipe:
    """Return a recipe of RAPO-TD3, or of a variant of it."""
    departures, paper = (*_SHARED_DEPARTURES, _SOFTMAX_DEPARTURE, *more_departures), _TABLE_II | {"batch_size": 256}
    return Recipe(summary, "rapo", _REWARD, departures, 150, config, paper_settings=paper, ablation=ablation)


RECIPES = {
    "tuned": Recipe(
        "One actor for any fleet, SLA and staleness.",
        "fleet",
        "the expected score (P1)",
        (_TUNED_DEPARTURE,),
        100,
        Tuned(),
    ),
    "rapo-td3": rapo_recipe("RAPO-TD3, for one fleet size.", Rapo(), ablation=False),
    "rapo-td3-printed": rapo_recipe("RAPO-TD3 on the paper's reward as printed.", Rapo(printed_reward=True)),
    "ddpg": rapo_recipe(
        "The paper's DDPG baseline, with the same projection and reward.",
        Rapo(prioritised_replay=False, selective_noise=False).as_ddpg(),
        "The paper gives no settings for it. It has RAPO-TD3's, with uniform replay and noise on every output.",
        ablation=False,
    ),
    "ppo": Recipe(
        "The paper's PPO baseline, from Stable-Baselines3, with no projection.",
        "rapo",
        "(33) with an eMBB ramp",
        _SHARED_DEPARTURES + _PPO_DEPARTURES,
        150,
        Ppo(),
        paper_settings=_TABLE_II,
    ),
    "rapo-1q": rapo_recipe("RAPO-TD3 with one critic, and no smoothing or delay.", Rapo().as_ddpg()),
    "rapo-no-per": rapo_recipe("RAPO-TD3 with uniform replay.", Rapo(prioritised_replay=False)),
    "rapo-no-gate": rapo_recipe("RAPO-TD3 with fixed weights in place of the gate.", Rapo(gate=False)),
    "rapo-all-noise": rapo_recipe("RAPO-TD3 with noise on every output.", Rapo(selective_noise=False)),
    "rapo-discount": rapo_recipe("RAPO-TD3 with the paper's discount of 0.99.", Rapo(gamma=0.99)),
}
