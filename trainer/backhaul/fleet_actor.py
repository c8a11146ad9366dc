"""An actor for any fleet: one small network bids for every slice, and the projection clears the bids."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.networks import mlp
from xapp.problems.backhaul.fleet_codec import DRIFT, HAAS, RATES, SIGNAL

_LEAST_AMPLITUDE = 1e-4
_LEAST_DRIFT = 0.003
"""As a part of the signal. It keeps a fresh report's logarithm finite, and near those of slightly stale ones."""
_LEAST_RATE = 1e-7
_TIE_BREAK = (0.0, 1e-3, 0.0)
"""eMBB SLAs do not depend on demand. A trace of their HAA's URLLC rate orders them where gains are equal."""

_AMPLITUDE, _UNCERTAINTY, _RATE, _FLEET, _SHORT_PACKETS = range(5)
# Rows are the terms above, as logarithms. Columns are ratios, so that what the network learns holds at any scale.
_RATIOS = (
    # SNR over rate, staleness, rate over the HAA's even share, fleet, URLLC
    (0.50, -0.5, 0.0, 0.0, 0.0),
    (0.00, 0.50, 0.0, 0.0, 0.0),
    (-0.25, 0.0, 0.3, 0.0, 0.0),
    (0.00, 0.00, 0.3, 0.3, 0.0),
    (0.00, 0.00, 0.0, 0.0, 0.3),
)
_USUAL_RATIOS = (1.0, -1.5, 0.0, 0.5, 0.0)


class Bids(NamedTuple):
    """Logarithms, each (batch, slices). HAAs lead among slices."""

    ask: Tensor
    """The share of the band that the slice wants, margin included."""
    claim_if_granted: Tensor
    """Its weight when what is left over is shared out."""
    claim_if_refused: Tensor


class FleetActor(nn.Module):
    term_weight: Tensor
    term_bias: Tensor
    ratios: Tensor
    usual_ratios: Tensor
    rate_to_bids: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        weight, bias = torch.zeros(HAAS + 1, 3, len(_RATIOS)), torch.zeros(3, len(_RATIOS))
        weight[[SIGNAL, DRIFT], :, _AMPLITUDE] = 1
        weight[SIGNAL, :, _UNCERTAINTY], weight[DRIFT, :, _UNCERTAINTY] = _LEAST_DRIFT, 1
        bias[:, _AMPLITUDE], bias[:, _UNCERTAINTY] = _LEAST_AMPLITUDE, _LEAST_AMPLITUDE * _LEAST_DRIFT
        weight[RATES, :, _RATE], bias[:, _RATE] = torch.eye(3), _LEAST_RATE
        weight[RATES, 0, _RATE] += torch.tensor(_TIE_BREAK)
        weight[HAAS, :, _FLEET] = 1
        bias[:, _SHORT_PACKETS] = torch.tensor([1, math.e, 1])
        self.register_buffer("term_weight", weight.flatten(1))
        self.register_buffer("term_bias", bias.flatten())
        self.register_buffer("ratios", torch.tensor(_RATIOS))
        self.register_buffer("usual_ratios", torch.tensor(_USUAL_RATIOS))
        self.register_buffer("rate_to_bids", torch.eye(len(_RATIOS))[:, [_RATE] * len(Bids._fields)])
        self.first = nn.Linear(len(_USUAL_RATIOS), width)
        self.rest = mlp(width, width, len(Bids._fields))

    def bids(self, states: Tensor) -> Bids:
        return Bids(*self._table(states))

    def forward(self, states: Tensor) -> Tensor:
        # Splitting keeps a leading axis of 1, and so spares the exported graph the nodes that would drop it.
        return clear(Bids(*self._table(states).split(1))).reshape(-1, states.shape[1], 3)  # type: ignore[no-untyped-call]

    def _table(self, states: Tensor) -> Tensor:
        terms = torch.addmm(self.term_bias, states.reshape(-1, HAAS + 1), self.term_weight)
        logs = terms.log().reshape(-1, len(_RATIOS))
        # The ratios fold into the first layer, so the exported graph spends no node on them.
        weight = self.first.weight.T
        hidden = torch.addmm(self.first.bias - self.usual_ratios @ weight, logs, self.ratios @ weight).relu()
        # The network gives hertz for each bit/s.
        bids = torch.addmm(self.rest(hidden), logs, self.rate_to_bids)
        return bids.T.reshape(len(Bids._fields), -1, 3 * states.shape[1])


def clear(bids: Bids) -> Tensor:
    """Shares of the band: grant the smallest asks while they fit, then share what is left by the claims."""
    ask = bids.ask.exp()
    ordered, order = ask.sort(dim=-1)
    granted = ask.scatter(-1, order, ordered.cumsum(dim=-1)) <= 0.9999  # Short of 1, so rounding leaves no debt.
    given = torch.where(granted, ask, 0.0)
    claims = torch.where(granted, bids.claim_if_granted, bids.claim_if_refused).softmax(dim=-1)
    return given + (1 - given.sum(dim=-1, keepdim=True)) * claims
