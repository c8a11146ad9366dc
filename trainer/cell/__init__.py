"""Recipes for `cell`."""

from trainer.cell.baselines import baselines
from trainer.cell.qgjra import DEPARTURES, Qgjra
from trainer.cell.quota import RECIPE as QUOTA
from trainer.cell.tuned import Tuned
from trainer.recipe import Recipe

RECIPES = {
    "tuned": Recipe(
        "One actor for 2 to 8 slices, trained through the fluid model", "slices", "score", (), 50, Tuned().start
    ),
    "qgjra": Recipe("QGJRA-SUL", "qgjra", "paper", DEPARTURES, 50, Qgjra().start),
    "quota": QUOTA,
}
RECIPES |= baselines(RECIPES["qgjra"])
