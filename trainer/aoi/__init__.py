"""Recipes for `aoi`: ours, improved D3QN, and what its paper compares it with."""

from trainer.aoi.d3qn import DEPARTURES, D3qn
from trainer.aoi.fair import Fair
from trainer.aoi.tuned import Tuned
from trainer.recipe import Recipe

RECIPES = {
    "tuned": Recipe("Bids for any size, cloned from optimal ones", "paced-bids", "score", (), 52, Tuned()),
    "d3qn": Recipe("Improved D3QN", "d3qn", "paper", DEPARTURES, 60, D3qn()),
    "plain-d3qn": Recipe("D3QN that explores every action", "d3qn", "paper", DEPARTURES, 60, D3qn(explored=1)),
    "dqn": Recipe("DQN", "d3qn", "paper", DEPARTURES, 60, D3qn(duelling=False, double=False, explored=1)),
    "fair": Recipe("Proportional fair, which has nothing to tune", "d3qn", "none", (), 1, Fair()),
}
