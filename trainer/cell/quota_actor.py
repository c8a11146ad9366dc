"""The actor of `quota`. Both directions and all slices share its weights, and slices meet only through means."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from xapp.problems.cell.quota_codec import QuotaCodec

# Each input is log(offset + Σ factor × quantity), and then (that − centre) / spread. What a PRB is worth to a slice is
# nearly a product of these, which one linear layer can form from logarithms.
_INPUTS: list[tuple[float, dict[str, float], float, float]] = [
    (0.5, {"ues": 1}, 1.3, 0.8),
    (0.003, {"used_share": 1}, -2.0, 1.0),
    (0.01, {"satisfaction": 1}, -0.3, 0.4),
    (1.003, {"satisfaction": -1}, -3.5, 2.0),
    (0.01, {"throughput_over_required": 1}, -0.7, 0.6),
    (1.07, {"throughput_over_required": -1}, -1.2, 1.0),
    (1.1, {"satisfaction": 1, "throughput_over_required": -1}, 0.2, 0.15),
    (0.003, {"weight_in_direction": 1}, -1.6, 0.6),
    (0.0, {"even_share": 1}, -1.5, 0.5),
]
_LOG_USED = 1


class QuotaActor(nn.Module):
    """From the codec "quota": (..., slices, state) to (..., slices, 1). It scales what each slice uses now."""

    factors: Tensor
    offsets: Tensor
    centre: Tensor
    spread: Tensor
    used: Tensor

    def __init__(self, width: int, mixing_layers: int) -> None:
        super().__init__()
        names = [number.quantity for number in QuotaCodec().state_layout((1,))]
        offsets, factors, centre, spread = zip(*_INPUTS, strict=True)
        self.register_buffer("factors", torch.tensor([[float(f.get(name, 0)) for f in factors] for name in names]))
        for name, values in (("offsets", offsets), ("centre", centre), ("spread", spread)):
            self.register_buffer(name, torch.tensor(values))
        self.register_buffer("used", torch.eye(len(_INPUTS))[:, [_LOG_USED]])
        self._used_share = names.index("used_share")

        self.first = nn.Linear(len(_INPUTS), width)
        self.load = nn.Linear(1, width, bias=False)
        self.mixing = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(mixing_layers))
        self.last = nn.Linear(width, 1, bias=False)
        with torch.no_grad():
            self.last.weight *= 0.1

    def forward(self, states: Tensor) -> Tensor:
        inputs = (states @ self.factors + self.offsets).log()
        cell_load = states[..., self._used_share : self._used_share + 1].sum(dim=-2, keepdim=True)
        # The scaling goes into the first layer's weights, where the exporter folds it away.
        weight = self.first.weight / self.spread
        bias = self.first.bias - weight @ self.centre
        hidden = (linear(inputs, weight, bias) + self.load(4 * cell_load - 3.5)).relu()
        for layer in self.mixing.children():
            assert isinstance(layer, nn.Linear)
            own, shared = layer.weight.chunk(2, dim=1)
            hidden = (linear(hidden, own) + linear(hidden.mean(dim=-2, keepdim=True), shared, layer.bias)).relu()
        shares: Tensor = (inputs @ self.used + self.last(hidden)).softmax(dim=-2)
        return shares
