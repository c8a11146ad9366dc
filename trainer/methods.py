"""A policy or a Python function as a method that `xapp-train evaluate` can score."""

from typing import Any

from simulator.methods import Source, ask, find
from trainer.evaluation import CheckedDecisions, Decide
from xapp.errors import BadInput
from xapp.policy.policy import Policy
from xapp.policy.safe import SafePolicy
from xapp.problems.base import AnyProblem, ScenarioConfig

__all__ = ["Source", "about", "find", "prepare", "unaided"]


def prepare(name: str, source: Source, problem: AnyProblem, scenario: ScenarioConfig) -> Decide:
    """Return a method for one scenario. A policy of another problem, or one that does not take the size, is refused."""
    if not isinstance(source, Policy):
        return lambda reports: CheckedDecisions(*ask(name, source, problem, reports))
    if source.problem is not problem:
        raise BadInput(f'{name} decides "{source.problem.name}", not "{problem.name}". Evaluate one problem at a time.')
    if reason := source.size_out_of_range_reason(problem.scenario_size(scenario)):
        raise BadInput(f"{name}: {reason}")
    return unaided(source, scenario)


def about(source: Source, scenario: ScenarioConfig) -> dict[str, Any]:
    """Return how a policy was made, and why the service would not use it in this scenario. A function has nothing."""
    if not isinstance(source, Policy):
        return {}
    made = {key: getattr(source.metadata, key) for key in ("recipe", "reward", "departures")}
    reason = source.out_of_range_reason(scenario, source.problem.scenario_size(scenario))
    return {"version": source.version} | made | ({"outside_ranges": reason} if reason else {})


def unaided(policy: Policy, scenario: ScenarioConfig) -> Decide:
    """Return a policy as a method. It decides outside its ranges too, and a row that falls back counts as failed."""
    safe = SafePolicy(policy, scenario, policy.problem.scenario_size(scenario), in_range_only=False)
    return lambda reports: CheckedDecisions(*safe.decide(reports))
