"""The experiments of the improved D3QN paper."""

from functools import partial
from typing import Any

import numpy as np

from trainer.aoi.d3qn import DEPARTURES, D3qn
from trainer.reproduce.budget import RunBudget
from trainer.reproduce.comparisons import Column, method_table, paired, series_of, sweep_series
from trainer.reproduce.findings import Claim, Estimate, Figure, Findings, Series, Subplot, Table
from trainer.reproduce.plan import ExperimentPlan, Method, Methods, Paper
from trainer.reproduce.runs import FAIR
from xapp.problems.aoi.scenario import Node, Scenario
from xapp.problems.arrays import Floats

USUAL = Scenario()
_IMPROVED = "d3qn"
_LEARNERS = (_IMPROVED, "plain-d3qn", "dqn")
_RELIABILITY = 0.99
_POWER, _SLOTS = "Mean transmit power (W)", "Training (thousand slots)"
_FIRST = "Reliability of slice 1 (share)"


def converged_at(good: Any, slots: Floats) -> Floats:
    """Return, for each seed of (seeds, evaluation points), the first point from which all are good, or the last."""
    last_bad = (~good * np.arange(1, len(slots) + 1)).max(axis=1)
    return np.asarray(slots[np.minimum(last_bad, len(slots) - 1)])


def _compared(plan: ExperimentPlan, scenario: Scenario, test: Scenario | None = None) -> Methods:
    learners = plan.train(_LEARNERS, scenario, test=test, sweep=scenario != USUAL)
    return learners | {FAIR: plan.fixed(FAIR, test or scenario)} | plan.references(test or scenario)


def _saving(methods: Methods, other: str) -> Floats:
    """Return the share of another method's power that improved D3QN saves."""
    return 1 - methods[_IMPROVED].mean("power_w") / methods[other].mean("power_w")


def _slots_until(metric: str, level: Any, slots: Floats, method: Method) -> Floats:
    return converged_at(method.curve(metric) >= level, slots) if method.learns else np.array([np.nan])


def _convergence(plan: ExperimentPlan) -> Findings:
    methods, slots = _compared(plan, USUAL), np.array(plan.eval_points, float) * D3qn.round_steps
    subplots = [
        Subplot(_SLOTS, _FIRST, series_of(methods, slots / 1e3, Method.curve, "slice1")),
        Subplot(_SLOTS, _POWER, series_of(methods, slots / 1e3, Method.curve, "power_w"), log=True),
    ]
    yield Figure("d3qn-convergence", "The greedy policy as it learns (the paper's Fig. 3).", subplots)

    low_cost = 1.1 * np.min([methods[name].curve("score")[:, -1:] for name in _LEARNERS], axis=0)

    reliable = partial(_slots_until, "slice1", _RELIABILITY, slots)
    cheap = partial(_slots_until, "score", low_cost, slots)
    columns: dict[str, Column] = {
        "Slots to reliability": (reliable, ",.0f"),
        "Slots to low cost": (cheap, ",.0f"),
        "Power, W": ("power_w", ".3f"),
        "Slice 1": ("slice1", ".4f"),
        "Slice 2": ("slice2", ".4f"),
        "Training, CPU s": (Method.cpu_s, ".0f"),
    }
    caption = (
        "Slots until slice 1 stays at 0.99, which is the paper's measure, and until the cost (power and the price"
        " of stale slots) stays within 10% of the worst of the three final costs. A run that never does counts as"
        " its whole length. Exploration and the learning rate fall over that length, so these numbers grow with it."
        " A policy that sends every update is reliable, so an untrained one may pass the first measure at slot 0."
    )
    yield method_table("d3qn-convergence", caption, methods, columns)

    improved, plain, dqn = (methods[name] for name in _LEARNERS)
    for quick, slow, theirs in ((improved, plain, "45,000 against 100,000"), (plain, dqn, "100,000 against 150,000")):
        for goal, read, paper in (("its reliability", reliable, theirs), ("a low cost", cheap, "not tested")):
            text = f"{quick.style.label} reaches {goal} sooner than {slow.style.label}"
            yield Claim(text, paper, "slots saved", Estimate(read(slow) - read(quick), "+,.0f"))
    reliability = Estimate(improved.mean("slice1"), ".4f")
    yield Claim("Improved D3QN meets its reliability", "0.99", "slice 1", reliability, _RELIABILITY)
    for name in (FAIR, *_LEARNERS[1:]):
        text = f"Improved D3QN uses less power than {methods[name].style.label}"
        yield Claim(text, "yes", "saving", Estimate(_saving(methods, name), "+.1%"))


