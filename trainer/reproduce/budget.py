"""How much training and testing a report rests on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self


@dataclass(frozen=True)
class Effort:
    rounds: int
    """Of every recipe that a paper compares."""
    seeds: int = 1
    """For the paper's headline comparisons."""
    sweep_seeds: int = 1


@dataclass(frozen=True)
class Budget:
    efforts: Mapping[str, Effort]
    """By problem."""
    networks: int = 100
    looks: int = 20
    """How often a headline run is tested while it trains."""
    periods: int | None = None
    """Where a test's episode is cut short."""
    trial: bool = False

    def with_seeds(self, seeds: int) -> Self:
        return replace(self, efforts={name: Effort(each.rounds, seeds, seeds) for name, each in self.efforts.items()})


BUDGETS = {
    "default": Budget({"backhaul": Effort(100, 3), "cell": Effort(50, 3), "aoi": Effort(40, 3)}),
    "paper": Budget({"backhaul": Effort(500, 3, 3), "cell": Effort(50, 3, 3), "aoi": Effort(300, 10, 10)}),
    "quick": Budget({"backhaul": Effort(7), "cell": Effort(3), "aoi": Effort(2)}, 30, 5, 200, trial=True),
}
