import re
from pathlib import Path

import numpy as np

from simulator.aoi import WORLD
from trainer import methods
from xapp.problems.aoi import PROBLEM, rule
from xapp.problems.aoi.scenario import Scenario


def test_the_function_that_the_manual_names_is_proportional_fair():
    (name,) = re.findall(r"simulator[\w.]+:\w+", (Path(__file__).parents[3] / "docs/aoi.md").read_text())
    world = WORLD(Scenario(), 20, np.random.default_rng(0))
    world.reset()
    decided = methods.prepare(name, methods.find(name), PROBLEM, Scenario())(world.reports()).decisions
    assert decided.power_w.any()
    np.testing.assert_allclose(decided.power_w, rule.proportional_fair(world.reports()).power_w)
