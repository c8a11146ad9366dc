"""Experience replay, uniform or prioritised (Schaul et al., 2016)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xapp.problems.arrays import Floats

_BLOCK = 32


class Batch(NamedTuple):
    states: Tensor
    actions: Tensor
    rewards: Tensor
    next_states: Tensor
    weights: Tensor
    """Importance weights, at most 1."""
    places: NDArray[np.intp]


class Replay:
    """A ring of transitions. Episodes here end only by a time limit, so none is terminal."""

    def __init__(self, capacity: int, rng: np.random.Generator) -> None:
        self._capacity = capacity
        self._rng = rng
        self._added = 0
        self._columns: list[NDArray[Any]] = []

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, states: Floats, actions: NDArray[Any], rewards: Floats, next_states: Floats) -> NDArray[np.intp]:
        """Store a batch of transitions, and give their places. Actions keep their shape and type."""
        rows = (states, actions, rewards.astype(np.float32), next_states)
        if not self._columns:
            self._columns = [np.zeros((self._capacity, *row.shape[1:]), row.dtype) for row in rows]
        places = np.arange(self._added, self._added + len(states)) % self._capacity
        for column, row in zip(self._columns, rows, strict=True):
            column[places] = row
        self._added += len(states)
        return places

    def sample(self, count: int, correction: float = 1.0) -> Batch:
        """`correction` is β: how much of the sampling bias the importance weights undo."""
        places, weights = self._draw(count, correction)
        states, actions, rewards, next_states = (torch.from_numpy(column.take(places, 0)) for column in self._columns)
        return Batch(states, actions, rewards, next_states, torch.from_numpy(weights.astype(np.float32)), places)

    def prioritise(self, places: NDArray[np.intp], errors: Floats) -> None:
        """Take note of the TD errors of a sample. Uniform replay has no use for them."""

    def _draw(self, count: int, correction: float) -> tuple[NDArray[np.intp], Floats]:
        return self._rng.integers(len(self), size=count), np.ones(count)


class PrioritisedReplay(Replay):
    """Draws in proportion to (|TD error| + floor)^exponent. A new transition has the highest priority so far.

    The sum tree has two wide levels, since NumPy searches those in a few calls where a binary tree needs dozens.
    """

    def __init__(self, capacity: int, rng: np.random.Generator, exponent: float = 0.6, floor: float = 1e-3) -> None:
        super().__init__(capacity, rng)
        self._exponent = exponent
        self._floor = floor
        self._highest = 1.0
        self._priority = np.zeros((-(-capacity // _BLOCK), _BLOCK))
        self._block_sums = np.zeros(len(self._priority))

    def add(self, states: Floats, actions: NDArray[Any], rewards: Floats, next_states: Floats) -> NDArray[np.intp]:
        places = super().add(states, actions, rewards, next_states)
        self._set(places, self._highest)
        return places

    def prioritise(self, places: NDArray[np.intp], errors: Floats) -> None:
        priorities = (abs(errors) + self._floor) ** self._exponent
        self._highest = max(self._highest, float(priorities.max()))
        self._set(places, priorities)

    def _set(self, places: NDArray[np.intp], priorities: Floats | float) -> None:
        self._priority.put(places, priorities)
        blocks = places // _BLOCK
        self._block_sums[blocks] = self._priority.take(blocks, 0).sum(axis=1)

    def _draw(self, count: int, correction: float) -> tuple[NDArray[np.intp], Floats]:
        # Draws lie in (0, 1], so that a place with no priority is never the first to reach one.
        across, within = 1 - self._rng.random((2, count))
        reached = self._block_sums[: -(-len(self) // _BLOCK)].cumsum()
        blocks = reached.searchsorted(across * reached[-1])
        inside = self._priority.take(blocks, 0).cumsum(axis=1)
        places = blocks * _BLOCK + (inside >= within[:, None] * inside[:, -1:]).argmax(axis=1)
        priorities = self._priority.take(places)
        return places, (priorities.min() / priorities) ** correction
