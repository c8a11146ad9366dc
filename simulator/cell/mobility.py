"""The UEs' positions and movement."""

import math

import numpy as np
from numpy.typing import NDArray

from xapp.problems.arrays import Floats, Ints
from xapp.problems.cell.radio import NEAREST_M

UES_AT_ONCE = 250_000
"""More UEs than this are taken a block of cells at a time, which bounds the memory and keeps it in the caches."""


def in_blocks(per_ue: NDArray[np.generic]) -> list[slice]:
    """Return runs of cells that together cover an array of (cells, slices, UEs)."""
    step = max(UES_AT_ONCE // per_ue[0].size, 1)
    return [slice(first, first + step) for first in range(0, len(per_ue), step)]


class UePopulation:
    """The UEs of many cells, in arrays of (cells, slices, UEs) that are padded to the largest slice.

    The padding moves too, so that a UE who joins is as likely to be anywhere. Positions are complex, with the gNB at 0.
    """

    def __init__(self, radius_m: float, ues: Ints, rng: np.random.Generator) -> None:
        self._radius_m = radius_m
        self._rng = rng
        self.position_m = np.empty((*ues.shape, 0), np.complex64)
        self._heading = self.position_m
        self.resize(ues)

    def resize(self, ues: Ints) -> None:
        """Set each slice's number of UEs. The last to join are the first to leave."""
        self.ues = ues
        if (missing := max(int(ues.max()), 1) - self.position_m.shape[2]) > 0:
            area, bearing, heading = self._rng.random((3, *ues.shape, missing), np.float32)
            distance_m = np.sqrt(NEAREST_M**2 + area * (self._radius_m**2 - NEAREST_M**2))
            self.position_m = np.concatenate((self.position_m, distance_m * _phasor(bearing)), axis=2)
            self._heading = np.concatenate((self._heading, _phasor(heading)), axis=2)

    def move(self, distance_m: float) -> None:
        """Move each UE. One that would leave the cell stays, and turns to a random direction that leads back in."""
        moved_m = np.empty_like(self.position_m)
        for cells in in_blocks(moved_m):
            position_m, heading = self.position_m[cells], self._heading[cells]
            ahead = np.add(position_m, distance_m * heading, out=moved_m[cells])
            reach_m = abs(ahead)
            if len(leaving := np.flatnonzero((reach_m > self._radius_m) | (reach_m < NEAREST_M))):
                ahead.put(leaving, here := position_m.take(leaving))
                back = np.where(reach_m.take(leaving) > self._radius_m, -here, here) / abs(here)
                # The sine of the angle is uniform. A uniform angle would gather UEs at the edge.
                sine = self._rng.uniform(-1, 1, len(here))
                heading.put(leaving, back * (np.sqrt(1 - sine**2) + 1j * sine))
        self.position_m = moved_m

    @property
    def distance_m(self) -> Floats:
        """Each UE's distance from the gNB."""
        return abs(self.position_m)


def _phasor(turns: Floats) -> NDArray[np.complexfloating]:
    return np.cos(math.tau * turns) + 1j * np.sin(math.tau * turns)
