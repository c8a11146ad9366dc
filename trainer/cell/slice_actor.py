"""An actor for any number of slices. All slices share its weights, and meet only through a mean."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from xapp.problems.cell import PROBLEM
from xapp.problems.cell.rrc import SYMBOLS
from xapp.problems.cell.scenario import DIRECTIONS
from xapp.problems.cell.slice_codec import SYMBOLS_RANGE, THRESHOLD_RANGE_DB

Terms = Sequence[tuple[float, Mapping[str, float]]]

# Each input is log(offset + Σ factor × quantity). Need is a product of load, PRBs and airtime, so in logarithms one
# linear layer can form it. `1 − x` terms magnify the last few percent before a pool is full or a slice is satisfied.
_INPUTS: Terms = [
    (0.5, {"ues": 1}),
    *(
        term
        for way in DIRECTIONS
        for term in (
            (0.005, {f"{way}_demand": 1}),
            (0.005, {f"{way}_throughput": 1}),
            (0.005, {f"{way}_prb_share": 1}),
            (0.02, {f"{way}_load": 1}),
            (1.02, {f"{way}_load": -1}),
            (0.05, {f"{way}_satisfaction": 1}),
            (1.01, {f"{way}_satisfaction": -1}),
            (0.005, {f"{way}_weight": 1}),
            (0.05, {f"{way}_airtime": 1}),
        )
    ),
    (5.0, {"sul_threshold_over_edge": 1}),
    (0.1, {"sul_load": 1}),
    (1.02, {"sul_load": -1}),
    (0.02, {"sul_band_ratio": 1}),
    (0.01, {"ul_edge_efficiency": 1}),
    (0.0, {"least_dl_airtime": 1}),
    (0.0, {"most_dl_airtime": 1}),
    (0.1, {"floor_share": 1}),
    (0.0, {"even_share": 1}),
]

# The action that would keep the decision in force, in the same form.
_SYMBOLS_SPAN, _THRESHOLD_SPAN_DB = (high - low for low, high in (SYMBOLS_RANGE, THRESHOLD_RANGE_DB))
_HOLD: Terms = [
    *((0.0, {f"{way}_prb_share": 1.0, "floor_share": -1.0}) for way in DIRECTIONS),
    (-SYMBOLS_RANGE[0] / _SYMBOLS_SPAN, {"dl_airtime": SYMBOLS / _SYMBOLS_SPAN}),
    (-THRESHOLD_RANGE_DB[0] / _THRESHOLD_SPAN_DB, {"sul_threshold_over_edge": 1 / _THRESHOLD_SPAN_DB}),
]
_FIRST_LOGITS = (-1.5, -1.5, -1.0, -1.5, 1.0, 1.0, 1.0, 1.0)


class _Affine(nn.Module):
    factors: Tensor
    offsets: Tensor

    def __init__(self, terms: Terms) -> None:
        super().__init__()
        layout = PROBLEM.codecs["slices"].state_layout((1,))
        factors = [[factor.get(number.quantity, 0.0) for _, factor in terms] for number in layout]
        self.register_buffer("factors", torch.tensor(factors))
        self.register_buffer("offsets", torch.tensor([offset for offset, _ in terms]))

    def forward(self, states: Tensor) -> Tensor:
        return states @ self.factors + self.offsets


class SliceActor(nn.Module):
    """From the codec "slices": (batch, slices, state) to (batch, slices, action).

    It gives a target, and a gate that says how far to go towards it. A shut gate keeps the decision in force exactly.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, sample: Tensor, width: int, mixing_layers: int) -> None:
        """`sample` is rows of states, which set the scale of the inputs."""
        super().__init__()
        self.inputs, self.hold = _Affine(_INPUTS), _Affine(_HOLD)
        inputs = self.inputs(sample).log()
        self.register_buffer("centre", inputs.mean(dim=0))
        self.register_buffer("spread", inputs.std(dim=0).clamp(min=0.2))

        self.first = nn.Linear(len(_INPUTS), width)
        self.mixing = nn.ModuleList(nn.Linear(2 * width, width) for _ in range(mixing_layers))
        self.last = nn.Linear(width, len(_FIRST_LOGITS))
        with torch.no_grad():
            self.last.weight *= 0.1
            self.last.bias.copy_(torch.tensor(_FIRST_LOGITS))

    def forward(self, states: Tensor) -> Tensor:
        # The scaling goes into the first layer's weights, where the exporter folds it away.
        weight = self.first.weight / self.spread
        hidden = linear(self.inputs(states).log(), weight, self.first.bias - weight @ self.centre).relu()
        for layer in self.mixing.children():
            assert isinstance(layer, nn.Linear)
            own, shared = layer.weight[:, : layer.out_features], layer.weight[:, layer.out_features :]
            hidden = (linear(hidden, own) + linear(hidden.mean(dim=1, keepdim=True), shared, layer.bias)).relu()
        target, gate = self.last(hidden).sigmoid().split(len(_HOLD), dim=2)
        hold = self.hold(states).clamp(0, 1)
        actions: Tensor = hold + gate * (target - hold)
        return actions
