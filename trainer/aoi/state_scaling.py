"""The input scaling of DQN and D3QN, on the paper's state."""

import torch
from torch import Tensor, nn

from trainer.networks import LogFeatures, Standardise, Term, constant
from xapp.problems.aoi.scenario import Scenario, params_of


class StateScaling(nn.Module):
    """Maps the paper's state to as many standardised logarithms, each of a clamped affine function of it."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__()
        nodes, prbs = scenario.size
        params = params_of(scenario, nodes)
        limits, columns = list(enumerate(params.max_age.tolist())), range(nodes * (3 + prbs))
        # The state has the source ages, the node ages, the rates and the gains. Each term comes with its ceiling.
        inputs = [
            *((Term(limit, {node: -1}), limit) for node, limit in limits),  # Slots until the update would be stale,
            *((Term(limit + 1, {nodes + node: -1}), limit) for node, limit in limits),  # and until the node is.
            *((Term(1, {nodes + node: 1, node: -1}), 2) for node, _ in limits),  # Whether there is anything to send.
            *((Term(1, {gain: 100 * params.cap_w / params.noise_w}), 1e10) for gain in columns[3 * nodes :]),
        ]
        self.features = LogFeatures(columns, [term for term, _ in inputs])
        self.ceiling = constant([ceiling for _, ceiling in inputs])
        is_gain = torch.tensor(columns) >= 3 * nodes
        centre, spread = torch.where(is_gain, 7.5, self.ceiling.log() * 0.7), torch.where(is_gain, 2.0, 0.4)
        self.standardise = Standardise(centre, spread)

    def forward(self, states: Tensor) -> Tensor:
        scaled: Tensor = self.standardise(self.features.affine(states).clamp(min=1).minimum(self.ceiling).log())
        return scaled
