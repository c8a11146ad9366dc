"""The study that `xapp-train compare` runs: any methods' scores, paired differences and learning curves."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from trainer.compare.comparisons import Column, lead, learning_series, method_table, sweep_series
from trainer.compare.findings import Estimate, Figure, Findings, Subplot, Table
from trainer.compare.plan import Method, Methods, Plan
from trainer.compare.study import Budget, Study
from trainer.evaluation import RULE
from trainer.settings import keys
from xapp.errors import BadInput
from xapp.parsing import quoted, suggest
from xapp.problems.arrays import Floats
from xapp.problems.base import ScenarioConfig

MAX_METHODS = 50
_NOT_DETAILS = ("score", "infeasible", "decide_ms", "paper_")


def plan_comparison(
    problem: str,
    texts: Sequence[str],
    scenarios: Mapping[str, ScenarioConfig],
    budget: Budget,
    networks: int,
    train_on: ScenarioConfig | None = None,
) -> Plan:
    """Plan these methods and the rule in each scenario, by name. Recipes train in each, or only in `train_on`."""
    if len(texts) > MAX_METHODS:
        raise BadInput(f"{len(texts)} methods were given, but a comparison takes at most {MAX_METHODS}")
    experiments = {"Scores": partial(_scores, texts, scenarios, train_on)}
    monitored = [train_on] if train_on else list(scenarios.values())
    study = Study(problem, problem, problem, experiments, budget, monitored, networks=networks, references=[RULE])
    files = rf"(scores|differences|details|learning|{re.escape(problem)}-outside-ranges)(-\d+)?\.(csv|tex|png|pdf)"
    plan = Plan(replace(study, exports=True, replaces=files))
    known = {key for method in plan.methods if method.learns for key in keys(method.runs[0].config)}
    for key in budget.settings.keys() - known:
        raise BadInput(f"none of these recipes has a setting {quoted(key)}. {suggest(key, known)}")
    return plan


def _scores(
    texts: Sequence[str], scenarios: Mapping[str, ScenarioConfig], train_on: ScenarioConfig | None, plan: Plan
) -> Findings:
    tested = {name: plan.compare(texts, train_on or scenario, test=scenario) for name, scenario in scenarios.items()}
    for number, (name, methods) in enumerate(tested.items(), start=1):
        suffix = f"-{number}" * (len(tested) > 1)
        yield from _tables(suffix, name, methods)

    first = {each.eval_set: methods[texts[0]] for methods in tested.values() for each in methods.values()}
    others = {name: {text: methods[text] for text in list(methods)[1:]} for name, methods in tested.items()}
    if leads := sweep_series(others, lambda method: lead(method, first[method.eval_set]).samples):
        subplot = Subplot("Scenario", f"Score less that of {texts[0]}", leads, bars=True)
        yield Figure("differences", f"Each method's score less that of {texts[0]}, paired by seed.", [subplot])

    trained = {"": plan.compare(texts, train_on)} if train_on else tested
    if any(method.learns for methods in trained.values() for method in methods.values()):
        curves = {name: learning_series(methods, "score", Method.steps) for name, methods in trained.items()}
        subplots = [Subplot("Training (steps)", "Score", series, name) for name, series in curves.items()]
        yield Figure("learning", "The score on the test networks, as training goes on.", subplots)


def _tables(suffix: str, scenario: str, methods: Methods) -> Findings:
    columns: dict[str, Column] = {"Score": ("score", ".4f")}
    if any(method.learns for method in methods.values()):
        columns |= {"Steps": (_steps, ",.0f"), "Training, CPU s": (Method.cpu_s, ".0f")}
    yield method_table(f"scores{suffix}", f"Scores in {scenario}.", methods, columns)

    rows: list[list[str | Estimate]] = []
    for earlier, later in combinations(methods.values(), 2):
        verdict = "higher" if lead(later, earlier).exceeds(0) else "lower" if lead(earlier, later).exceeds(0) else None
        rows.append([later.style.label, earlier.style.label, lead(later, earlier), verdict or "not settled"])
    header = ["Method", "Against", "Difference", "Its score is"]
    yield Table(f"differences{suffix}", f"Paired differences in {scenario}.", header, rows)

    details: dict[str, Column] = {
        metric: (metric, ".4f" if metric.startswith("satisfaction_") else ".4g")
        for metric in methods[RULE].metrics()
        if not metric.startswith(_NOT_DETAILS)
    }
    yield method_table(f"details{suffix}", f"Each slice, and other figures, in {scenario}.", methods, details)


def _steps(method: Method) -> Floats:
    return method.steps()[-1:] if method.learns else np.array([np.nan])
