"""The recipe for `ran`."""

from trainer.ran.tuned import Tuned
from trainer.recipe import Recipe

RECIPES = {
    "tuned": Recipe(
        "Ratios for 1 to 8 slices, from a critic of each slice's misses",
        "ratios",
        "score_and_throughput",
        (),
        150,
        Tuned(),
    ),
}
