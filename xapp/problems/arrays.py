"""Array types."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]
type Ints = NDArray[np.int64]
type Indices = NDArray[np.intp]

type FloatsLike = Floats | float
"""An array, or one number that stands for all its items."""
