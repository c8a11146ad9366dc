"""The recipe `tuned`: behaviour cloning of the optimal bids of thousands of single-node MDPs."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from trainer.aoi.bidder import Bidder
from trainer.aoi.dataset import STALE_MARGIN, Expert
from trainer.recipe import Artifact, Training
from xapp.problems.aoi.bid_codec import STATE
from xapp.problems.aoi.scenario import Node, Scenario

WIDTH = 96
BATCH = 1024
LEARNING_RATE = 4e-3
_ROUND_UPDATES = 400
_ROUND_EXPERT_BATCHES = 20
_QUANTITIES = [number.quantity for number in STATE]


@dataclass(frozen=True)
class Tuned:
    def start(self, scenario: Scenario, seed: int, rounds: int) -> TunedTraining:
        return TunedTraining(scenario, seed, rounds)


class TunedTraining(Training):
    """Fits the actor to the expert's bids. The first half of the rounds also add new examples."""

    def __init__(self, scenario: Scenario, seed: int, rounds: int) -> None:
        self._rounds = rounds
        self._round = 0
        self._expert = Expert(scenario, 15 * rounds, np.random.default_rng([seed, 1]))
        self._bidder = Bidder(WIDTH)
        self._optimiser = torch.optim.Adam(self._bidder.bid_head.parameters(), LEARNING_RATE, (0.9, 0.99), fused=True)
        self._examples = torch.empty(0)
        """Each row is the inputs of `bid_head`, then the output that it should give."""
        checks = Scenario(prbs=1, nodes=(Node(),)), Scenario(prbs=32, nodes=(Node(), Node(reliability=0.95)) * 8)
        settings = {"width": WIDTH, "batch": BATCH, "learning_rate": LEARNING_RATE, "stale_margin": STALE_MARGIN}
        self.artifact = Artifact(self._bidder, dict(self._expert.ranges), checks, settings)

    def advance(self) -> dict[str, float]:
        if self._round == 0:
            self._fit_cost_model()
        if self._round < self._rounds / 2:
            self._examples = torch.cat([self._examples, *(self._new_examples() for _ in range(_ROUND_EXPERT_BATCHES))])
        losses = [self._update((self._round + step / _ROUND_UPDATES) / self._rounds) for step in range(_ROUND_UPDATES)]
        self._round += 1
        return {"steps": self._round * _ROUND_UPDATES, "examples": len(self._examples), "loss": float(np.mean(losses))}

    def _fit_cost_model(self) -> None:
        expert, bidder = self._expert, self._bidder
        rows = torch.ones(len(expert.costs), len(STATE))
        rows[:, _QUANTITIES.index("rate_per_prb_hz")] = torch.tensor(expert.rates)
        rows[:, _QUANTITIES.index("prbs")] = torch.tensor(expert.prbs)
        logs = bidder.logs(rows)
        wanted = torch.tensor([(math.log(each.median), each.log_std) for each in expert.costs])
        optimiser = torch.optim.LBFGS(
            bidder.cost_model.parameters(),
            max_iter=25 * self._rounds,
            history_size=30,
            tolerance_change=0,
            line_search_fn="strong_wolfe",
        )

        def closure() -> Tensor:
            optimiser.zero_grad()
            errors = (torch.cat(bidder.cost(logs), dim=1) - wanted) / wanted[:, 1:].clamp(min=0.01)
            loss = nn.functional.huber_loss(errors, torch.zeros_like(errors), delta=0.2)
            loss.backward()  # type: ignore[no-untyped-call]
            return loss

        optimiser.step(closure)  # type: ignore[no-untyped-call]

    def _new_examples(self) -> Tensor:
        rows, log_bid = (torch.tensor(array, dtype=torch.float32) for array in self._expert.sample())
        with torch.no_grad():
            inputs, centre, spread = self._bidder.inputs(self._bidder.logs(rows))
        return torch.cat([inputs, _squash((log_bid[:, None] - centre) / spread)], dim=1)

    def _update(self, progress: float) -> float:
        batch = self._examples.index_select(0, torch.randint(len(self._examples), (BATCH,)))
        loss = nn.functional.smooth_l1_loss(_squash(self._bidder.z_score(batch[:, :-1])), batch[:, -1:], beta=0.05)
        self._optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1 - progress, 0.01 + 50 * progress)
        self._optimiser.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        return loss.item()


def _squash(z_scores: Tensor) -> Tensor:
    """Compress large z-scores: a bid far from the usual costs always or never sends, so its error matters less."""
    return z_scores / (1 + (z_scores / 4) ** 2).sqrt()
