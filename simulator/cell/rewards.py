"""Rewards for `cell`."""

from dataclasses import dataclass

from simulator.cell.fluid import SliceQos
from simulator.world import Outcome
from xapp.problems.arrays import Floats


@dataclass
class CellOutcome(Outcome):
    """One period's result, with each slice's QoS."""

    service: SliceQos


@dataclass(frozen=True)
class Utility:
    """The QGJRA-SUL paper's reward (10): q − β·ς. With an `alpha` of 0 only the balance of load counts."""

    beta: float = 3.0
    alpha: float = 1.0

    def __call__(self, outcome: Outcome) -> Floats:
        return self.alpha * outcome.score - self.beta * outcome.details["load_variance"]
