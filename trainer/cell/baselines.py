"""What the QGJRA-SUL paper compares its method with."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from simulator.cell.baselines import STATIC_DL_SYMBOLS
from simulator.envs import SlicingVectorEnv
from trainer.algorithms.hill_climbing import Heuristic, HillClimbing
from trainer.cell.slice_actor import QUANTITIES
from trainer.settings import Count
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import TINY, params_of
from xapp.problems.cell.scenario import Scenario

NO_SUL = Scenario(prbs=275, sul_prbs=0)
"""The SUL band's PRBs go to the main band, as in the paper."""
_LARGEST_STEP = 0.25


class Dnsie(Heuristic):
    """Our reading of DNSIE. In each direction, when the most loaded slice is over one threshold and the least loaded
    is under another, a fixed step of PRBs moves between them. The TDD split is fixed."""

    def __init__(self) -> None:
        super().__init__([0.12, 0.8, 0.8, 0.3])

    def forward(self, states: Tensor) -> Tensor:
        symbols, high, low, step = self.params.unbind()
        spare = _both_directions(states, "prb_share") - states[:, :, QUANTITIES.index("floor_share"), None]
        # Full slices are told apart by how far they fall short.
        load = _both_directions(states, "load") + 1 - _both_directions(states, "satisfaction")
        max_load, min_load = load.amax(dim=1, keepdim=True), load.amin(dim=1, keepdim=True)
        takers, givers = (load >= max_load).float(), (load <= min_load).float()
        given = (
            torch.minimum(spare, _LARGEST_STEP * step) * givers * (max_load > high).float() * (min_load < low).float()
        )
        claims = spare - given + takers * given.sum(dim=1, keepdim=True) / takers.sum(dim=1, keepdim=True)
        nothing = states[:, :, :1] * 0
        return torch.cat((claims, nothing + symbols, nothing), dim=2)


def _both_directions(states: Tensor, quantity: str) -> Tensor:
    return torch.stack([states[:, :, QUANTITIES.index(f"{prefix}_{quantity}")] for prefix in ("dl", "ul")], dim=2)


@dataclass(frozen=True)
class DnsieSearch:
    """Hill climbing on DNSIE's thresholds, step and TDD split."""

    num_envs: Count = 64
    candidates: Count = 5

    def start(self, scenario: Scenario, seed: int, rounds: int) -> HillClimbing:
        env = SlicingVectorEnv(PROBLEM.name, self.num_envs, scenario, codec="slices")
        return HillClimbing(env, Dnsie(), seed, rounds, self.candidates)


class StaticSearch(DnsieSearch):
    """The same search for one constant action, starting from PRBs in proportion to the required rates."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> HillClimbing:
        params = params_of(scenario)
        symbols = float(np.interp(STATIC_DL_SYMBOLS, (params.symbols[0], params.symbols[-1]), (0, 1)))
        claims = params.required_bps / (params.required_bps.sum(axis=1, keepdims=True) + TINY)
        env = SlicingVectorEnv(PROBLEM.name, self.num_envs, scenario, codec="qgjra")
        return HillClimbing(env, Heuristic([0.0, symbols, *claims.ravel().tolist()]), seed, rounds, self.candidates)
