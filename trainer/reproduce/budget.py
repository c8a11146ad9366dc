"""How much training and testing a report rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class RunBudget:
    """How long every recipe of one paper trains, and on how many seeds."""

    rounds: int
    seeds: int = 1
    """For the paper's headline comparisons."""
    sweep_seeds: int = 1


@dataclass(frozen=True)
class Budget:
    """The training and testing of a whole report."""

    by_problem: Mapping[str, RunBudget]
    networks: int = 100
    eval_points: int = 20
    """How often a headline run is tested while it trains."""
    periods: int | None = None
    """Where a test's episode is cut short."""
    quick: bool = False

    def with_seeds(self, seeds: int) -> Self:
        """Return this budget with as many seeds for every experiment."""
        by_problem = {name: RunBudget(each.rounds, seeds, seeds) for name, each in self.by_problem.items()}
        return replace(self, by_problem=by_problem)


BUDGETS = {
    "default": Budget({"backhaul": RunBudget(100, 3), "cell": RunBudget(50, 3), "aoi": RunBudget(40, 3)}),
    "paper": Budget({"backhaul": RunBudget(500, 3, 3), "cell": RunBudget(50, 3, 3), "aoi": RunBudget(300, 10, 10)}),
    "quick": Budget({"backhaul": RunBudget(7), "cell": RunBudget(3), "aoi": RunBudget(2)}, 30, 5, 200, quick=True),
}
