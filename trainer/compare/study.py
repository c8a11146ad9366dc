"""What a comparison is: a problem, a budget, and experiments that name the methods to compare."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from trainer.compare.findings import Findings, Style
from xapp.problems.base import ScenarioConfig

if TYPE_CHECKING:
    from trainer.compare.plan import Plan


class Budget(NamedTuple):
    """How long each recipe trains, on how many seeds, and with which settings."""

    rounds: int | None
    """None is each recipe's own."""
    seeds: int
    settings: Mapping[str, str] = {}
    """For every recipe that has the key, unless its method sets it."""


@dataclass(frozen=True)
class Study:
    """Experiments on one problem, by heading.

    Each is called twice: to learn which runs it needs, and again once they have finished. The first call ends where
    it first reads a metric, so an experiment must ask for all its methods before that.
    """

    name: str
    """Leads the names of its files."""
    title: str
    problem: str
    experiments: Mapping[str, Callable[[Plan], Findings]]
    budget: Budget
    monitored: Collection[ScenarioConfig]
    """Runs on these are tested as they train: `eval_points` times, evenly, and after each of the `early_rounds`."""
    eval_points: int = 10
    early_rounds: int = 0
    sweep_budget: Budget | None = None
    """For the experiments that are not its headlines."""
    networks: int = 100
    periods: int | None = None
    """Where a test's episode is cut short."""
    references: Sequence[str] = ()
    """Methods that stand in every comparison, at the sizes that they take."""
    styles: Mapping[str, Style] = field(default_factory=dict)
    """By method. Any other is labelled as it was typed."""
    note: str = ""
    """A paper's study has one, which says what a round is."""
    exports: bool = False
    """Whether each trained run leaves a policy file."""
    replaces: str = ""
    """A pattern for the figures and tables of an earlier report that would pass for this one's, and so are deleted."""
    trial: bool = False
    """Whether its budget is too small to judge by."""
