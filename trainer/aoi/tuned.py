"""The recipe `tuned`: solve thousands of single nodes exactly, and fit one actor to all their bids."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from trainer.aoi.bidder import Bidder
from trainer.aoi.lessons import STALE_MARGIN, Teacher
from trainer.recipe import Artifact, Training
from xapp.problems.aoi.bid_codec import STATE
from xapp.problems.aoi.scenario import Node, Scenario

WIDTH = 96
BATCH = 1024
LEARNING_RATE = 4e-3
_ROUND_UPDATES = 400
_ROUND_LESSONS = 20
_QUANTITIES = [number.quantity for number in STATE]


@dataclass(frozen=True)
class Tuned:
    def start(self, scenario: Scenario, seed: int, rounds: int) -> "TunedTraining":
        return TunedTraining(scenario, seed, rounds)


class TunedTraining(Training):
    """The first half of the rounds also solve new cases."""

    def __init__(self, scenario: Scenario, seed: int, rounds: int) -> None:
        self._rounds = rounds
        self._round = 0
        self._teacher = Teacher(scenario, 15 * rounds, np.random.default_rng([seed, 1]))
        self._bidder = Bidder(WIDTH)
        self._optimiser = torch.optim.Adam(self._bidder.worth.parameters(), LEARNING_RATE, (0.9, 0.99), fused=True)
        self._examples = torch.empty(0)
        """Each row is the inputs of `worth`, then the output that it should give."""
        checks = Scenario(prbs=1, nodes=(Node(),)), Scenario(prbs=32, nodes=(Node(), Node(reliability=0.95)) * 8)
        settings = {"width": WIDTH, "batch": BATCH, "learning_rate": LEARNING_RATE, "stale_margin": STALE_MARGIN}
        self.artifact = Artifact(self._bidder, dict(self._teacher.ranges), checks, settings)

    def advance(self) -> dict[str, float]:
        if self._round == 0:
            self._fit_market()
        if self._round < self._rounds / 2:
            self._examples = torch.cat([self._examples, *(self._new_examples() for _ in range(_ROUND_LESSONS))])
        losses = [self._update((self._round + step / _ROUND_UPDATES) / self._rounds) for step in range(_ROUND_UPDATES)]
        self._round += 1
        return {"steps": self._round * _ROUND_UPDATES, "examples": len(self._examples), "loss": float(np.mean(losses))}

    def _fit_market(self) -> None:
        teacher, bidder = self._teacher, self._bidder
        rows = torch.ones(len(teacher.costs), len(STATE))
        rows[:, _QUANTITIES.index("rate_per_prb_hz")] = torch.tensor(teacher.rates)
        rows[:, _QUANTITIES.index("prbs")] = torch.tensor(teacher.prbs)
        logs = bidder.logs(rows)
        wanted = torch.tensor([(math.log(each.median), each.spread) for each in teacher.costs])
        optimiser = torch.optim.LBFGS(
            bidder.market.parameters(),
            max_iter=25 * self._rounds,
            history_size=30,
            tolerance_change=0,
            line_search_fn="strong_wolfe",
        )

        def misfit() -> Tensor:
            optimiser.zero_grad()
            errors = (torch.cat(bidder.cost(logs), dim=1) - wanted) / wanted[:, 1:].clamp(min=0.01)
            loss = nn.functional.huber_loss(errors, torch.zeros_like(errors), delta=0.2)
            loss.backward()  # type: ignore[no-untyped-call]
            return loss

        optimiser.step(misfit)  # type: ignore[no-untyped-call]

    def _new_examples(self) -> Tensor:
        rows, log_bid = (torch.tensor(array, dtype=torch.float32) for array in self._teacher.lesson())
        with torch.no_grad():
            inputs, centre, spread = self._bidder.inputs(self._bidder.logs(rows))
        return torch.cat([inputs, _squash((log_bid[:, None] - centre) / spread)], dim=1)

    def _update(self, progress: float) -> float:
        batch = self._examples.index_select(0, torch.randint(len(self._examples), (BATCH,)))
        loss = nn.functional.smooth_l1_loss(_squash(self._bidder.place(batch[:, :-1])), batch[:, -1:], beta=0.05)
        self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1 - progress, 0.01 + 50 * progress)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        return loss.item()


def _squash(placed: Tensor) -> Tensor:
    """A bid far from the usual costs always or never buys, so its error counts for less."""
    return placed / (1 + (placed / 4) ** 2).sqrt()
