"""The actor of `tuned`: one network, shared by all nodes, from a node's row of the state to its bid."""

import torch
from torch import Tensor, nn

from trainer.networks import LogFeatures, Term, mlp
from xapp.problems.aoi.bid_codec import MIN_LOG_BID, STATE

QUANTITIES = [feature.quantity for feature in STATE]
"""The columns of a node's state."""

_INPUTS = (
    Term(1e-6, {"rate_per_prb_hz": 1}, 0.0, 2.0),
    Term(0, {"prbs": 1}, 2.3, 1.3),
    Term(1, {"source_age": 1}, 1.0, 1.0),
    Term(1, {"node_age": 1, "source_age": -1}, 2.0, 1.0),
    Term(0.5, {"max_age": 1, "node_age": -1}, 1.0, 1.0),
    Term(0.5, {"max_age": 1, "source_age": -1}, 2.3, 1.0),
    Term(0, {"max_age": 1}, 2.6, 0.9),
    Term(2e-4, {"stale_allowance": 1}, -4.0, 1.5),
    Term(1e-3, {"arrival": 1}, -1.0, 0.8),
    Term(1.1, {"arrival": -1}, -0.7, 0.6),
    Term(1e-20, {"mean_snr_at_cap": 1}, 0.0, 1.0),
)
_COST_INPUTS = 2
"""The cost model reads only the first terms."""
_HEADROOM_SPREADS = 4.0


class Bidder(nn.Module):
    """Maps states (batch, nodes, 9) to log bids (batch, nodes, 1).

    On many PRBs an update's cost varies by a tenth, so a bid must be right to a percent over many decades. A small
    network, `cost_model`, therefore gives the centre (median) and spread (standard deviation) of the log of that cost,
    and `bid_head` gives the bid as a z-score of them.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.features = LogFeatures(QUANTITIES, _INPUTS)
        self.cost_model = mlp(_COST_INPUTS, 24, 24, 2, activation=nn.Tanh)
        self.bid_head = mlp(len(_INPUTS), width, width, width, 1)

    def cost(self, logs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the centre and spread of the log of an update's cost, in units of noise over mean gain."""
        centre, spread = self.cost_model[1:](self.features.standardised(self.cost_model[0], logs)).split(1, dim=1)
        return centre, spread

    def inputs(self, logs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the inputs of `bid_head`, and the cost's centre, now as a share of the cap, and spread."""
        centre, spread = self.cost(logs)
        own, log_snr = torch.split(logs, [len(_INPUTS) - 1, 1], dim=1)
        centre = centre - log_snr
        spread = spread.clamp(min=0.01)
        return torch.cat([own, torch.tanh(centre / spread / _HEADROOM_SPREADS)], dim=1), centre, spread

    def z_score(self, inputs: Tensor) -> Tensor:
        """Return the bid, in spreads above the centre."""
        z_scores: Tensor = self.bid_head[1:](self.features.standardised(self.bid_head[0], inputs))
        return z_scores

    def forward(self, states: Tensor) -> Tensor:
        # On two axes each layer is one fused node of the graph.
        inputs, centre, spread = self.inputs(self.features(states.reshape(-1, len(STATE))))
        return (centre + spread * self.z_score(inputs)).clamp(MIN_LOG_BID, 0.0).reshape(-1, states.shape[1], 1)
