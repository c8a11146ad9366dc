"""How an off-policy algorithm departs from its actor's choice while it gathers experience."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xapp.problems.arrays import Floats


class Exploration(ABC):
    """Perturbs an actor's raw outputs, (num_envs, outputs), or picks actions from a Q-network's."""

    @abstractmethod
    def __call__(self, outputs: NDArray[Any], progress: float, rng: np.random.Generator) -> NDArray[Any]:
        """Return the outputs to act on, at `progress` from 0 to 1 through the training."""

    def reset(self) -> None:  # noqa: B027
        """Forget the episode that has ended."""


@dataclass
class OrnsteinUhlenbeck(Exploration):
    """Noise that is correlated in time, on the outputs from index `first` on. `theta` is its rate of reversion."""

    first: int
    sigma: float
    theta: float
    _noise: Floats | float = 0.0

    def __call__(self, outputs: Floats, progress: float, rng: np.random.Generator) -> Floats:
        noisy = outputs.copy()
        innovation = rng.standard_normal(noisy[:, self.first :].shape)
        self._noise = (1 - self.theta) * self._noise + self.sigma * innovation
        noisy[:, self.first :] += self._noise
        return noisy

    def reset(self) -> None:
        self._noise = 0.0


@dataclass
class EpsilonGaussian(Exploration):
    """ε-greedy for continuous actions: Gaussian noise with probability ε, which falls linearly over the training."""

    initial_eps: float
    final_eps: float
    sigma: float

    def __call__(self, outputs: Floats, progress: float, rng: np.random.Generator) -> Floats:
        exploring = rng.random((len(outputs), 1)) < self.initial_eps + progress * (self.final_eps - self.initial_eps)
        return outputs + exploring * self.sigma * rng.standard_normal(outputs.shape)
