"""Channels other than the paper's, to check that a policy holds its SLA where its model of the fading is wrong."""

import math
from typing import NamedTuple

import numpy as np

from simulator.aoi.world import AoiWorld
from xapp.problems.aoi.scenario import Scenario
from xapp.problems.arrays import Floats


class Channel(NamedTuple):
    """Gauss-Markov (first-order autoregressive) Rayleigh fading. The defaults give the paper's channel."""

    correlation: float = 0.0
    """Of a PRB's complex amplitude from one slot to the next. At 1 each episode holds its first gains."""
    loss_db: float = 0.0
    """A loss that the reported `mean_gain` leaves out, such as that of a blocked path."""
    flat: bool = False
    """Whether all of a node's PRBs fade together."""


class ChannelWorld(AoiWorld):
    """`AoiWorld` on the given channel. Its bound and its price of a stale slot remain those of the paper's channel."""

    def __init__(self, scenario: Scenario, count: int, rng: np.random.Generator, channel: Channel) -> None:
        super().__init__(scenario, count, rng)
        self._channel = channel

    def reset(self) -> None:
        self._amplitude = self._innovation()
        super().reset()

    def _fading(self) -> Floats:
        correlation = self._channel.correlation
        self._amplitude = correlation * self._amplitude + math.sqrt(1 - correlation**2) * self._innovation()
        fading: Floats = (self._amplitude**2).mean(axis=0) * 10 ** (-self._channel.loss_db / 10)
        return np.broadcast_to(fading, (*self._shape, self._prbs))

    def _innovation(self) -> Floats:
        """Independent amplitudes, with the real and imaginary parts on the first axis."""
        return self.rng.standard_normal((2, *self._shape, 1 if self._channel.flat else self._prbs))
