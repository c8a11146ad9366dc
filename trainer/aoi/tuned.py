"""The recipe `tuned`: behaviour cloning of the optimal bids of thousands of single-node MDPs."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from trainer.aoi.bidder import QUANTITIES, Bidder
from trainer.aoi.dataset import STALE_MARGIN, Expert
from trainer.optimisation import Optimisation, adam
from trainer.recipe import Artifact, GradientTraining, Row
from trainer.settings import Count
from xapp.problems.aoi.scenario import Node, Scenario


@dataclass(frozen=True)
class Tuned:
    """The hyperparameters of `tuned`."""

    width: Count = 96
    batch_size: Count = 1024
    learning_rate: float = 4e-3
    round_steps: Count = 400
    expert_batches: Count = 20
    """How many the dataset gains in each round of the first half of the training."""

    def start(self, scenario: Scenario, seed: int, rounds: int) -> TunedTraining:
        return TunedTraining(self, scenario, seed, rounds)


class TunedTraining(GradientTraining):
    """Fits the cost model, and then the actor's bids to the expert's."""

    def __init__(self, config: Tuned, scenario: Scenario, seed: int, rounds: int) -> None:
        self._config = config
        self._expert = Expert(scenario, 15 * rounds, np.random.default_rng([seed, 1]))
        self._bidder = Bidder(config.width)
        optimiser = adam(self._bidder.bid_head.parameters(), config.learning_rate, beta2=0.99)
        self._optimisation = Optimisation(optimiser, warmup=True, decay=1)
        self._examples = torch.empty(0)
        """Each row is the inputs of `bid_head`, then the output that it should give."""
        checks = Scenario(prbs=1, nodes=(Node(),)), Scenario(prbs=32, nodes=(Node(), Node(reliability=0.95)) * 8)
        artifact = Artifact(self._bidder, dict(self._expert.ranges), checks, {"stale_margin": STALE_MARGIN})
        super().__init__(artifact, rounds, config.round_steps)

    def advance(self) -> Row:
        if not self.steps:
            self._fit_cost_model()
        if self.progress < 0.5:
            new = [self._new_examples() for _ in range(self._config.expert_batches)]
            self._examples = torch.cat([self._examples, *new])
        row = super().advance()
        return {"steps": row["steps"], "examples": len(self._examples)} | row

    def step(self) -> Row:
        batch = self._examples.index_select(0, torch.randint(len(self._examples), (self._config.batch_size,)))
        loss = nn.functional.smooth_l1_loss(_squash(self._bidder.z_score(batch[:, :-1])), batch[:, -1:], beta=0.05)
        return {"loss": self._optimisation.step(loss, self.progress)}

    def _fit_cost_model(self) -> None:
        expert, bidder = self._expert, self._bidder
        rows = torch.ones(len(expert.costs), len(QUANTITIES))
        rows[:, QUANTITIES.index("rate_per_prb_hz")] = torch.tensor(expert.rates)
        rows[:, QUANTITIES.index("prbs")] = torch.tensor(expert.prbs)
        logs = bidder.features(rows)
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
            inputs, centre, spread = self._bidder.inputs(self._bidder.features(rows))
        return torch.cat([inputs, _squash((log_bid[:, None] - centre) / spread)], dim=1)


def _squash(z_scores: Tensor) -> Tensor:
    """Compress large z-scores: a bid far from the usual costs always or never sends, so its error matters less."""
    return z_scores / (1 + (z_scores / 4) ** 2).sqrt()
