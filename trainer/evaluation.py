"""Methods side by side on common random numbers: each decides alone, with no fallback."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from simulator.world import AnyWorld, get_world
from xapp.errors import BadInput
from xapp.problems.arrays import Bools, Floats
from xapp.problems.base import ScenarioConfig

RULE = "rule"
NETWORKS = 200
MAX_SCORES = 50_000_000
"""Networks × periods. Each method keeps that many numbers."""
SEED = 0
STREAM = 0xE7A1
"""Evaluation draws from a stream of its own, so no seed gives it the periods that a run trained on."""

type Decide = Callable[[Any], Any]
"""From a batch of reports to a batch of decisions, which may come `Screened`."""


@dataclass
class Screened:
    """Decisions of which some are already known to be infeasible. Those rows hold stand-ins."""

    decisions: Any
    passed: Bools | bool = True


@dataclass
class Result:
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
    problem: str
    seed: int
    networks: int
    periods: int
    yardstick: str
    results: list[Result]
    """The methods in order, then the rule, then the yardstick."""


def check_scenario(problem: str, scenario: ScenarioConfig, networks: int = NETWORKS) -> None:
    """Refuse a scenario that the simulator does not take, or whose episodes are too long to score."""
    periods = get_world(problem)(scenario, 1, np.random.default_rng(0)).episode_steps
    if networks * periods > MAX_SCORES:
        raise BadInput(
            f"the scenario's episode has {periods:,} periods, but {networks:,} networks are scored over at most"
            f" {MAX_SCORES // networks:,}. Shorten the episode."
        )


def evaluate(
    problem: str, scenario: ScenarioConfig, methods: Mapping[str, Decide], networks: int = NETWORKS, seed: int = SEED
) -> Evaluation:
    """One episode in each of `networks` networks, the same for every method."""
    check_scenario(problem, scenario, networks)
    kind = get_world(problem)

    def play(decide: Decide, with_yardstick: bool = False) -> Episode:
        return play_episode(kind(scenario, networks, np.random.default_rng([seed, STREAM])), decide, with_yardstick)

    episodes = [(name, play(decide)) for name, decide in methods.items()]
    rule = play(kind.problem.rule, with_yardstick=True)
    episodes += [(RULE, rule), (kind.best_score_name, Episode(rule.best_scores))]
    results = [_result(name, episode, rule) for name, episode in episodes]
    return Evaluation(problem, seed, networks, len(rule.scores), kind.best_score_name, results)


@dataclass
class Episode:
    """Each list has one item for each period."""

    scores: list[Floats] = field(default_factory=list)
    best_scores: list[Floats] = field(default_factory=list)
    infeasible: list[float] = field(default_factory=list)
    satisfaction: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    details: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))


def play_episode(world: AnyWorld, decide: Decide, with_yardstick: bool) -> Episode:
    episode = Episode()
    world.reset()
    for _ in range(world.episode_steps):
        reports = world.reports()
        if with_yardstick:
            episode.best_scores.append(world.best_score())
        with np.errstate(all="ignore"):  # A method's NaN is counted as infeasible.
            answer = decide(reports)
            screened = answer if isinstance(answer, Screened) else Screened(answer)
            decisions = screened.decisions
            sound = world.problem.feasible(decisions, reports) & screened.passed
        outcome = world.step(decisions if sound.all() else _keep_standing(world, decisions, sound))
        episode.scores.append(np.where(sound, outcome.score, world.worst_score))
        episode.infeasible.append(1 - float(sound.mean()))
        for name, values in outcome.satisfaction.items():
            episode.satisfaction[name].append(float((values * sound).mean()))
        for name, values in outcome.details.items():
            episode.details[name].append(float(values.mean()))
    return episode


def _keep_standing(world: AnyWorld, decisions: Any, sound: Bools) -> Any:
    """A network cannot apply an infeasible decision, so it goes on with its last allocation."""
    problem, reports = world.problem, world.reports()
    rows = zip(
        sound,
        problem.write_decisions(decisions, reports),
        problem.write_decisions(world.current_allocation(), reports),
        strict=True,
    )
    return problem.read_decisions([new if usable else old for usable, new, old in rows], reports)


def _result(name: str, episode: Episode, rule: Episode) -> Result:
    scores = np.array(episode.scores)
    by_network = scores.mean(axis=0)
    return Result(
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
    return float(values.mean()), 1.96 * float(values.std(ddof=1)) / math.sqrt(len(values))
