"""Layers that the actors and critics share."""

from itertools import pairwise

import torch
from torch import Tensor, nn

_NATIVE_BFLOAT16 = any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))
FAST_FLOAT = torch.bfloat16 if _NATIVE_BFLOAT16 else torch.float32
"""Products are three times as fast in bfloat16 on a CPU that has it, and slower on one that emulates it."""


def mlp(*widths: int) -> nn.Sequential:
    """Linear layers with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


class Standardise(nn.Module):
    """(states − centre) / spread."""

    centre: Tensor
    factor: Tensor

    def __init__(self, centre: Tensor, spread: Tensor) -> None:
        super().__init__()
        self.register_buffer("centre", centre.float())
        self.register_buffer("factor", 1 / spread.float())

    def forward(self, states: Tensor) -> Tensor:
        return (states - self.centre) * self.factor


def fast_arithmetic() -> torch.autocast:
    """A context in which matrix products use FAST_FLOAT."""
    return torch.autocast("cpu", torch.bfloat16, enabled=_NATIVE_BFLOAT16)
