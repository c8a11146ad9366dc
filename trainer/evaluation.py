"""Scores of methods side by side, on common random numbers. Each method is scored alone, with no fallback's help."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from simulator.world import AnyWorld, get_world
from xapp.errors import BadInput
from xapp.policy.safe import replace_rows
from xapp.problems.arrays import Floats
from xapp.problems.base import ScenarioConfig

RULE = "rule"
NETWORKS = 200
MAX_SCORES = 50_000_000
"""Networks × periods. Each method keeps that many numbers."""
SEED = 0
_STREAM = 0xE7A1

type Decide = Callable[[Any], Any]
"""Maps a batch of reports to a batch of decisions, or to `CheckedDecisions`."""


class CheckedDecisions(NamedTuple):
    """Decisions, and the rows in which the method failed. Those hold the rule's decisions, and count as infeasible."""

    decisions: Any
    failed_rows: Collection[int]


@dataclass
class MethodScores:
    """One method's figures. Intervals are 95% half-widths over the networks, which are independent."""

    method: str
    score: float
    interval: float
    over_rule: float
    over_rule_interval: float
    over_yardstick: float
    over_yardstick_interval: float
    fifth_percentile: float
    """Of single periods' scores, as is `worst_period`."""
    worst_period: float
    worst_network: float
    infeasible: float = 0.0
    """The share of decisions. Each satisfies no slice, and gets the world's worst score."""
    satisfaction: dict[str, float] = field(default_factory=dict)
    details: dict[str, float] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    """For a policy file: its version, recipe, reward and departures, and why the service would not use it here."""


@dataclass
class Evaluation:
    """The scores of one comparison, as `--json` prints them."""

    problem: str
    seed: int
    networks: int
    periods: int
    yardstick: str
    """The name of the best possible score: the optimum, or a bound."""
    results: list[MethodScores]
    """The methods in order, then the rule, then the optimum or bound."""


@dataclass
class Episode:
    """What a method achieved. Each list has an item for each period: every network's score, or a mean over them."""

    scores: list[Floats] = field(default_factory=list)
    best_scores: list[Floats] = field(default_factory=list)
    infeasible: list[float] = field(default_factory=list)
    decide_ms: list[float] = field(default_factory=list)
    """The CPU time that the method took for the whole batch."""
    satisfaction: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    details: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def evaluation_world(problem: str, scenario: ScenarioConfig, networks: int, seed: int = SEED) -> AnyWorld:
    """Return networks on a random stream of their own, so that no seed gives the periods that a run trained on."""
    return get_world(problem)(scenario, networks, np.random.default_rng([seed, _STREAM]))


def check_scenario(problem: str, scenario: ScenarioConfig, networks: int = NETWORKS) -> None:
    """Refuse a scenario that the simulator does not take, or whose episodes are too long to score."""
    periods = evaluation_world(problem, scenario, 1).episode_steps
    if networks * periods > MAX_SCORES:
        raise BadInput(
            f"the scenario's episode has {periods:,} periods, but {networks:,} networks are scored over at most"
            f" {MAX_SCORES // networks:,}. Shorten the episode."
        )


def evaluate(
    problem: str, scenario: ScenarioConfig, methods: Mapping[str, Decide], networks: int = NETWORKS, seed: int = SEED
) -> Evaluation:
    """Score each method, the rule and the optimum on one episode in each of the same `networks` networks."""
    check_scenario(problem, scenario, networks)
    kind = get_world(problem)

    def play(decide: Decide, with_best: bool = False) -> Episode:
        return play_episode(evaluation_world(problem, scenario, networks, seed), decide, with_best)

    episodes = [(name, play(decide)) for name, decide in methods.items()]
    rule = play(kind.problem.rule, with_best=True)
    episodes += [(RULE, rule), (kind.best_score_name, Episode(rule.best_scores))]
    results = [_scores(name, episode, rule) for name, episode in episodes]
    return Evaluation(problem, seed, networks, len(rule.scores), kind.best_score_name, results)


def play_episode(
    world: AnyWorld,
    decide: Decide,
    with_best: bool = False,
    more_details: Callable[[Any, Any, Any], dict[str, Floats]] | None = None,
) -> Episode:
    """Run one episode in a closed loop. `more_details` maps the world, decisions and outcome to further figures."""
    episode = Episode()
    world.reset()
    for _ in range(world.episode_steps):
        reports = world.reports()
        if with_best:
            episode.best_scores.append(world.best_score())
        with np.errstate(all="ignore"):  # A method's NaN is counted as infeasible.
            began = time.thread_time()
            answer = decide(reports)
            episode.decide_ms.append(1e3 * (time.thread_time() - began))
            decisions, failed_rows = answer if isinstance(answer, CheckedDecisions) else (answer, ())
            valid = world.problem.feasible(decisions, reports).copy()
        valid[list(failed_rows)] = False
        # A network cannot apply an infeasible decision, so it goes on with its last allocation.
        applied = decisions if valid.all() else replace_rows(decisions, world.current_allocation(), ~valid)
        outcome = world.step(applied)
        episode.scores.append(np.where(valid, outcome.score, world.worst_score))
        episode.infeasible.append(1 - float(valid.mean()))
        for name, values in outcome.satisfaction.items():
            episode.satisfaction[name].append(float((values * valid).mean()))
        for name, values in (outcome.details | (more_details(world, applied, outcome) if more_details else {})).items():
            episode.details[name].append(float(values.mean()))
    return episode


def half_width(samples: Floats) -> float:
    """Return half the width of Student's 95% interval for the mean of independent samples. One sample gives NaN."""
    count = len(samples)
    return t_critical(count - 1) * float(samples.std(ddof=1)) / math.sqrt(count) if count > 1 else math.nan


@cache
def t_critical(degrees_of_freedom: int) -> float:
    """Return the 97.5% quantile of Student's t. `xapp-train evaluate` runs in the base install, which has no SciPy.

    With t = √ν tan θ, the density of θ is proportional to cos θ to the power ν − 1, which the midpoint rule integrates.
    """
    edges = np.linspace(0, math.pi / 2, 100_001)
    mass = (np.cos(edges[1:] - edges[1] / 2) ** (degrees_of_freedom - 1)).cumsum()
    return math.sqrt(degrees_of_freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))


def _scores(name: str, episode: Episode, rule: Episode) -> MethodScores:
    scores = np.array(episode.scores)
    by_network = scores.mean(axis=0)
    return MethodScores(
        name,
        *_with_interval(by_network),
        *_with_interval(by_network - np.mean(rule.scores, axis=0)),
        *_with_interval(by_network - np.mean(rule.best_scores, axis=0)),
        float(np.percentile(scores, 5)),
        float(scores.min()),
        float(by_network.min()),
        sum(episode.infeasible) / len(scores),
        {name: float(np.mean(values)) for name, values in episode.satisfaction.items()},
        {name: float(np.mean(values)) for name, values in episode.details.items()},
    )


def _with_interval(values: Floats) -> tuple[float, float]:
    return float(values.mean()), half_width(values)
