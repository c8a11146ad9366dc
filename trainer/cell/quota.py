"""`quota`: gradient ascent on q in the closed loop that `/kpm` runs, with its rounded counts, floors and steps."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from msgspec import structs
from torch import nn

from simulator.cell.plain import Traffic, even_split, grid_of_setup, no_quotas
from simulator.cell.plain_traffic import Kind, PlainCells
from trainer.cell.quota_actor import QuotaActor
from trainer.recipe import Recipe, Training
from xapp.errors import BadInput
from xapp.oran.demand import read_demand
from xapp.oran.plain_cell import Setup
from xapp.oran.quotas import settle
from xapp.oran.reports import cell_reports
from xapp.problems.arrays import Floats
from xapp.problems.cell.quota_codec import QuotaCodec
from xapp.problems.cell.radio import round_robin
from xapp.problems.cell.scenario import Scenario, Slice

PLAIN = Scenario(prbs=106, sul_prbs=0, duplex="fdd", first_ues=10, last_ues=100)
SLICES = (2, 8)
PRBS = (6, 273)
ROUND_UPDATES = 100
_CODEC = QuotaCodec()
_KINDS: tuple[Kind, ...] = ("steady", "steady", "full buffer", "on/off")


@dataclass(frozen=True)
class Quota:
    width: int = 48
    mixing_layers: int = 3
    rate: float = 4e-3
    cells: int = 96
    """In a group. Each update lets one group decide."""
    groups: int = 21
    periods: int = 6
    """Of a group's life."""
    nudge: float = 0.04
    """Slopes are taken over this share of a slice's PRBs, which leaves a margin of about that size."""
    spare_price: float = 0.002
    """On uneven margins, where every split satisfies everyone."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> "QuotaTraining":
        if scenario.sul_prbs or scenario.duplex == "dynamic":
            raise BadInput(
                'recipe "quota" is for plain cells: the scenario needs sul_prbs = 0 and duplex "fdd" or "tdd"'
            )
        return QuotaTraining(self, scenario, seed, rounds)


class Group:
    """Cells of one setup, the periods that they will meet, and the ratios in force."""

    def __init__(self, setup: Setup, periods: list[Traffic], rng: np.random.Generator) -> None:
        self.setup, self.periods = setup, periods
        cells, slices, _ = periods[0].seated.shape
        self.in_force = (even_split if rng.random() < 0.5 else no_quotas)(cells, slices)
        self.with_delay = bool(rng.random() < 0.75)


class QuotaTraining(Training):
    def __init__(self, quota: Quota, scenario: Scenario, seed: int, rounds: int) -> None:
        self._quota, self._scenario = quota, scenario
        self._rng = np.random.default_rng([seed, 2])
        self._slices = range(min(SLICES[0], len(scenario.slices)), max(SLICES[1], len(scenario.slices)) + 1)
        self._updates, self._total_updates = 0, rounds * ROUND_UPDATES
        self._actor = QuotaActor(quota.width, quota.mixing_layers)
        self._optimiser = torch.optim.Adam(self._actor.parameters(), quota.rate, betas=(0.9, 0.98), fused=True)
        self._groups = [self._new_group(place) for place in range(quota.groups)]
        for place, group in enumerate(self._groups):
            del group.periods[: place % quota.periods]

    def advance(self) -> dict[str, float]:
        score = float(np.mean([self._update() for _ in range(ROUND_UPDATES)]))
        return {"steps": self._updates * self._quota.cells, "score": score}

    def actor(self) -> nn.Module:
        return self._actor

    def ranges(self) -> dict[str, tuple[float, float]]:
        return {"slices": (self._slices[0], self._slices[-1]), "sul_prbs": (0, 0), "dl_symbols_to_choose": (0, 0)}

    def settings(self) -> dict[str, Any]:
        return asdict(self._quota) | {"updates": self._total_updates, "prbs": PRBS}

    def check_scenarios(self) -> Sequence[Scenario]:
        return [structs.replace(PLAIN, slices=(Slice(),) * count) for count in (self._slices[0], self._slices[-1])]

    def _new_group(self, place: int) -> Group:
        quota, rng = self._quota, self._rng
        slices = self._slices[place % len(self._slices)]
        prbs = max(round(np.exp(rng.uniform(*np.log(PRBS)))) if rng.random() < 0.5 else PRBS[1], slices)
        cells = PlainCells(
            rng,
            quota.cells,
            slices,
            int(rng.choice([2, 4, 6, 8, 12, 24], p=[0.15, 0.25, 0.25, 0.2, 0.1, 0.05])),
            _KINDS[rng.integers(len(_KINDS))],
            light_share=rng.uniform(0, 0.5),
            loads=(0.5, 3.5),
            radius_m=rng.uniform(250, 900),
            prbs=prbs,
        )
        setup = Setup(prbs, cells.required_bps, bool(rng.random() < 0.25), int(rng.choice([0, 5, 10])))
        return Group(setup, [cells.next_period() for _ in range(quota.periods + 1)], rng)

    def _update(self) -> float:
        """One gradient step. Gives the mean q under the ratios that were in force."""
        quota, place = self._quota, self._updates % len(self._groups)
        group = self._groups[place]
        setup, traffic = group.setup, group.periods.pop(0)
        granted_pct = traffic.serve(group.in_force)
        demand = read_demand(traffic.measure(granted_pct, setup.prbs, group.with_delay), setup, group.in_force)
        states = _CODEC.encode(cell_reports(demand, setup, grid_of_setup(setup)))[:, 0]

        shares = self._actor(torch.from_numpy(states))[..., 0]
        split_pct = 100 * shares.detach().numpy().astype(float) + 1e-3
        slope = self._slope(group.periods[0], setup, split_pct)
        self._optimiser.zero_grad()
        torch.autograd.backward(shares.log(), torch.from_numpy(slope).float() / -len(slope))
        nn.utils.clip_grad_norm_(self._actor.parameters(), 0.03, foreach=True)
        progress = self._updates / self._total_updates
        self._optimiser.param_groups[0]["lr"] = quota.rate * min(progress * 50 + 0.01, 1, (1 - progress) / 0.8)
        self._optimiser.step()
        self._updates += 1

        group.in_force = settle(split_pct, demand, setup, group.in_force)
        if len(group.periods) == 1:
            self._groups[place] = self._new_group(place)
        return float(traffic.satisfaction(granted_pct, setup.required_bps).mean())

    def _slope(self, traffic: Traffic, setup: Setup, split_pct: Floats) -> Floats:
        """Of the next period's q by the logarithm of each share, were each slice held to its share."""
        quota, wanted_pct = self._quota, traffic.wanted_pct
        pools_pct = split_pct * np.exp([quota.nudge, -quota.nudge])[:, None, None]
        more, less = traffic.satisfaction(round_robin(wanted_pct, pools_pct), setup.required_bps)
        due_pct = (np.minimum(traffic.offered_bps, setup.required_bps) / traffic.bps_per_pct).sum(axis=2) + 1
        by_margin = quota.spare_price * due_pct / due_pct.sum(axis=1, keepdims=True)
        slope: Floats = (more - less) / (2 * quota.nudge * split_pct.shape[1]) + by_margin
        return slope


RECIPE = Recipe("PRB shares for plain cells of 2 to 8 slices", "quota", "score", (), 100, Quota().start, scenario=PLAIN)
