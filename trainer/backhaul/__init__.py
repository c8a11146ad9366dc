"""Recipes for `backhaul`: ours, RAPO-TD3, the baselines of its paper, and RAPO-TD3 less each of its ingredients."""

from trainer.backhaul.rapo import Ppo, Rapo
from trainer.backhaul.tuned import Tuned
from trainer.recipe import Recipe

_RAMP_REWARD = "(33) with an eMBB ramp"
_RAMP = "eMBB utility rises from 0.8 to 1.05 of the minimum rate, since (29) as printed pays for starving weak HAAs."
_RAPO_DEPARTURES = (
    "The second soft-max runs across the HAAs for each service, as (13) demands and the prose does not.",
    "An unstable URLLC queue has infinite delay, which the penalty (32) counts as five times the limit.",
    "mMTC success (19), the traffic, the distances and each HAA's last state slot are ours: the paper omits them.",
    "Inputs and rewards are scaled, the critics see the projected shares, and the logits start near a 78/18/4 split.",
    "The discount is 0.5, not 0.99: no decision changes a later period, so a long horizon only adds noise.",
    "It trains for 150 episodes by default, where the paper takes 500.",
)
_PPO_SUMMARY = "The paper's PPO baseline, from Stable-Baselines3, with no projection."
_PPO_DEPARTURES = (
    "It has no soft-max: each share is clipped alone, and the decoder scales them to the band.",
    "It has the inputs, reward and first split of rapo-td3, and no discount.",
)
_TUNED_DEPARTURE = "Not the paper's method: one network asks for each slice's share, and the smallest asks are granted."


def rapo_recipe(summary: str, config: Rapo) -> Recipe:
    """Return a recipe of RAPO-TD3, with those of the departures that its hyperparameters make."""
    departures = tuple(line for line in _RAPO_DEPARTURES if config.gamma != 0.99 or "discount" not in line)
    if config.printed_reward:
        return Recipe(summary, "rapo", "(33) as printed", departures, 150, config)
    return Recipe(summary, "rapo", _RAMP_REWARD, (_RAMP, *departures), 150, config)


RECIPES = {
    "tuned": Recipe(
        "One actor for any fleet, SLA and staleness.",
        "fleet",
        "the expected score (P1)",
        (_TUNED_DEPARTURE,),
        100,
        Tuned(),
    ),
    "rapo-td3": rapo_recipe("RAPO-TD3, for one fleet size.", Rapo()),
    "rapo-td3-printed": rapo_recipe("RAPO-TD3 on the paper's reward as printed.", Rapo(printed_reward=True)),
    "ddpg": rapo_recipe(
        "The paper's DDPG baseline, with the same projection and reward.",
        Rapo(prioritised_replay=False, selective_noise=False).as_ddpg(),
    ),
    "ppo": Recipe(_PPO_SUMMARY, "rapo", _RAMP_REWARD, _PPO_DEPARTURES, 150, Ppo()),
    "rapo-1q": rapo_recipe("RAPO-TD3 with one critic, and no smoothing or delay.", Rapo().as_ddpg()),
    "rapo-no-per": rapo_recipe("RAPO-TD3 with uniform replay.", Rapo(prioritised_replay=False)),
    "rapo-no-gate": rapo_recipe("RAPO-TD3 with fixed weights in place of the gate.", Rapo(gate=False)),
    "rapo-all-noise": rapo_recipe("RAPO-TD3 with noise on every output.", Rapo(selective_noise=False)),
    "rapo-discount": rapo_recipe("RAPO-TD3 with the paper's discount of 0.99.", Rapo(gamma=0.99)),
}
