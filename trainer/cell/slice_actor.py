"""An actor for any number of slices. All slices share its weights, and meet only through a mean."""

import torch
from torch import Tensor, nn

from trainer.networks import DeepSetsLayer, LogFeatures, Term, init_output
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.rrc import SYMBOLS
from xapp.problems.cell.scenario import DIRECTIONS
from xapp.problems.cell.slice_codec import SYMBOLS_RANGE, THRESHOLD_RANGE_DB

QUANTITIES = [feature.quantity for feature in PROBLEM.codecs["slices"].state_layout((1,))]
"""The columns of a slice's state."""

# `1 − x` terms magnify the last few percent before a pool is full or a slice is satisfied.
_INPUTS = [
    Term(0.5, {"ues": 1}),
    *(
        term
        for direction in DIRECTIONS
        for term in (
            Term(0.005, {f"{direction}_demand": 1}),
            Term(0.005, {f"{direction}_throughput": 1}),
            Term(0.005, {f"{direction}_prb_share": 1}),
            Term(0.02, {f"{direction}_load": 1}),
            Term(1.02, {f"{direction}_load": -1}),
            Term(0.05, {f"{direction}_satisfaction": 1}),
            Term(1.01, {f"{direction}_satisfaction": -1}),
            Term(0.005, {f"{direction}_weight": 1}),
            Term(0.05, {f"{direction}_airtime": 1}),
        )
    ),
    Term(5.0, {"sul_threshold_over_edge": 1}),
    Term(0.1, {"sul_load": 1}),
    Term(1.02, {"sul_load": -1}),
    Term(0.02, {"sul_band_ratio": 1}),
    Term(0.01, {"ul_edge_efficiency": 1}),
    Term(0.0, {"least_dl_airtime": 1}),
    Term(0.0, {"most_dl_airtime": 1}),
    Term(0.1, {"floor_share": 1}),
    Term(0.0, {"even_share": 1}),
]

# The action that would keep the decision in force, in the same form.
_SYMBOLS_SPAN, _THRESHOLD_SPAN_DB = (high - low for low, high in (SYMBOLS_RANGE, THRESHOLD_RANGE_DB))
_HOLD = [
    *(Term(0.0, {f"{direction}_prb_share": 1.0, "floor_share": -1.0}) for direction in DIRECTIONS),
    Term(-SYMBOLS_RANGE[0] / _SYMBOLS_SPAN, {"dl_airtime": SYMBOLS / _SYMBOLS_SPAN}),
    Term(-THRESHOLD_RANGE_DB[0] / _THRESHOLD_SPAN_DB, {"sul_threshold_over_edge": 1 / _THRESHOLD_SPAN_DB}),
]
_FIRST_LOGITS = (-1.5, -1.5, -1.0, -1.5, 1.0, 1.0, 1.0, 1.0)


class SliceActor(nn.Module):
    """Maps states of the codec "slices", (batch, slices, state), to its actions, (batch, slices, action).

    It gives a target, and a gate that says how far to go towards it. A shut gate keeps the decision in force exactly.
    """

    def __init__(self, sample: Tensor, width: int, mixing_layers: int) -> None:
        """`sample` is rows of states, which set the scale of the inputs."""
        super().__init__()
        self.features, self.hold = LogFeatures(QUANTITIES, _INPUTS), LogFeatures(QUANTITIES, _HOLD)
        self.features.fit(sample)
        self.first = nn.Linear(len(_INPUTS), width)
        self.mixing = nn.Sequential(*(DeepSetsLayer(width) for _ in range(mixing_layers)))
        self.last = nn.Linear(width, len(_FIRST_LOGITS))
        init_output(self.last, 0.1, torch.tensor(_FIRST_LOGITS))

    def forward(self, states: Tensor) -> Tensor:
        hidden = self.mixing(self.features.standardised(self.first, self.features(states)).relu())
        target, gate = self.last(hidden).sigmoid().split(len(_HOLD), dim=2)
        hold = self.hold.affine(states).clamp(0, 1)
        actions: Tensor = hold + gate * (target - hold)
        return actions
