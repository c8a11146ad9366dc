"""The Q-network of DQN and D3QN, on the paper's state."""

import numpy as np
import torch
from torch import Tensor, nn

from trainer.networks import Standardise, mlp
from xapp.problems.aoi.paper_codec import allocations
from xapp.problems.aoi.scenario import Scenario, terms_of


class QNetwork(nn.Module):
    """As a module it is the greedy actor: from states to the best action's index."""

    mix: Tensor
    offset: Tensor
    most: Tensor
    traits: Tensor

    def __init__(self, scenario: Scenario, width: int, duelling: bool) -> None:
        super().__init__()
        nodes, prbs = scenario.size
        terms = terms_of(scenario, nodes)
        # Each input is the log of a clamped linear function of the state.
        source_age, node_age, _, gain = np.split(np.eye(nodes * (3 + prbs)), [nodes, 2 * nodes, 3 * nodes])
        limit, links = terms.max_age, np.ones(nodes * prbs)
        inputs = (
            (-source_age, limit, limit),  # Slots until the update would be stale,
            (-node_age, limit + 1, limit),  # and until the node is.
            (node_age - source_age, limit * 0 + 1, limit * 0 + 2),  # Whether there is anything to send.
            (gain * (100 * terms.cap_w / terms.noise_w), links, links * 1e10),
        )
        mix, offset, most = (torch.tensor(np.concatenate(column)).float() for column in zip(*inputs, strict=True))
        self.register_buffer("mix", mix.T.contiguous())
        self.register_buffer("offset", offset)
        self.register_buffer("most", most)
        is_gain = torch.arange(len(most)) >= 3 * nodes
        self.standardise = Standardise(torch.where(is_gain, 7.5, most.log() * 0.7), torch.where(is_gain, 2.0, 0.4))

        # Actions that share a PRB's owner, or a node's number of PRBs, share a term, so each transition teaches many.
        held = allocations(nodes, prbs)[:, None] == np.arange(nodes)[:, None]
        counts = held.sum(axis=2, keepdims=True) == np.arange(prbs + 1)
        traits = torch.tensor(np.concatenate([held, counts], axis=2)).flatten(1).T.float()
        if duelling:
            # Q is the state's value, the last output, plus advantages whose mean over the actions is zero.
            traits = torch.cat([traits - traits.mean(dim=1, keepdim=True), torch.ones(1, len(held))])
        self.register_buffer("traits", traits.contiguous())
        self.body = mlp(len(most), width, width, width, len(traits))

    def scale(self, states: Tensor) -> Tensor:
        scaled: Tensor = self.standardise(
            torch.addmm(self.offset, states, self.mix).clamp(min=1).minimum(self.most).log()
        )
        return scaled

    def values(self, scaled: Tensor) -> Tensor:
        values: Tensor = self.body(scaled) @ self.traits
        return values

    def forward(self, states: Tensor) -> Tensor:
        values = self.values(self.scale(states))
        total = values.sum(dim=1, keepdim=True)
        # An arg-max hides NaN. The difference is zero while the values are finite, and NaN when one is not.
        return values.argmax(dim=1, keepdim=True).float() + (total - total)
