"""Array types, and the namespace that lets one formula serve NumPy and torch."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

type Array = Any
"""A NumPy array or a torch tensor."""

type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]


def namespace(array: Array) -> Any:
    # NumPy follows the array API itself, and the lookup would cost as much as a small formula.
    return np if isinstance(array, np.ndarray | np.generic) else array_namespace(array)
