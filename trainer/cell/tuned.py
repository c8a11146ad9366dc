"""`tuned`: gradient ascent on q through the fluid model, in a closed loop over many kinds of cell."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from trainer.cell.slice_actor import SliceActor
from trainer.cell.slopes import slopes
from trainer.cell.variety import Cells, Variety
from trainer.recipe import Training
from xapp.problems.arrays import Floats
from xapp.problems.cell import PROBLEM, radio, rrc
from xapp.problems.cell.allocation import SYMBOLS, THRESHOLD, TINY, prbs_of
from xapp.problems.cell.scenario import Scenario
from xapp.problems.cell.slice_codec import vote_scale

ROUND_UPDATES = 150
_CODEC = PROBLEM.codecs["slices"]
_OWN_GROUPS = 8
_HEADROOM = 1.25


@dataclass(frozen=True)
class Tuned:
    width: int = 64
    mixing_layers: int = 3
    muon_rate: float = 0.01
    adam_rate: float = 2e-3
    own_cells: int = 48
    other_groups: int = 4
    other_cells: int = 24
    """Each update takes one group of cells of the user's scenario, and some groups of others."""
    price_by_age: tuple[float, ...] = (0, 0, 0.1, 1, 1)
    """A group of cells lives for this many decisions, each of which pays this share of the prices below."""
    drift: float = 0.35
    """The chance that it then lives again, under a changed load."""
    beta: float = 0.03
    """The price of load variance. It centres the margins where many decisions satisfy everyone."""
    move_price: float = 0.08
    threshold_price: float = 0.004
    """What q must gain to move all the resources, and to move the threshold by 1 dB. They keep decisions steady."""
    reversal_factor: float = 10.0
    """How much dearer a move is if it undoes the one before."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "TunedTraining":
        return TunedTraining(self, scenario, seed, rounds)


class TunedTraining(Training):
    def __init__(self, tuned: Tuned, scenario: Scenario, seed: int, rounds: int) -> None:
        self._tuned = tuned
        self._rng = np.random.default_rng([seed, 1])
        self._variety = variety = Variety(scenario, self._rng)
        self._updates, self._total_updates = 0, rounds * ROUND_UPDATES
        self._own = [variety.own_cells(tuned.own_cells) for _ in range(_OWN_GROUPS)]
        self._others = [
            [variety.other_cells(slices, tuned.other_cells) for _ in range(tuned.other_groups)]
            for slices in variety.slices
        ]
        for place, cells in enumerate([*self._own, *(cells for groups in self._others for cells in groups)]):
            cells.age = place % len(tuned.price_by_age)

        sample = [*self._own, *(variety.other_cells(slices, 4) for slices in variety.slices for _ in range(60))]
        rows = np.concatenate([np.concatenate(_CODEC.encode(cells.reports)) for cells in sample])
        self._ranges = variety.ranges() | _state_ranges(rows, variety)
        self._actor = SliceActor(torch.from_numpy(rows), tuned.width, tuned.mixing_layers)
        # Muon gets further than Adam in the same time, but it takes only matrices.
        hidden = [weight for weight in self._actor.parameters() if weight.shape[:-1] == (tuned.width,)]
        rest = [weight for weight in self._actor.parameters() if weight.shape[:-1] != (tuned.width,)]
        self._optimisers = [
            torch.optim.Muon(hidden, tuned.muon_rate, weight_decay=0.01),
            torch.optim.Adam(rest, tuned.adam_rate, betas=(0.9, 0.98), fused=True),
        ]

    def advance(self) -> dict[str, float]:
        score = float(np.mean([self._update() for _ in range(ROUND_UPDATES)]))
        tuned = self._tuned
        return {"steps": self._updates * (tuned.own_cells + tuned.other_groups * tuned.other_cells), "score": score}

    def actor(self) -> nn.Module:
        return self._actor

    def ranges(self) -> dict[str, tuple[float, float]]:
        return self._ranges

    def settings(self) -> dict[str, Any]:
        return asdict(self._tuned) | {"updates": self._total_updates}

    def check_scenarios(self) -> Sequence[Scenario]:
        return [self._others[end][0].reports.grid.scenario for end in (0, -1)]

    def _update(self) -> float:
        """One gradient step. Gives the mean q in the user's own scenario."""
        progress = self._updates / self._total_updates
        pace = min(progress * 50 + 0.01, 1, (1 - progress) / 0.8)
        place, others = self._updates % _OWN_GROUPS, self._others[self._updates % len(self._others)]
        own = self._own[place]

        self._actor.zero_grad()
        self._decide([own])
        self._decide(others)
        nn.utils.clip_grad_norm_(self._actor.parameters(), 0.05, foreach=True)
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = optimiser.defaults["lr"] * pace
            optimiser.step()
        self._updates += 1

        self._own[place] = self._renewed(own)
        others[:] = map(self._renewed, others)
        return float(radio.quality(own.reports.satisfaction, own.reports.weight).mean())

    def _renewed(self, cells: Cells) -> Cells:
        tuned, variety, grid = self._tuned, self._variety, cells.reports.grid
        if cells.age < len(tuned.price_by_age):
            return cells
        if self._rng.random() < tuned.drift:
            return variety.drifted(cells)
        if grid.scenario == variety.own:
            return variety.own_cells(tuned.own_cells)
        return variety.other_cells(grid.slices, tuned.other_cells)

    def _decide(self, groups: list[Cells]) -> None:
        """Let the actor decide for groups with one number of slices, and add the gradient of what it achieves."""
        actions = self._actor(torch.from_numpy(np.concatenate([_CODEC.encode(cells.reports) for cells in groups])))
        parts = np.split(actions.detach().numpy(), len(groups))
        slope = np.concatenate([self._apply(cells, part) for cells, part in zip(groups, parts, strict=True)])
        torch.autograd.backward(actions, torch.from_numpy(slope).float() / -len(slope))

    def _apply(self, cells: Cells, actions: Floats) -> Floats:
        """Apply the actions, rounded as they are served. Gives the gradient of each cell's utility by its action."""
        tuned, before, grid = self._tuned, cells.reports, cells.reports.grid
        scale, shift = vote_scale(grid)
        claims = actions[..., :2].transpose(0, 2, 1) + TINY
        prbs = (grid.spread(claims) + grid.floor_prbs).reshape(len(claims), -1)
        exact = np.concatenate((actions[..., 2:].sum(axis=1) * scale + shift, prbs), axis=1)

        decisions = _CODEC.decode(actions, before)
        cells.reports = cells.links.report(decisions, cells.links.apply(decisions), before.weight)
        slope = slopes(cells.links, cells.reports, exact, tuned.beta, self._rng)

        # The price grows with age: early moves are the answer to a new load, and late ones are swings.
        moved = np.clip(2 * (exact - before.in_force), -1, 1) * tuned.price_by_age[cells.age]
        moved[moved * cells.last_move < 0] *= tuned.reversal_factor
        cells.age += 1
        cells.last_move = decisions - before.in_force
        slope[:, SYMBOLS] -= tuned.move_price / rrc.SYMBOLS * moved[:, SYMBOLS] * grid.dynamic
        slope[:, THRESHOLD] -= tuned.threshold_price * moved[:, THRESHOLD] * (grid.scenario.sul_prbs > 0)
        by_prbs = prbs_of(slope) - tuned.move_price / (4 * grid.scenario.prbs) * prbs_of(moved)

        total = claims.sum(axis=2, keepdims=True)
        by_claim = (by_prbs - (by_prbs * claims).sum(axis=2, keepdims=True) / total) * (
            grid.spare_prbs / (total + 0.01)
        )
        by_vote = np.broadcast_to((slope[:, :2] * scale)[..., None], claims.shape)
        return np.concatenate((by_claim, by_vote), axis=1).transpose(0, 2, 1)


def _state_ranges(rows: Floats, variety: Variety) -> dict[str, tuple[float, float]]:
    """Loads up to a little over nearly all of a sample's, and the settings in force that a decision could have made."""
    quantities = [number.quantity for number in _CODEC.state_layout((1,))]
    ranges = {
        "ues": (0.0, float(variety.most_ues)),
        "sul_threshold_over_edge": (-2.0, 14.0),
        "ul_airtime": (0.0, 1.0),
    }
    for way in ("dl", "ul"):
        most = _HEADROOM * np.quantile(rows[:, quantities.index(f"{way}_demand")], 0.998)
        ranges[f"{way}_demand"] = (0.0, float(f"{most:.2g}"))
        ranges[f"{way}_throughput"] = (0.0, float(f"{2 * most:.2g}"))
    return ranges
