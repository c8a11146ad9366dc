"""The improved D3QN paper's state (6) and action (7)."""

from functools import lru_cache

import numpy as np

from xapp.errors import BadInput
from xapp.problems.aoi.batch import Decisions, Reports
from xapp.problems.aoi.messages import MAX_AGE
from xapp.problems.aoi.scenario import MAX_NODES, Scenario, params_of
from xapp.problems.aoi.schedule import on_given_prbs
from xapp.problems.arrays import Floats, Indices
from xapp.problems.base import MAX_BPS, MAX_GAIN, Feature, Size, VectorCodec

MAX_CHOICES = 2**16

_PER_NODE = (
    Feature("source_age", "slots", 0, MAX_AGE),
    Feature("node_age", "slots", 0, MAX_AGE),
    Feature("rate_mbps", "Mbit/s", 0, MAX_BPS / 1e6),
)


class PaperCodec(VectorCodec[Scenario, Reports, Decisions]):
    """The paper's flat state, and its discrete action.

    An action is one index. Written in base N, for N nodes, its digits are the PRBs' owners, the first PRB's last.
    """

    name = "d3qn"
    length_rule = "N (3 + K)"

    def state_layout(self, size: Size) -> list[Feature]:
        nodes, prbs = size
        return [
            *(feature._replace(of=str(node)) for feature in _PER_NODE for node in range(nodes)),
            *(Feature("gain", "power", 0, MAX_GAIN, f"{node}][{prb}") for node in range(nodes) for prb in range(prbs)),
        ]

    def action_layout(self, size: Size) -> list[Feature]:
        return [Feature("allocation", "index", 0, self.choices(size) - 1)]

    def choices(self, size: Size) -> int:
        return len(allocations(*size))

    def size_of(self, length: int, scenario: Scenario) -> Size | None:
        prbs = scenario.size[1]
        nodes, rest = divmod(length, 3 + prbs)
        return (nodes, prbs) if rest == 0 and 1 <= nodes <= MAX_NODES else None

    def encode(self, reports: Reports) -> Floats:
        count, nodes, prbs = reports.gain.shape
        gain = reports.gain.reshape(count, nodes * prbs)
        columns = (reports.source_age, reports.node_age, reports.rate_bps / 1e6, gain)
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Decisions:
        table = allocations(*reports.gain.shape[1:])
        index = np.fmin(np.fmax(actions, 0), len(table) - 1)
        decisions = on_given_prbs(reports, table[index[:, 0].astype(np.intp)])
        if index.tobytes() != actions.tobytes():
            decisions.power_w[index[:, 0] != actions[:, 0]] = np.nan
        return decisions

    def read(self, states: Floats, scenario: Scenario, size: Size) -> Reports:
        nodes, prbs = size
        numbers = states.astype(np.float64)
        source_age, node_age = numbers[:, :nodes], numbers[:, nodes : 2 * nodes]
        rate_bps, gain = numbers[:, 2 * nodes : 3 * nodes] * 1e6, numbers[:, 3 * nodes :].reshape(-1, nodes, prbs)
        params = params_of(scenario, nodes)
        return Reports(scenario, params, source_age, node_age, rate_bps, rate_bps * np.nan, gain, means_known=False)


@lru_cache(maxsize=8)
def allocations(nodes: int, prbs: int) -> Indices:
    """Return the owner of each PRB under each of the paper's actions, (actions, PRBs)."""
    if nodes**prbs > MAX_CHOICES:
        raise BadInput(
            f"{nodes} nodes on {prbs} PRBs make {nodes}^{prbs} of the paper's actions, over {MAX_CHOICES:,}. "
            'The codec "bids" and the recipe "tuned" take any size.'
        )
    return np.arange(nodes**prbs)[:, None] // nodes ** np.arange(prbs) % nodes
