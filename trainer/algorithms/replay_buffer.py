"""Experience replay, uniform or prioritised (Schaul et al., 2016)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from xapp.problems.arrays import Floats

_BLOCK = 32


class Batch(NamedTuple):
    """Sampled transitions, with the batch as the first axis of each field."""

    states: Tensor
    actions: Tensor
    rewards: Tensor
    next_states: Tensor
    weights: Tensor
    """Importance weights, at most 1."""
    indices: NDArray[np.intp]


class ReplayBuffer:
    """A ring buffer of transitions. Episodes here end only by a time limit, so no transition is terminal."""

    def __init__(self, buffer_size: int, rng: np.random.Generator) -> None:
        self._buffer_size = buffer_size
        self._rng = rng
        self._added = 0
        self._columns: list[NDArray[Any]] = []

    def __len__(self) -> int:
        return min(self._added, self._buffer_size)

    def add(self, states: Floats, actions: NDArray[Any], rewards: Floats, next_states: Floats) -> NDArray[np.intp]:
        """Store a batch of transitions, and return their indices. Actions keep their shape and type."""
        rows = (states, actions, rewards.astype(np.float32), next_states)
        if not self._columns:
            self._columns = [np.zeros((self._buffer_size, *row.shape[1:]), row.dtype) for row in rows]
        indices = np.arange(self._added, self._added + len(states)) % self._buffer_size
        for column, row in zip(self._columns, rows, strict=True):
            column[indices] = row
        self._added += len(states)
        return indices

    def sample(self, count: int, beta: float = 1.0) -> Batch:
        """Draw `count` transitions. `beta` is how much of the sampling bias the importance weights undo."""
        indices, weights = self._draw(count, beta)
        states, actions, rewards, next_states = (torch.from_numpy(column.take(indices, 0)) for column in self._columns)
        return Batch(states, actions, rewards, next_states, torch.from_numpy(weights.astype(np.float32)), indices)

    def update_priorities(self, indices: NDArray[np.intp], td_errors: Floats) -> None:
        """Record the TD errors of a sample. Uniform replay has no use for them."""

    def _draw(self, count: int, beta: float) -> tuple[NDArray[np.intp], Floats]:
        return self._rng.integers(len(self), size=count), np.ones(count)


class PrioritisedReplayBuffer(ReplayBuffer):
    """Draws in proportion to (|TD error| + epsilon)^alpha. A new transition has the highest priority so far.

    The sum tree has two wide levels, since NumPy searches those in a few calls where a binary tree needs dozens.
    """

    def __init__(self, buffer_size: int, rng: np.random.Generator, alpha: float = 0.6, epsilon: float = 1e-3) -> None:
        super().__init__(buffer_size, rng)
        self._alpha = alpha
        self._epsilon = epsilon
        self._highest = 1.0
        self._priority = np.zeros((-(-buffer_size // _BLOCK), _BLOCK))
        self._block_sums = np.zeros(len(self._priority))

    def add(self, states: Floats, actions: NDArray[Any], rewards: Floats, next_states: Floats) -> NDArray[np.intp]:
        indices = super().add(states, actions, rewards, next_states)
        self._set(indices, self._highest)
        return indices

    def update_priorities(self, indices: NDArray[np.intp], td_errors: Floats) -> None:
        priorities = (abs(td_errors) + self._epsilon) ** self._alpha
        self._highest = max(self._highest, float(priorities.max()))
        self._set(indices, priorities)

    def _set(self, indices: NDArray[np.intp], priorities: Floats | float) -> None:
        self._priority.put(indices, priorities)
        blocks = indices // _BLOCK
        self._block_sums[blocks] = self._priority.take(blocks, 0).sum(axis=1)

    def _draw(self, count: int, beta: float) -> tuple[NDArray[np.intp], Floats]:
        # Draws lie in (0, 1], so that an index with no priority is never the first to reach one.
        across, within = 1 - self._rng.random((2, count))
        reached = self._block_sums[: -(-len(self) // _BLOCK)].cumsum()
        blocks = reached.searchsorted(across * reached[-1])
        inside = self._priority.take(blocks, 0).cumsum(axis=1)
        indices = blocks * _BLOCK + (inside >= within[:, None] * inside[:, -1:]).argmax(axis=1)
        priorities = self._priority.take(indices)
        return indices, (priorities.min() / priorities) ** beta
