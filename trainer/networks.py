"""Layers that the actors and critics share."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, pad

_NATIVE_BFLOAT16 = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
FAST_FLOAT = torch.bfloat16 if _NATIVE_BFLOAT16 else torch.float32
"""Products are three times as fast in bfloat16 on a CPU that has it, and slower on one that emulates it."""


def fast_arithmetic() -> torch.autocast:
    """Return a context in which matrix products use FAST_FLOAT."""
    return torch.autocast("cpu", torch.bfloat16, enabled=_NATIVE_BFLOAT16)


def mlp(*widths: int, activation: Callable[[], nn.Module] = lambda: nn.ReLU(inplace=True)) -> nn.Sequential:
    """Return a multilayer perceptron: linear layers of these widths, with an activation between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def constant(values: Any) -> Tensor:
    """Return a float32 buffer: a tensor that belongs to its module, and does not learn."""
    return nn.Buffer(torch.as_tensor(values, dtype=torch.float32))


@torch.no_grad()
def init_output(layer: Any, gain: float, bias: Tensor | None = None) -> None:
    """Scale a linear layer's first weights by `gain`, so that its outputs start near `bias`, or else near zero."""
    for weights in layer.parameters():
        weights *= gain
    if bias is not None:
        layer.bias.copy_(bias)


class Standardise(nn.Module):
    """Computes (states − centre) / spread."""

    def __init__(self, centre: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.centre, self.factor = constant(centre), constant(1 / spread.float())

    def forward(self, states: Tensor) -> Tensor:
        return (states - self.centre) * self.factor


class Term(NamedTuple):
    """One input of `LogFeatures`: log(offset + Σ factor × column), with the usual centre and spread of that log."""

    offset: float
    factors: Mapping[Any, float]
    """By the name of a column of the state."""
    centre: float = 0.0
    spread: float = 1.0


class LogFeatures(nn.Module):
    """Logarithms of affine functions of the state, from (..., columns) to (..., terms).

    Radio quantities span decades and combine as products, which one linear layer can form from their logarithms.
    """

    def __init__(self, columns: Sequence[Hashable], terms: Sequence[Term]) -> None:
        super().__init__()
        offsets, factors, centres, spreads = zip(*terms, strict=True)
        if unknown := set().union(*factors).difference(columns):
            raise ValueError(f"the state has no column {', '.join(sorted(map(str, unknown)))}")
        self.weight = constant([[each.get(column, 0) for column in columns] for each in factors])
        self.offset, self.centre, self.spread = map(constant, (offsets, centres, spreads))

    def affine(self, states: Tensor) -> Tensor:
        """Return the terms before the logarithm, for a caller that clamps them or uses them as they are."""
        return linear(states, self.weight, self.offset)

    def forward(self, states: Tensor) -> Tensor:
        return self.affine(states).log()

    def fit(self, sample: Tensor) -> None:
        """Take the centres and spreads from a sample of (rows, columns). No spread is under 0.2."""
        logs = self(sample)
        self.centre, self.spread = logs.mean(dim=0), logs.std(dim=0).clamp(min=0.2)

    def standardised(self, layer: Any, logs: Tensor) -> Tensor:
        """Apply a linear layer to the standardised logs. A layer with fewer inputs reads only the first terms.

        The scaling goes into the layer's weights, where the exporter folds it away.
        """
        weight = pad(layer.weight, (0, len(self.spread) - layer.in_features)) / self.spread
        return linear(logs, weight, layer.bias - weight @ self.centre)


class DeepSetsLayer(nn.Linear):
    """A permutation-equivariant layer (Zaheer et al., 2017) with ReLU, on (..., items, width).

    Each item sees itself and the mean of all, so one set of weights serves any number of slices.
    """

    def __init__(self, width: int) -> None:
        super().__init__(2 * width, width)

    def forward(self, items: Tensor) -> Tensor:
        own, shared = self.weight[:, : self.out_features], self.weight[:, self.out_features :]
        return (linear(items, own) + linear(items.mean(dim=-2, keepdim=True), shared, self.bias)).relu()
