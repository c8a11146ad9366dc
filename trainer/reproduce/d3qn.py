"""The experiments of the improved D3QN paper."""

from functools import partial
from typing import Any

import numpy as np

from trainer.aoi.d3qn import D3qn
from trainer.compare.comparisons import Column, learning_series, method_table, sweep_series
from trainer.compare.findings import NO_SIZE, Claim, Estimate, Figure, Findings, Series, Style, Subplot, Table
from trainer.compare.plan import Method, Methods, Plan
from trainer.compare.runs import FAIR
from trainer.compare.study import Budget, Study
from trainer.reproduce.colours import BLUE, ORANGE, PURPLE, RED
from xapp.problems.aoi.scenario import Node, Scenario
from xapp.problems.arrays import Floats

USUAL = Scenario()
_IMPROVED = "d3qn"
_LEARNERS = (_IMPROVED, "plain-d3qn", "dqn")
_STYLES = {
    _IMPROVED: Style("Improved D3QN", BLUE),
    "plain-d3qn": Style("D3QN", ORANGE),
    "dqn": Style("DQN", RED),
    FAIR: Style("Proportional fair", PURPLE),
}
_RELIABILITY = 0.99
_FRESH = "satisfaction_slice1"
_POWER, _SLOTS = "Mean transmit power (W)", "Training (thousand slots)"
_FIRST = "Reliability of slice 1 (share)"


def converged_at(good: Any, slots: Floats) -> Floats:
    """Return, for each seed of (seeds, evaluation points), the first point from which all are good, or the last."""
    last_bad = (~good * np.arange(1, len(slots) + 1)).max(axis=1)
    return np.asarray(slots[np.minimum(last_bad, len(slots) - 1)])


def _saving(methods: Methods, other: str) -> Floats:
    """Return the share of another method's power that improved D3QN saves."""
    return 1 - methods[_IMPROVED].mean("power_w") / methods[other].mean("power_w")


def _slots(method: Method) -> Floats:
    return method.rounds(D3qn.round_steps)


def _slots_to_converge(low_cost: Floats, method: Method) -> Floats:
    if not method.learns:
        return np.array([np.nan])
    return converged_at((method.curve(_FRESH) >= _RELIABILITY) & (method.curve("score") >= low_cost), _slots(method))


def _convergence(plan: Plan) -> Findings:
    methods = plan.compare(list(_STYLES), USUAL)
    fresh, power = (learning_series(methods, metric, lambda each: _slots(each) / 1e3) for metric in (_FRESH, "power_w"))
    subplots = [Subplot(_SLOTS, _FIRST, fresh), Subplot(_SLOTS, _POWER, power, log=True)]
    yield Figure("d3qn-convergence", "The greedy policy as it learns (the paper's Fig. 3).", subplots)

    scores = np.array([methods[name].curve("score") for name in _LEARNERS])
    untrained, best = scores[:, :, :1].mean(axis=0), scores[:, :, -1:].max(axis=0)
    low_cost = untrained + 0.9 * (best - untrained)
    slots = partial(_slots_to_converge, low_cost)
    columns: dict[str, Column] = {
        "Slots to converge": (slots, ",.0f"),
        "Power, W": ("power_w", ".3f"),
        "Slice 1": (_FRESH, ".4f"),
        "Slice 2": ("satisfaction_slice2", ".4f"),
        "Training, CPU s": (Method.cpu_s, ".0f"),
    }
    caption = (
        "A run has converged once slice 1 stays at 0.99, and the cost (power and the price of stale slots) nine"
        " tenths of the way from untrained to the best learner's last. The paper asks only the first, which an"
        " untrained network meets. A run that never converges counts as its whole length."
    )
    yield method_table("d3qn-convergence", caption, methods, columns)

    improved, plain, dqn = (methods[name] for name in _LEARNERS)
    yield Claim("It meets its reliability", "slice 1", Estimate(improved.mean(_FRESH), ".4f"), _RELIABILITY)
    for text, quick, slow, theirs in (
        ("It converges sooner than D3QN", improved, plain, 100_000 - 45_000),
        ("D3QN converges sooner than DQN", plain, dqn, 150_000 - 100_000),
    ):
        yield Claim(text, "slots saved", Estimate(slots(slow) - slots(quick), "+,.0f"), effect=theirs)
    for name, label in ((FAIR, "proportional fair"), ("plain-d3qn", "D3QN"), ("dqn", "DQN")):
        yield Claim(
            f"It uses less power than {label}", "saving", Estimate(_saving(methods, name), "+.1%"), effect=NO_SIZE
        )


