"""What the RAPO-TD3 paper compares its method with, and the method less each of its ingredients."""

from dataclasses import replace

from trainer.backhaul.ppo import Ppo
from trainer.backhaul.rapo import Rapo
from trainer.recipe import Recipe

_NO_PROJECTION = "It has no soft-max: each share is clipped alone, and the decoder scales them to the band."


def baselines(paper: Recipe) -> dict[str, Recipe]:
    """From the recipe of RAPO-TD3 itself."""
    rapo = Rapo()

    def variant(summary: str, method: Rapo) -> Recipe:
        return replace(paper, summary=f"RAPO-TD3 with {summary}.", start=method.start)

    def without(word: str) -> tuple[str, ...]:
        return tuple(line for line in paper.departures if word not in line)

    return {
        "ppo": replace(
            paper,
            summary="The paper's PPO baseline, from Stable-Baselines3, with no projection.",
            departures=(_NO_PROJECTION, "It has the inputs, reward and first split of rapo-td3, and no discount."),
            start=Ppo().start,
        ),
        "rapo-1q": variant("one critic, and no smoothing or delay", replace(rapo, td3=rapo.td3.as_ddpg())),
        "rapo-no-per": variant("uniform replay", replace(rapo, td3=replace(rapo.td3, prioritised=False))),
        "rapo-no-gate": variant("fixed weights in place of the gate", replace(rapo, gate=False)),
        "rapo-all-noise": variant("noise on every output", replace(rapo, selective_noise=False)),
        "rapo-discount": replace(
            variant("the paper's discount of 0.99", replace(rapo, td3=replace(rapo.td3, discount=0.99))),
            departures=without("discount"),
        ),
    }
