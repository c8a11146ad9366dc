"""The confidence interval that every score and claim uses."""

import math
from functools import cache

import numpy as np

from xapp.problems.arrays import Floats


def half_width(samples: Floats) -> float:
    """Return half the width of Student's 95% interval for the mean of independent samples. One sample gives NaN."""
    count = len(samples)
    return t_critical(count - 1) * float(samples.std(ddof=1)) / math.sqrt(count) if count > 1 else math.nan


@cache
def t_critical(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t. `xapp-train evaluate` runs in the base install, which has no SciPy.

    With t = √ν tan θ, the density of θ is proportional to cos θ to the power ν − 1, which the midpoint rule integrates.
    """
    edges = np.linspace(0, math.pi / 2, 100_001)
    mass = (np.cos(edges[1:] - edges[1] / 2) ** (degrees_of_freedom - 1)).cumsum()
    return math.sqrt(degrees_of_freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
