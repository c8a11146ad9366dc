"""The actor and the critic of `ran`. All slices share their weights, and meet through sums."""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from trainer.networks import LogFeatures, Term, constant, init_output
from xapp.problems.ran.limits import RESERVE
from xapp.problems.ran.state import STATE

COLUMNS = [feature.quantity for feature in STATE]
_NEEDS = ("wanted_share", "fair_share", "least_wanted_share", "need_share")
_LOGS = [
    *(Term(0.03, {name: 1}) for name in ("share", "mean_need_share", "urgency", "relative_weight", *_NEEDS)),
    Term(0.03, {"max_ratio_in_force": 1}),
    Term(0.03, {"room_share": 1}),
    Term(0.002, {"prb_share": 1}),
]
OVERSHOOT = 1.1
"""A sigmoid never reaches 1, but a maximum must be able to reach 100."""


def column(states: Tensor, name: str) -> Tensor:
    """One feature of states (batch, slices, state), as (batch, slices, 1)."""
    index = COLUMNS.index(name)
    return states[..., index : index + 1]


class SumLayer(nn.Linear):
    """A residual Deep Sets layer (Zaheer et al., 2017). It pools by a sum, since slices' shares of a cell add up."""

    def __init__(self, width: int) -> None:
        super().__init__(2 * width, width)

    def forward(self, items: Tensor) -> Tensor:
        own, shared = self.weight[:, : self.out_features], self.weight[:, self.out_features :] / 3
        return items + (linear(items, own) + linear(items.sum(dim=1, keepdim=True), shared, self.bias)).relu()


class SetNetwork(nn.Module):
    """Maps each slice's state, and `extra` more inputs, to `outputs` numbers."""

    def __init__(self, extra: int, width: int, layers: int, outputs: int) -> None:
        super().__init__()
        self.logs = LogFeatures(COLUMNS, _LOGS)
        self.centre = constant([0.4] * len(COLUMNS) + [-2.0] * len(_LOGS) + [0.0] * extra)
        self.factor = constant([2.0] * len(COLUMNS) + [1.0] * (len(_LOGS) + extra))
        self.first = nn.Linear(len(COLUMNS) + len(_LOGS) + extra, width)
        self.mixing = nn.Sequential(*(SumLayer(width) for _ in range(layers)))
        self.last = nn.Linear(width, outputs)

    def forward(self, states: Tensor, *extra: Tensor) -> Tensor:
        inputs = torch.cat((states, self.logs(states), *extra), dim=2)
        # The scaling goes into the weights, where the exporter folds it away.
        weight = self.first.weight * self.factor
        outputs: Tensor = self.last(self.mixing(linear(inputs, weight, self.first.bias - weight @ self.centre).relu()))
        return outputs


class Actor(nn.Module):
    """Maps states of the codec "ratios", (batch, slices, state), to its actions, (batch, slices, 2)."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.logits = SetNetwork(0, width, layers, 2)
        init_output(self.logits.last, 0.05, torch.tensor([1.5, 0.5]))

    def forward(self, states: Tensor) -> Tensor:
        return squash(self.logits(states))


def squash(logits: Tensor) -> Tensor:
    """Ratios from 0 to 1."""
    return (OVERSHOOT * logits.sigmoid()).clamp(max=1)


class Critic(nn.Module):
    """Maps states and actions to two logits for each slice: of its misses in the next period, and of the share of the
    cell that it uses then."""

    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.logits = SetNetwork(6 + len(_NEEDS), width, layers, 2)

    def forward(self, states: Tensor, actions: Tensor) -> Tensor:
        min_ratio, max_ratio, share = projected(states, actions)
        needs = torch.cat([column(states, name) for name in _NEEDS], dim=2)
        margins = (2 * ((share + 0.02) / (needs + 0.02)).log()).tanh()
        headroom = ((min_ratio + 0.03) / (column(states, "need_share") + 0.03)).log() / 2
        change = max_ratio - column(states, "max_ratio_in_force")
        extra = 2 * min_ratio, 2 * max_ratio - 1, 2 * share, (max_ratio + 0.03).log(), 2 * change, headroom, 2 * margins
        logits: Tensor = self.logits(states, *extra)
        return logits


def projected(states: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A differentiable estimate of each slice's projected minimum and maximum, and of the share that it then gets if
    the slices that queue share the rest of the cell by water-filling. The critic learns how the truth differs."""
    most = 1 - RESERVE / 100
    min_ratio = actions[..., :1].minimum(column(states, "highest_min_ratio"))
    min_ratio = min_ratio * most / min_ratio.sum(dim=1, keepdim=True).clamp(min=most)
    max_ratio = actions[..., 1:].clamp(column(states, "lowest_max_ratio"), column(states, "highest_max_ratio"))

    used, queues = column(states, "share"), (column(states, "log_backlogged_ues") > 0).float()
    pool = (1 - column(states, "cell_share") + (used * queues).sum(dim=1, keepdim=True)).clamp(min=0)
    idle = (pool - (max_ratio * queues).sum(dim=1, keepdim=True)).clamp(min=0)
    max_ratio = (max_ratio + queues * idle / queues.sum(dim=1, keepdim=True).clamp(min=1)).clamp(max=1)

    caps, others_queue = (max_ratio * queues).mT, queues.mT
    smaller = (caps < max_ratio) * others_queue
    levels = (pool - (caps * smaller).sum(2, keepdim=True)) / (others_queue - smaller).sum(2, keepdim=True).clamp(min=1)
    level = (levels * queues).amax(dim=1, keepdim=True).clamp(min=0)
    return min_ratio, max_ratio, max_ratio.minimum(level * queues + used * (1 - queues))