def _sweep(name: str, axis: str, caption: str, points: dict[Any, Methods]) -> Findings:
    """Yield a sweep's findings. Power comes with reliability, since a method can save one by losing the other."""
    power, fresh = (sweep_series(points, Method.mean, metric) for metric in ("power_w", _FRESH))
    yield Figure(f"d3qn-{name}", caption, [Subplot(axis, _POWER, power, log=True), Subplot(axis, _FIRST, fresh)])
    yield Table(f"d3qn-{name}", "Mean transmit power, W.", [axis, *map(str, points)], list(map(Series.row, power)))


def _rise(points: dict[Any, Methods], name: str = _IMPROVED) -> Estimate:
    """Return the relative change in a method's power, from the first point to the last."""
    first, *_, last = (methods[name].mean("power_w") for methods in points.values())
    return Estimate(last / first - 1, "+.1%")


def _prbs(plan: Plan) -> Findings:
    scenarios = {prbs: USUAL if prbs == USUAL.size[1] else Scenario(prbs=prbs) for prbs in (4, 6, 8)}
    points = {prbs: plan.compare(list(_STYLES), scenario, sweep=True) for prbs, scenario in scenarios.items()}
    yield Claim("More PRBs take less power", "change from 4 to 8", _rise(points), below=True, effect=NO_SIZE)
    yield from _sweep("bandwidth", "Band (PRBs)", "Power against the PRBs (the paper's Fig. 4).", points)


def _reliabilities(plan: Plan) -> Findings:
    def scenario(target: float) -> Scenario:
        # The second slice's target differs from each of these, so that the slices stay two.
        return USUAL if target == _RELIABILITY else Scenario(nodes=(Node(reliability=target), Node(reliability=0.95)))

    points = {str(each): plan.compare(list(_STYLES), scenario(each), sweep=True) for each in (0.8, 0.9, 0.99, 0.999)}
    yield Claim("More reliability takes more power", "change from 0.8 to 0.999", _rise(points), effect=NO_SIZE)
    caption = "Power against the first slice's target, with the second's at 0.95 (the paper's Fig. 5)."
    yield from _sweep("reliability", "Target of slice 1 (share)", caption, points)


def _speeds(plan: Plan) -> Findings:
    def moving(speed_mps: float) -> Scenario:
        return Scenario(nodes=(Node(speed_mps=speed_mps), Node(reliability=0.95, speed_mps=speed_mps)))

    points = {each: plan.compare(list(_STYLES), USUAL, test=moving(each) if each else None) for each in (0, 10, 20, 30)}
    yield Claim("Speed hardly raises its power", "rise at 30 m/s", _rise(points), 0.05, below=True)
    yield Claim("Speed raises proportional fair's power", "rise at 30 m/s", _rise(points, FAIR), effect=NO_SIZE)
    caption = (
        "Power against the nodes' speed (the paper's Fig. 6). The policies are those trained at rest: fading is"
        " drawn anew in each slot, so speed changes only the distances."
    )
    yield from _sweep("speed", "Speed (m/s)", caption, points)


STUDY = Study(
    _IMPROVED,
    "Improved D3QN",
    "aoi",
    {"Convergence": _convergence, "Speed": _speeds, "The number of PRBs": _prbs, "Reliability": _reliabilities},
    Budget(300, 3, {"num_envs": "1", "batch_size": "64"}),
    monitored=(USUAL,),
    eval_points=20,
    early_rounds=5,
    sweep_budget=Budget(40, 1),
    styles=_STYLES,
    note="A round is 500 slots.",
)
