"""Recipes for `aoi`: ours, improved D3QN, and what its paper compares it with."""

from dataclasses import replace

from trainer.aoi.d3qn import DEPARTURES, PAPER_SETTINGS, D3qn
from trainer.aoi.fair import Fair
from trainer.aoi.tuned import Tuned
from trainer.recipe import Recipe

_D3QN = Recipe("Improved D3QN", "d3qn", "paper", DEPARTURES, 60, D3qn(), paper_settings=PAPER_SETTINGS)

RECIPES = {
    "tuned": Recipe("Bids for any size, cloned from optimal ones", "paced-bids", "score", (), 52, Tuned()),
    "d3qn": _D3QN,
    "plain-d3qn": replace(_D3QN, summary="D3QN that explores every action", config=D3qn(explored=1.0)),
    "dqn": replace(_D3QN, summary="DQN", config=D3qn(duelling=False, double=False, explored=1.0)),
    "fair": Recipe("Proportional fair, which has nothing to tune", "d3qn", "none", (), 1, Fair()),
}
