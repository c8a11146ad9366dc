"""The experiments of the improved D3QN paper."""

from dataclasses import replace
from typing import Any

import numpy as np

from trainer.aoi.d3qn import DEPARTURES, D3qn
from trainer.methods import Source
from trainer.reproduce.budget import BUDGETS, Budget
from trainer.reproduce.findings import (
    Claim,
    Estimate,
    Experiment,
    Figure,
    Findings,
    Panel,
    Paper,
    Table,
    gauge_curves,
    mean_of,
    method_table,
    paired,
    series_rows,
    swept,
)
from trainer.reproduce.lab import Arm, Arms, Lab
from trainer.reproduce.runs import FAIR
from xapp.problems.aoi.scenario import Node, Scenario
from xapp.problems.arrays import Floats

PROBLEM = "aoi"
USUAL = Scenario()
_IMPROVED = "d3qn"
_LEARNERS = (_IMPROVED, "plain-d3qn", "dqn")
_RELIABILITY = 0.99
_NEAR = 1.1
_POWER, _SLOTS = "Mean transmit power (W)", "Training (thousand slots)"
_FIRST = "Reliability of slice 1 (share)"


def paper(budget: Budget, own: dict[str, Source]) -> Paper:
    lab = Lab(PROBLEM, budget, own, (USUAL,), early_looks=5)
    rounds, theirs = lab.effort.rounds, BUDGETS["paper"].efforts[PROBLEM]
    return Paper(
        "Improved D3QN",
        lab,
        f"{rounds * D3qn.round_steps:,} slots for each run, each one update and a step in {D3qn.num_envs} cells."
        f" The paper takes {theirs.rounds * D3qn.round_steps:,} slots or more in one cell, and {theirs.seeds} seeds.",
        rounds < theirs.rounds,
        DEPARTURES,
        {
            "Convergence": _convergence(lab),
            "The number of PRBs": _prbs(lab),
            "Reliability": _reliabilities(lab),
            "Speed": _speeds(lab),
        },
    )


def settled_at(good: Any, slots: Floats) -> Floats:
    """For each seed of (seeds, looks), the first look from which all are good, or the last look if none is."""
    bad_looks = (~good * np.arange(1, len(slots) + 1)).max(axis=1)
    settled: Floats = slots[np.minimum(bad_looks, len(slots) - 1)]
    return settled


def _compared(lab: Lab, scenario: Scenario, test: Scenario | None = None) -> Arms:
    fair = lab.fixed(FAIR, test or scenario)
    learners = lab.train(_LEARNERS, scenario, test=test, sweep=scenario != USUAL)
    return learners | {FAIR: fair} | lab.references(test or scenario)


def _saving(first: Floats, second: Floats) -> Estimate:
    return Estimate(1 - np.divide(*paired(first, second)), "+.1%")


def _convergence(lab: Lab) -> Experiment:
    arms = _compared(lab, USUAL)

    def findings() -> Findings:
        slots = np.array(lab.looks, float) * D3qn.round_steps
        level = _NEAR * np.min([arms[name].curve("score")[:, -1] for name in _LEARNERS], axis=0)

        def reliable(arm: Arm) -> Floats:
            return settled_at(arm.curve("slice1") >= _RELIABILITY, slots) if arm.learns else np.array([np.nan])

        def frugal(arm: Arm) -> Floats:
            return settled_at(arm.curve("score") >= level[:, None], slots) if arm.learns else np.array([np.nan])

        panels = [
            Panel(_SLOTS, _FIRST, gauge_curves(arms, slots / 1e3, "slice1")),
            Panel(_SLOTS, _POWER, gauge_curves(arms, slots / 1e3, "power_w"), log=True),
        ]
        columns = {
            "Slots to reliability": (reliable, ",.0f"),
            "Slots to low cost": (frugal, ",.0f"),
            "Power, W": mean_of("power_w"),
            "Slice 1": mean_of("slice1", ".4f"),
            "Slice 2": mean_of("slice2", ".4f"),
            "Training, CPU s": (Arm.cpu_s, ".0f"),
        }
        caption = (
            "Slots until slice 1 stays at 0.99, which is the paper's measure, and until the cost (power and the price"
            " of stale slots) stays within 10% of the worst of the three final costs. A run that never does counts as"
            " its whole length. Exploration and the learning rate fall over that length, so these numbers grow with it."
            " A policy that sends every update is reliable, so an untrained one may pass the first measure at slot 0."
        )
        claims = []
        for quick, slow, theirs in (
            (*_LEARNERS[:2], "45,000 against 100,000"),
            (*_LEARNERS[1:], "100,000 against 150,000"),
        ):
            for goal, read in (("its reliability", reliable), ("a low cost", frugal)):
                text = f"{arms[quick].style.label} reaches {goal} sooner than {arms[slow].style.label}"
                saved = Estimate(read(arms[slow]) - read(arms[quick]), "+,.0f")
                claims.append(Claim(text, theirs if read is reliable else "not tested", "slots saved", saved))
        improved = arms[_IMPROVED]
        held = Estimate(improved.mean("slice1"), ".4f")
        claims.append(Claim("Improved D3QN meets its reliability", "0.99", "slice 1", held, _RELIABILITY))
        for name in (FAIR, *_LEARNERS[1:]):
            saving = Estimate(1 - improved.mean("power_w") / arms[name].mean("power_w"), "+.1%")
            claims.append(
                Claim(f"Improved D3QN uses less power than {arms[name].style.label}", "yes", "saving", saving)
            )
        return Findings(
            [Figure("d3qn-convergence", "The greedy policy as it learns (the paper's Fig. 3).", panels)],
            [method_table("d3qn-convergence", caption, arms, columns)],
            claims,
        )

    return findings


