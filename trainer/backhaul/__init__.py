"""Recipes for `backhaul`."""

from dataclasses import replace

from trainer.backhaul.baselines import baselines
from trainer.backhaul.rapo import Rapo
from trainer.backhaul.tuned import Tuned
from trainer.recipe import Recipe

_EPISODES = 150
_RAMP = "eMBB utility rises from 0.8 to 1.05 of the minimum rate, since (29) as printed pays for starving weak HAAs."
_RAPO_DEPARTURES = (
    "The second soft-max runs across the HAAs for each service, as (13) demands and the prose does not.",
    "An unstable URLLC queue has infinite delay, which the penalty (32) counts as five times the limit.",
    "mMTC success (19), the traffic, the distances and each HAA's last state slot are ours: the paper omits them.",
    "Inputs and rewards are scaled, the critics see the projected shares, and the logits start near a 78/18/4 split.",
    "The discount is 0.5, not 0.99: no decision changes a later period, so a long horizon only adds noise.",
    "It trains for 150 episodes by default, where the paper takes 500.",
)


def rapo_recipe(summary: str, rapo: Rapo) -> Recipe:
    if rapo.printed_reward:
        return Recipe(summary, "rapo", "(33) as printed", _RAPO_DEPARTURES, _EPISODES, rapo.start)
    return Recipe(summary, "rapo", "(33) with an eMBB ramp", (_RAMP, *_RAPO_DEPARTURES), _EPISODES, rapo.start)


_PAPER = Rapo()

RECIPES = {
    "tuned": Recipe(
        "One actor for any fleet, SLA and staleness.",
        "fleet",
        "the expected score (P1)",
        ("Not the paper's method: one network asks for each slice's share, and the smallest asks are granted.",),
        100,
        Tuned().start,
    ),
    "rapo-td3": rapo_recipe("RAPO-TD3, for one fleet size.", _PAPER),
    "rapo-td3-printed": rapo_recipe("RAPO-TD3 on the paper's reward as printed.", replace(_PAPER, printed_reward=True)),
    "ddpg": rapo_recipe(
        "The paper's DDPG baseline, with the same projection and reward.",
        replace(_PAPER, td3=replace(_PAPER.td3.as_ddpg(), prioritised=False), selective_noise=False),
    ),
}
RECIPES |= baselines(RECIPES["rapo-td3"])
