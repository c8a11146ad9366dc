"""The actor of `quota`. Both directions and all slices share its weights, and slices meet only through sums."""

import torch
from torch import Tensor, nn

from trainer.networks import DeepSetsLayer, LogFeatures, Term, constant, init_output
from xapp.problems.cell.quota_codec import QuotaCodec

# Each input is log(offset + Σ factor × quantity), and then (that − centre) / spread. The first three give what a PRB is
# worth to a slice that is short: weight × satisfaction / used share.
_INPUTS: list[tuple[float, dict[str, float], float, float]] = [
    (0.002, {"used_share": 1}, -2.0, 1.0),
    (0.001, {"weight_in_direction": 1}, -1.6, 0.8),
    (0.003, {"satisfaction": 1}, -0.3, 0.4),
    (1.003, {"satisfaction": -1}, -3.5, 2.0),
    (0.5, {"ues": 1}, 1.0, 0.7),
    (0.01, {"throughput_over_required": 1}, -0.7, 0.6),
    (1.07, {"throughput_over_required": -1}, -1.2, 1.0),
    (0.06, {"satisfaction": 1, "throughput_over_required": -1}, -2.8, 1.0),
    (0.0, {"even_share": 1}, -1.5, 0.5),
]
_LEAST_INPUT = 1e-3


class QuotaActor(nn.Module):
    """From the codec "quota": (..., slices, state) to (..., slices, 1). It scales what each slice uses now."""

    def __init__(self, width: int, mixing_layers: int) -> None:
        super().__init__()
        names = [number.quantity for number in QuotaCodec().state_layout((1,))]
        self.features = LogFeatures(names, [Term(*term) for term in _INPUTS])
        self.to_worth = constant([[-1.0], [1.0], [1.0]] + [[0.0]] * (len(_INPUTS) - 3))
        self.first = nn.Linear(len(_INPUTS), width)
        self.compared = nn.Linear(3, width, bias=False)
        self.mixing = nn.Sequential(*(DeepSetsLayer(width) for _ in range(mixing_layers)))
        self.last = nn.Linear(width, 1, bias=False)
        init_output(self.last, 0.1)

    def forward(self, states: Tensor) -> Tensor:
        terms = self.features.affine(states).clamp(min=_LEAST_INPUT)
        inputs = terms.log()
        # A PRB should go where it is worth more than it is to the cell's other short slices.
        used, worth = terms[..., :1], inputs @ self.to_worth
        short = used * terms[..., 3:4].clamp(max=0.1)
        lead = worth - (worth * short).sum(dim=-2, keepdim=True) / short.sum(dim=-2, keepdim=True)
        load = used.sum(dim=-2, keepdim=True).expand_as(used)
        compared = self.compared(torch.cat((lead, (4 * lead).tanh(), 4 * load - 3.5), dim=-1))

        hidden = self.mixing((self.features.standardised(self.first, inputs) + compared).relu())
        shares: Tensor = (inputs[..., :1] + self.last(hidden)).softmax(dim=-2)
        return shares