def _sweep(name: str, axis: str, caption: str, points: dict[Any, Arms], claims: list[Claim]) -> Findings:
    """Power is shown with reliability, since a method can always save the one by losing the other."""
    power, fresh = (swept(points, mean_of(gauge)[0]) for gauge in ("power_w", "slice1"))
    header = [axis, *map(str, points)]
    worst = [
        _saving(arms[_IMPROVED].mean("power_w"), arms[other].mean("power_w")).samples
        for arms in points.values()
        for other in _LEARNERS[1:]
    ]
    seeds = min(map(len, worst))
    least = Estimate(np.array([saving[:seeds] for saving in worst], float).min(axis=0), "+.1%")
    return Findings(
        [Figure(f"d3qn-{name}", caption, [Panel(axis, _POWER, power, log=True), Panel(axis, _FIRST, fresh)])],
        [Table(f"d3qn-{name}", "Mean transmit power, W.", header, series_rows(power))],
        [*claims, Claim(f"Improved D3QN beats D3QN and DQN at every {name}", "yes", "least saving", least)],
    )


def _rise(points: dict[Any, Arms], method: str) -> Estimate:
    """In power, from the first point to the last."""
    first, *_, last = (arms[method].mean("power_w") for arms in points.values())
    return Estimate(np.divide(*paired(last, first)) - 1, "+.1%")


def _prbs(lab: Lab) -> Experiment:
    points = {prbs: _compared(lab, USUAL if prbs == USUAL.size[1] else Scenario(prbs=prbs)) for prbs in (4, 6, 8)}

    def findings() -> Findings:
        falls = Claim("More PRBs take less power", "yes", "change from 4 to 8", _rise(points, _IMPROVED), below=True)
        return _sweep("bandwidth", "Band (PRBs)", "Power against the PRBs (the paper's Fig. 4).", points, [falls])

    return findings


def _reliabilities(lab: Lab) -> Experiment:
    def scenario(target: float) -> Scenario:
        # The second slice's target differs from each of these, so that the slices stay two.
        return USUAL if target == _RELIABILITY else Scenario(nodes=(Node(reliability=target), Node(reliability=0.95)))

    points = {str(target): _compared(lab, scenario(target)) for target in (0.8, 0.9, 0.99, 0.999)}

    def findings() -> Findings:
        rises = Claim("More reliability takes more power", "yes", "change from 0.8 to 0.999", _rise(points, _IMPROVED))
        caption = "Power against the first slice's target, with the second's at 0.95 (the paper's Fig. 5)."
        return _sweep("reliability", "Target of slice 1 (share)", caption, points, [rises])

    return findings


def _speeds(lab: Lab) -> Experiment:
    def moving(speed_mps: float) -> Scenario | None:
        nodes = (Node(speed_mps=speed_mps), Node(reliability=0.95, speed_mps=speed_mps))
        return Scenario(nodes=nodes) if speed_mps else None

    points = {speed_mps: _compared(lab, USUAL, moving(speed_mps)) for speed_mps in (0, 10, 20, 30)}

    def findings() -> Findings:
        measure, rise = "change from 0 to 30 m/s", _rise(points, _IMPROVED)
        # Proportional fair has no seed. Its rise is set against each seed of the learner, on the same cells.
        excess = replace(rise, samples=_rise(points, FAIR).samples - rise.samples)
        claims = [
            Claim("Speed hardly raises improved D3QN's power", "yes", measure, rise, 0.05, below=True),
            Claim("Speed raises proportional fair's power, and by more", "yes", "excess rise", excess, 0.05),
        ]
        caption = (
            "Power against the nodes' speed (the paper's Fig. 6). The policies are those trained at rest: fading is"
            " drawn anew in each slot, so speed changes only the distances."
        )
        return _sweep("speed", "Speed (m/s)", caption, points, claims)

    return findings
