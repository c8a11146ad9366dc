"""Recipes for `backhaul`."""

from trainer.backhaul.rapo import Rapo
from trainer.recipe import Recipe

RECIPES = {
    "rapo-td3": Recipe("RAPO-TD3", "rapo", "ramp", (), 200, Rapo().start),
}
