"""What the QGJRA-SUL paper compares its method with."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from simulator.cell.baselines import STATIC_DL_SYMBOLS
from simulator.cell.rewards import Utility
from simulator.envs import NetworksEnv
from trainer.cell.qgjra import Qgjra
from trainer.recipe import Recipe
from trainer.search import Heuristic, Preset, Search
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import TINY, grid_of
from xapp.problems.cell.scenario import Scenario

NO_SUL = Scenario(prbs=275, sul_prbs=0)
"""The SUL band's PRBs go to the main band, as in the paper."""
_CELLS = 64
_LARGEST_STEP = 0.25
_COLUMN = {number.quantity: place for place, number in enumerate(PROBLEM.codecs["slices"].state_layout((1,)))}
_SEARCHED = "Its settings are searched for, over as many steps as QGJRA-SUL trains on, since the paper gives none."


class Dnsie(Heuristic):
    """Our reading of DNSIE. In each direction, when the most loaded slice is over one threshold and the least loaded
    is under another, a fixed step of PRBs moves between them. The TDD split is fixed."""

    def __init__(self) -> None:
        super().__init__([0.12, 0.8, 0.8, 0.3])

    def forward(self, states: Tensor) -> Tensor:
        symbols, high, low, step = self.knobs.unbind()
        spare = _both_ways(states, "prb_share") - states[:, :, _COLUMN["floor_share"], None]
        # Full slices are told apart by how far they fall short.
        load = _both_ways(states, "load") + 1 - _both_ways(states, "satisfaction")
        most, least = load.amax(dim=1, keepdim=True), load.amin(dim=1, keepdim=True)
        takers, givers = (load >= most).float(), (load <= least).float()
        given = torch.minimum(spare, _LARGEST_STEP * step) * givers * (most > high).float() * (least < low).float()
        claims = spare - given + takers * given.sum(dim=1, keepdim=True) / takers.sum(dim=1, keepdim=True)
        nothing = states[:, :, :1] * 0
        return torch.cat((claims, nothing + symbols, nothing), dim=2)


def _both_ways(states: Tensor, quantity: str) -> Tensor:
    return torch.stack((states[:, :, _COLUMN[f"dl_{quantity}"]], states[:, :, _COLUMN[f"ul_{quantity}"]]), dim=2)


def _start_dnsie(scenario: Scenario, seed: int, rounds: int) -> Search:
    return Search(NetworksEnv(PROBLEM.name, _CELLS, scenario, codec="slices"), Dnsie(), seed, rounds)


def _start_static(scenario: Scenario, seed: int, rounds: int) -> Search:
    grid = grid_of(scenario)
    symbols = float(np.interp(STATIC_DL_SYMBOLS, (grid.symbols[0], grid.symbols[-1]), (0, 1)))
    claims = grid.required_bps / (grid.required_bps.sum(axis=1, keepdims=True) + TINY)
    actor = Preset([0.0, symbols, *claims.ravel().tolist()])
    return Search(NetworksEnv(PROBLEM.name, _CELLS, scenario, codec="qgjra"), actor, seed, rounds)


def baselines(paper: Recipe) -> dict[str, Recipe]:
    """From the recipe of QGJRA-SUL itself."""

    def rewarded(summary: str, reward: Utility) -> Recipe:
        return replace(paper, summary=summary, start=Qgjra(reward).start)

    def searched(summary: str, codec: str, *departures: str) -> Recipe:
        start = _start_dnsie if codec == "slices" else _start_static
        return Recipe(summary, codec, "score", (*departures, _SEARCHED), paper.rounds, start, scenario=NO_SUL)

    return {
        **{f"qgjra-beta-{beta:g}": rewarded(f"QGJRA-SUL with β = {beta:g}", Utility(beta)) for beta in (0, 0.5, 1, 2)},
        "qgjra-balance": rewarded("QGJRA-SUL rewarded for load balance alone", Utility(beta=10, alpha=0)),
        "qgjra-no-sul": replace(paper, summary="QGJRA with 275 PRBs and no SUL", scenario=NO_SUL),
        "dnsie": searched("DNSIE, with no SUL", "slices", "The paper only sketches it, so this is our reading."),
        "static": searched("One fixed action, with no SUL", "qgjra"),
    }
