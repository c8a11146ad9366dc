"""The actor of `tuned`: one network, shared by all nodes, from a node's row of the state to its bid."""

import torch
from torch import Tensor, nn

from trainer.networks import mlp
from xapp.problems.aoi.bid_codec import MIN_LOG_BID, STATE

# Each input is the log of a sum: its terms, its constant, and the centre and spread of that log.
_INPUTS: tuple[tuple[dict[str, float], float, float, float], ...] = (
    ({"rate_per_prb_hz": 1}, 1e-6, 0.0, 2.0),
    ({"prbs": 1}, 0, 2.3, 1.3),
    ({"source_age": 1}, 1, 1.0, 1.0),
    ({"node_age": 1, "source_age": -1}, 1, 2.0, 1.0),
    ({"max_age": 1, "node_age": -1}, 0.5, 1.0, 1.0),
    ({"max_age": 1, "source_age": -1}, 0.5, 2.3, 1.0),
    ({"max_age": 1}, 0, 2.6, 0.9),
    ({"stale_allowance": 1}, 2e-4, -4.0, 1.5),
    ({"arrival": 1}, 1e-3, -1.0, 0.8),
    ({"arrival": -1}, 1.1, -0.7, 0.6),
    ({"mean_snr_at_cap": 1}, 1e-20, 0.0, 1.0),
)
_RADIO = 2
_HEADROOM_SPREADS = 4.0


class Bidder(nn.Module):
    """Maps states (batch, nodes, 9) to log bids (batch, nodes, 1).

    On many PRBs an update's cost varies by a tenth, so a bid must be right to a percent over many decades. A small
    network, `cost_model`, therefore gives the centre (median) and spread (standard deviation) of the log of that cost,
    and `bid_head` gives the bid as a z-score of them.
    """

    mix: Tensor
    offset: Tensor
    centre: Tensor
    spread: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        summands, offset, centre, spread = zip(*_INPUTS, strict=True)
        mix = [[float(each.get(number.quantity, 0)) for each in summands] for number in STATE]
        for name, values in (("mix", mix), ("offset", offset), ("centre", centre), ("spread", spread)):
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.cost_model = nn.Sequential(
            nn.Linear(_RADIO, 24), nn.Tanh(), nn.Linear(24, 24), nn.Tanh(), nn.Linear(24, 2)
        )
        self.bid_head = mlp(len(_INPUTS), width, width, width, 1)

    def logs(self, rows: Tensor) -> Tensor:
        """Return the log features of rows of the state."""
        return torch.addmm(self.offset, rows, self.mix).log()

    def cost(self, logs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the centre and spread of the log of an update's cost, in units of noise over mean gain."""
        centre, spread = self.cost_model[1:](self._first_layer(self.cost_model[0], logs)).split(1, dim=1)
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
        z_scores: Tensor = self.bid_head[1:](self._first_layer(self.bid_head[0], inputs))
        return z_scores

    def forward(self, states: Tensor) -> Tensor:
        # On two axes each layer is one fused node of the graph.
        inputs, centre, spread = self.inputs(self.logs(states.reshape(-1, len(STATE))))
        return (centre + spread * self.z_score(inputs)).clamp(MIN_LOG_BID, 0.0).reshape(-1, states.shape[1], 1)

    def _first_layer(self, layer: nn.Module, inputs: Tensor) -> Tensor:
        """A layer on the first inputs, standardised. That is folded into its weights, so it costs no node."""
        assert isinstance(layer, nn.Linear)
        weight = nn.functional.pad(layer.weight, (0, len(_INPUTS) - layer.in_features)) / self.spread
        return nn.functional.linear(inputs, weight, layer.bias - (weight * self.centre).sum(dim=1))
