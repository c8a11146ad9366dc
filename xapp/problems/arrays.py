"""Array types, and the quickest way from numbers to an array."""

import struct
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Bools = NDArray[np.bool_]
type Ints = NDArray[np.int64]
type Indices = NDArray[np.intp]

type FloatsLike = Floats | float
"""An array, or one number that stands for all its items."""


def packed(numbers: list[float], *shape: int) -> Floats:
    """Return numbers as a float64 array of this shape, twice as fast as `np.fromiter` does."""
    return np.ndarray(shape, np.float64, bytearray(_doubles(len(numbers)).pack(*numbers)))


@lru_cache(maxsize=1024)
def _doubles(count: int) -> struct.Struct:
    return struct.Struct(f"{count}d")
