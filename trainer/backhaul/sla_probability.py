"""The probability that a share of the band meets an SLA (1 − outage), given a report that may be stale."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from torch import Tensor

from xapp.problems.arrays import Floats
from xapp.problems.backhaul.fleet_codec import DRIFT, RATES, SIGNAL
from xapp.problems.backhaul.radio import least_bandwidth_hz

_STEP = 0.5
_DEVIATES = np.arange(-2.5, 3.6, _STEP)
"""The curves are computed at the probabilities Φ(z) for these z, and are linear in z and log share in between."""
_PROBABILITIES = torch.special.ndtr(torch.from_numpy(_DEVIATES))
_SMOOTHING = 0.001
"""Added to the log share for each unit of z, so that a fresh report's curve is steep but no step."""
_SHARES = (1e-9, 1e3)
_RATIOS = np.concatenate((np.arange(0, 6, 0.04), np.geomspace(6, 1000, 50)))


@dataclass
class SlaProbability:
    """For each slice, the probability of meeting its SLA as a function of its share of the band."""

    log_need: Tensor
    """The log of the share that meets each SLA with each probability, as (batch, HAAs × services, probabilities)."""

    @classmethod
    def of(cls, states: Floats) -> Self:
        """Compute the curves for states of the codec "fleet", (batch, HAAs, state)."""
        exact = states.astype(np.float64)
        snr = _amplitudes_exceeded(exact[:, :, SIGNAL], exact[:, :, DRIFT]) ** 2
        need = least_bandwidth_hz(exact[:, None, :, RATES].mT, snr).clip(*_SHARES)
        by_slice = need.transpose(0, 3, 2, 1).reshape(len(states), -1, len(_DEVIATES))
        return cls(torch.from_numpy(np.log(by_slice) + _SMOOTHING * _DEVIATES).float().contiguous())

    def at(self, shares: Tensor) -> Tensor:
        """Return the probabilities at shares of (batch, slices), with gradients."""
        given = (shares + _SHARES[0]).log()[:, :, None].contiguous()
        index = torch.searchsorted(self.log_need, given.detach()).clamp(1, len(_DEVIATES) - 1) - 1
        below, above = self.log_need.gather(2, index), self.log_need.gather(2, index + 1)
        deviate = _DEVIATES[0] + _STEP * (index + (given - below) / (above - below))
        probability: Tensor = torch.special.ndtr(deviate[:, :, 0])
        return probability

    def log_ask(self, price: float) -> Tensor:
        """Return the log of the share with the highest probability less cost, when the band costs `price` SLAs.

        Where no share pays, it is the one with the highest probability for its cost, in case the band is cheaper.
        """
        need = self.log_need.exp()
        profit, most_profitable = (_PROBABILITIES - price * need).max(dim=2, keepdim=True)
        most_efficient = (_PROBABILITIES / need).argmax(dim=2, keepdim=True)
        index = torch.where(profit > 0, most_profitable, most_efficient)
        return self.log_need.gather(2, index)[:, :, 0]


def _amplitudes_exceeded(signal: Floats, drift: Floats) -> Floats:
    """Return the amplitude that a Rician link exceeds with each probability, as (batch, probabilities, HAAs)."""
    deviation = drift / np.sqrt(2)
    ratio = signal / (deviation + 1e-30)
    offsets = np.stack([np.interp(ratio, _RATIOS, column) for column in _rice_offsets()], axis=1)
    amplitudes: Floats = signal[:, None] + deviation[:, None] * offsets
    return amplitudes


@cache
def _rice_offsets() -> Floats:
    """Return the quantiles of a Rice variable of unit deviation, less its signal, as (probabilities, ratios).

    They have no closed form, so the density is summed.
    """
    edges = np.linspace(-6, 7, 13_001)
    offset = (edges[1:] + edges[:-1]) / 2
    amplitude = np.maximum(_RATIOS[:, None] + offset, 0)
    bessel = torch.special.i0e(torch.from_numpy(amplitude * _RATIOS[:, None])).numpy()
    below = (amplitude * bessel * np.exp(-(offset**2) / 2)).cumsum(axis=1)
    return np.array([np.interp(1 - _PROBABILITIES.numpy(), row / row[-1], edges[1:]) for row in below]).T
