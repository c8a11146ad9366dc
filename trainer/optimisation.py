"""The gradient step that every algorithm takes: backward pass, clipping, learning-rate schedule and update."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer


def adam(parameters: Iterable[Tensor], learning_rate: float, beta2: float = 0.999) -> Adam:
    """Return Adam in its fused form, which is the fastest on a CPU."""
    return Adam(parameters, learning_rate, (0.9, beta2), fused=True)


class Optimisation:
    """One or more optimisers that minimise one loss, on one schedule.

    With `warmup`, each learning rate rises from 1% to its own value over the first 2% of the training. It falls to
    zero over the last `decay` share of the training, as a polynomial of degree `power`. The default is a constant rate.
    """

    def __init__(
        self,
        *optimisers: Optimizer,
        warmup: bool = False,
        decay: float = 0.0,
        power: float = 1.0,
        max_grad_norm: float | None = None,
    ) -> None:
        self._optimisers = optimisers
        self._warmup, self._decay, self._power, self._max_grad_norm = warmup, decay, power, max_grad_norm
        self._parameters = [weight for each in optimisers for group in each.param_groups for weight in group["params"]]

    def step(self, loss: Tensor, progress: float = 0.0) -> float:
        """Take one step down `loss`, at `progress` from 0 to 1 through the training. Return the loss."""
        torch.autograd.backward(loss, inputs=self._parameters)
        if self._max_grad_norm:
            nn.utils.clip_grad_norm_(self._parameters, self._max_grad_norm, foreach=True)
        rising = 0.01 + 50 * progress if self._warmup else 1
        falling = ((1 - progress) / self._decay) ** self._power if self._decay else 1
        for optimiser in self._optimisers:
            # Not LambdaLR: it patches its optimiser, a checkpoint loses the patch, and then it warns.
            for group in optimiser.param_groups:
                group["lr"] = optimiser.defaults["lr"] * min(rising, 1, falling)
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()
