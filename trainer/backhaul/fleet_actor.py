"""An actor for any fleet: one small network bids for every slice, and the projection clears the bids."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from trainer.networks import LogFeatures, Term, constant, mlp
from xapp.problems.backhaul.fleet_codec import DRIFT, HAAS, RATES, SIGNAL

_MIN_AMPLITUDE = 1e-4
_MIN_DRIFT = 0.003
"""As a part of the signal. It keeps a fresh report's logarithm finite, and near those of slightly stale ones."""
_MIN_RATE = 1e-7
_TIE_BREAK = 1e-3
"""eMBB SLAs do not depend on demand. A trace of their HAA's URLLC rate orders them where gains are equal."""

_EMBB, _URLLC, _MMTC = range(HAAS)[RATES]
_TERMS = [
    term
    for service, rate in ((_EMBB, {_EMBB: 1, _URLLC: _TIE_BREAK}), (_URLLC, {_URLLC: 1}), (_MMTC, {_MMTC: 1}))
    for term in (
        Term(_MIN_AMPLITUDE, {SIGNAL: 1, DRIFT: 1}),
        Term(_MIN_AMPLITUDE * _MIN_DRIFT, {SIGNAL: _MIN_DRIFT, DRIFT: 1}),
        Term(_MIN_RATE, rate),
        Term(0, {HAAS: 1}),
        Term(math.e if service == _URLLC else 1, {}),
    )
]
"""For each service: the amplitude, its uncertainty, the rate, the fleet's size, and whether packets are short."""
_RATE = 2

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
    """What the slices bid, as logarithms. Each is (batch, slices), with the slices in order of HAA, then service."""

    ask: Tensor
    """The share of the band that the slice wants, margin included."""
    claim_if_granted: Tensor
    """Its weight when what is left over is shared out."""
    claim_if_refused: Tensor


class FleetActor(nn.Module):
    """Maps states of the codec "fleet", (batch, HAAs, state), to shares of the band, (batch, HAAs, services)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = LogFeatures(range(HAAS + 1), _TERMS)
        self.ratios, self.usual_ratios = constant(_RATIOS), constant(_USUAL_RATIOS)
        self.rate_to_bids = constant(torch.eye(len(_RATIOS))[:, [_RATE] * len(Bids._fields)])
        self.first = nn.Linear(len(_USUAL_RATIOS), width)
        self.rest = mlp(width, width, len(Bids._fields))

    def bids(self, states: Tensor) -> Bids:
        """Return each slice's bid, before the band is shared out."""
        return Bids(*self._table(states))

    def forward(self, states: Tensor) -> Tensor:
        # Splitting keeps a leading axis of 1, and so spares the exported graph the nodes that would drop it.
        return clear(Bids(*self._table(states).split(1))).reshape(-1, states.shape[1], 3)  # type: ignore[no-untyped-call]

    def _table(self, states: Tensor) -> Tensor:
        logs = self.features(states.reshape(-1, HAAS + 1)).reshape(-1, len(_RATIOS))
        # The ratios fold into the first layer, so the exported graph spends no node on them.
        weight = self.first.weight.T
        hidden = torch.addmm(self.first.bias - self.usual_ratios @ weight, logs, self.ratios @ weight).relu()
        # The network gives hertz for each bit/s.
        bids = torch.addmm(self.rest(hidden), logs, self.rate_to_bids)
        return bids.T.reshape(len(Bids._fields), -1, 3 * states.shape[1])


def clear(bids: Bids) -> Tensor:
    """Return shares of the band: grant the smallest asks while they fit, then share what is left by the claims."""
    ask = bids.ask.exp()
    ordered, order = ask.sort(dim=-1)
    granted = ask.scatter(-1, order, ordered.cumsum(dim=-1)) <= 0.9999  # Short of 1, so rounding leaves no debt.
    given = torch.where(granted, ask, 0.0)
    claims = torch.where(granted, bids.claim_if_granted, bids.claim_if_refused).softmax(dim=-1)
    return given + (1 - given.sum(dim=-1, keepdim=True)) * claims