def _sweep(name: str, axis: str, caption: str, points: dict[Any, Methods]) -> Findings:
    """Yield a sweep's findings. Power comes with reliability, since a method can save one by losing the other."""
    power, fresh = (sweep_series(points, Method.mean, metric) for metric in ("power_w", "slice1"))
    yield Figure(f"d3qn-{name}", caption, [Subplot(axis, _POWER, power, log=True), Subplot(axis, _FIRST, fresh)])
    yield Table(f"d3qn-{name}", "Mean transmit power, W.", [axis, *map(str, points)], list(map(Series.row, power)))
    savings = [_saving(methods, other) for methods in points.values() for other in _LEARNERS[1:]]
    least = Estimate(np.min(list(zip(*savings, strict=False)), axis=1), "+.1%")  # On the seeds that every point has.
    yield Claim(f"Improved D3QN beats D3QN and DQN at every {name}", "yes", "least saving", least)


def _rise(points: dict[Any, Methods], name: str = _IMPROVED) -> Estimate:
    """Return the relative change in a method's power, from the first point to the last."""
    first, *_, last = (methods[name] for methods in points.values())
    return Estimate(np.divide(*paired(last, first, "power_w")) - 1, "+.1%")


def _prbs(plan: ExperimentPlan) -> Findings:
    points = {prbs: _compared(plan, USUAL if prbs == USUAL.size[1] else Scenario(prbs=prbs)) for prbs in (4, 6, 8)}
    yield Claim("More PRBs take less power", "yes", "change from 4 to 8", _rise(points), below=True)
    yield from _sweep("bandwidth", "Band (PRBs)", "Power against the PRBs (the paper's Fig. 4).", points)


def _reliabilities(plan: ExperimentPlan) -> Findings:
    def scenario(target: float) -> Scenario:
        # The second slice's target differs from each of these, so that the slices stay two.
        return USUAL if target == _RELIABILITY else Scenario(nodes=(Node(reliability=target), Node(reliability=0.95)))

    points = {str(target): _compared(plan, scenario(target)) for target in (0.8, 0.9, 0.99, 0.999)}
    yield Claim("More reliability takes more power", "yes", "change from 0.8 to 0.999", _rise(points))
    caption = "Power against the first slice's target, with the second's at 0.95 (the paper's Fig. 5)."
    yield from _sweep("reliability", "Target of slice 1 (share)", caption, points)


def _speeds(plan: ExperimentPlan) -> Findings:
    def moving(speed_mps: float) -> Scenario:
        return Scenario(nodes=(Node(speed_mps=speed_mps), Node(reliability=0.95, speed_mps=speed_mps)))

    points = {speed: _compared(plan, USUAL, moving(speed) if speed else None) for speed in (0, 10, 20, 30)}
    rise = _rise(points)
    yield Claim("Speed hardly raises improved D3QN's power", "yes", "change from 0 to 30 m/s", rise, 0.05, below=True)
    # Proportional fair has no seed. Its rise is set against each seed of the learner, on the same cells.
    excess = Estimate(_rise(points, FAIR).samples - rise.samples, "+.1%")
    yield Claim("Speed raises proportional fair's power, and by more", "yes", "excess rise", excess, 0.05)
    caption = (
        "Power against the nodes' speed (the paper's Fig. 6). The policies are those trained at rest: fading is"
        " drawn anew in each slot, so speed changes only the distances."
    )
    yield from _sweep("speed", "Speed (m/s)", caption, points)


def _budget(ours: RunBudget, theirs: RunBudget) -> str:
    return (
        f"{ours.rounds * D3qn.round_steps:,} slots for each run, each one update and a step in {D3qn.num_envs} cells."
        f" The paper takes {theirs.rounds * D3qn.round_steps:,} slots or more in one cell, and {theirs.seeds} seeds."
    )


_EXPERIMENTS = {
    "Convergence": _convergence,
    "The number of PRBs": _prbs,
    "Reliability": _reliabilities,
    "Speed": _speeds,
}
PAPER = Paper("Improved D3QN", "aoi", _EXPERIMENTS, DEPARTURES, _budget, monitored=(USUAL,), early_eval_points=5)
