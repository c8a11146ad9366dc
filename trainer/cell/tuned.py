"""The recipe `tuned`: gradient ascent on q through the fluid model, in a closed loop over many kinds of cell."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from trainer.cell.domain_randomisation import CellBatch, ScenarioSampler
from trainer.cell.finite_differences import utility_gradient
from trainer.cell.slice_actor import QUANTITIES, SliceActor
from trainer.optimisation import Optimisation, adam
from trainer.recipe import Artifact, GradientTraining, Ranges, Row
from trainer.settings import Count
from xapp.problems.arrays import Floats
from xapp.problems.base import Fraction
from xapp.problems.cell import PROBLEM, radio, rrc
from xapp.problems.cell.allocation import SYMBOLS, THRESHOLD, TINY, prbs_of
from xapp.problems.cell.scenario import Scenario
from xapp.problems.cell.slice_codec import vote_scale

_CODEC = PROBLEM.codecs["slices"]
_OWN_GROUPS = 8
_HEADROOM = 1.25


@dataclass(frozen=True)
class Tuned:
    """The hyperparameters of `tuned`."""

    width: Count = 64
    mixing_layers: int = 3
    muon_lr: float = 0.01
    adam_lr: float = 2e-3
    round_steps: Count = 150
    own_cells: Count = 48
    other_groups: Count = 4
    other_cells: Count = 24
    """Each update takes one group of cells of the user's scenario, and some groups of others."""
    price_by_age: tuple[float, ...] = (0, 0, 0.1, 1, 1)
    """A group of cells lives for this many decisions, each of which pays this share of the prices below."""
    drift: Fraction = 0.35
    """The chance that it then lives again, under a changed load."""
    beta: float = 0.03
    """The price of load variance. It centres the margins where many decisions satisfy everyone."""
    move_price: float = 0.08
    threshold_price: float = 0.004
    """What q must gain to move all the resources, and to move the threshold by 1 dB. They keep decisions steady."""
    reversal_factor: float = 10.0
    """How much dearer a move is if it undoes the one before."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> TunedTraining:
        return TunedTraining(self, scenario, seed, rounds)


class TunedTraining(GradientTraining):
    """Each step decides once for some groups of cells, and follows the gradient of what that achieves."""

    def __init__(self, config: Tuned, scenario: Scenario, seed: int, rounds: int) -> None:
        self._config = config
        self._rng = np.random.default_rng([seed, 1])
        self._sampler = sampler = ScenarioSampler(scenario, self._rng)
        self._own = [sampler.own_cells(config.own_cells) for _ in range(_OWN_GROUPS)]
        self._others = [
            [sampler.other_cells(slices, config.other_cells) for _ in range(config.other_groups)]
            for slices in sampler.slices
        ]
        for index, cells in enumerate([*self._own, *(cells for groups in self._others for cells in groups)]):
            cells.age = index % len(config.price_by_age)

        sample = [*self._own, *(sampler.other_cells(slices, 4) for slices in sampler.slices for _ in range(60))]
        rows = np.concatenate([np.concatenate(_CODEC.encode(cells.reports)) for cells in sample])
        self._actor = SliceActor(torch.from_numpy(rows), config.width, config.mixing_layers)
        # Muon gets further than Adam in the same time, but it takes only matrices.
        hidden = [weight for weight in self._actor.parameters() if weight.shape[:-1] == (config.width,)]
        rest = [weight for weight in self._actor.parameters() if weight.shape[:-1] != (config.width,)]
        optimisers = torch.optim.Muon(hidden, config.muon_lr, weight_decay=0.01), adam(rest, config.adam_lr, beta2=0.98)
        self._optimisation = Optimisation(*optimisers, warmup=True, decay=0.8, max_grad_norm=0.05)

        checks = [self._others[end][0].reports.params.scenario for end in (0, -1)]
        artifact = Artifact(self._actor, sampler.ranges() | _state_ranges(rows, sampler), checks)
        num_envs = config.own_cells + config.other_groups * config.other_cells
        super().__init__(artifact, rounds, config.round_steps, num_envs)

    def step(self) -> Row:
        index, others = self.steps % _OWN_GROUPS, self._others[self.steps % len(self._others)]
        own = self._own[index]
        self._optimisation.step(self._surrogate_loss([own]) + self._surrogate_loss(others), self.progress)
        self._own[index] = self._renewed(own)
        others[:] = map(self._renewed, others)
        return {"score": float(radio.quality(own.reports.satisfaction, own.reports.weight).mean())}

    def _renewed(self, cells: CellBatch) -> CellBatch:
        config, sampler, params = self._config, self._sampler, cells.reports.params
        if cells.age < len(config.price_by_age):
            return cells
        if self._rng.random() < config.drift:
            return sampler.drifted(cells)
        if params.scenario == sampler.own:
            return sampler.own_cells(config.own_cells)
        return sampler.other_cells(params.slices, config.other_cells)

    def _surrogate_loss(self, groups: list[CellBatch]) -> Tensor:
        """Let the actor decide for groups of one size. Return a loss that has the gradient of their mean utility."""
        actions = self._actor(torch.from_numpy(np.concatenate([_CODEC.encode(cells.reports) for cells in groups])))
        gradients = map(self._apply, groups, np.split(actions.detach().numpy(), len(groups)), strict=False)
        by_share, by_vote = (torch.from_numpy(np.concatenate(each)) for each in zip(*gradients, strict=True))
        claims = actions[..., :2].mT + TINY
        total = claims.sum(dim=2, keepdim=True)
        damping = (total / (total + 0.01)).detach()  # The gradient of a share is unbounded where all claims are tiny.
        utility: Tensor = (by_share * damping * claims / total).sum() + (by_vote * actions[..., 2:].sum(dim=1)).sum()
        return -utility / len(actions)

    def _apply(self, cells: CellBatch, actions: Floats) -> tuple[Floats, Floats]:
        """Apply the actions, rounded as they are served, and return the gradients of each cell's utility.

        They are by each slice's share of the spare PRBs, (cells, directions, slices), and by the summed votes.
        """
        config, before, params = self._config, cells.reports, cells.reports.params
        scale, shift = vote_scale(params)
        claims = actions[..., :2].transpose(0, 2, 1) + TINY
        prbs = (params.spread(claims) + params.floor_prbs).reshape(len(claims), -1)
        exact = np.concatenate((actions[..., 2:].sum(axis=1) * scale + shift, prbs), axis=1)

        decisions = _CODEC.decode(actions, before)
        cells.reports = cells.links.report(decisions, cells.links.apply(decisions), before.weight)
        gradient = utility_gradient(cells.links, cells.reports, exact, config.beta, self._rng)

        # The price grows with age: early moves are the answer to a new load, and late ones are swings.
        moved = np.clip(2 * (exact - before.in_force), -1, 1) * config.price_by_age[cells.age]
        moved[moved * cells.last_move < 0] *= config.reversal_factor
        cells.age += 1
        cells.last_move = decisions - before.in_force
        gradient[:, SYMBOLS] -= config.move_price / rrc.SYMBOLS * moved[:, SYMBOLS] * params.dynamic
        gradient[:, THRESHOLD] -= config.threshold_price * moved[:, THRESHOLD] * (params.scenario.sul_prbs > 0)
        by_prbs = prbs_of(gradient) - config.move_price / (4 * params.scenario.prbs) * prbs_of(moved)
        return by_prbs * params.spare_prbs, gradient[:, :2] * scale


def _state_ranges(rows: Floats, sampler: ScenarioSampler) -> Ranges:
    """Return the state's ranges: a little over nearly all of a sample's loads, and any setting that we could make."""
    ranges = {
        "ues": (0.0, float(sampler.max_ues)),
        "sul_threshold_over_edge": (-2.0, 14.0),
        "ul_airtime": (0.0, 1.0),
    }
    for direction in ("dl", "ul"):
        highest = _HEADROOM * np.quantile(rows[:, QUANTITIES.index(f"{direction}_demand")], 0.998)
        ranges[f"{direction}_demand"] = (0.0, float(f"{highest:.2g}"))
        ranges[f"{direction}_throughput"] = (0.0, float(f"{2 * highest:.2g}"))
    return ranges
