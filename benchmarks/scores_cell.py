"""q of the `cell` policies through a running xApp: python -m benchmarks.scores_cell"""

from dataclasses import dataclass

import msgspec
import numpy as np

from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.cell import WORLD
from simulator.cell.baselines import static
from xapp.client import Client, Request
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.scenario import Scenario, Slice

SEED = 16180
"""No policy was trained or chosen on it."""
CELLS = scaled(600, 2)
LOADS = range(30, scaled(121, 31), 10)
SHOWN = scaled((60, 80, 100, 120), LOADS)


def slices(*rates_mbps):
    """Return a slice for each pair of downlink and uplink rates."""
    return tuple(Slice(dl_bps=dl * 1e6, ul_bps=ul * 1e6) for dl, ul in rates_mbps)


EIGHT = slices((1, 1), (2, 1), (1, 2), (3, 0.5), (0.2, 0.2), (5, 1), (0.5, 3), (1, 0.3))
CHANGES = {
    "8 slices": Scenario(ues=90, slices=EIGHT),
    "One weight 10 times the rest": Scenario(ues=100, weights=(1, 1, 1, 1, 1, 10)),
    "Deployable patterns": Scenario(ues=70, deployable_patterns=True),
    "FDD, 52 PRBs of 180 kHz, no SUL": Scenario(ues=20, duplex="fdd", prbs=52, prb_hz=180e3, sul_prbs=0),
}


@dataclass
class Served:
    """A policy in the xApp, as a function from reports to decisions."""

    client: Client
    policy: str

    def __call__(self, reports):
        answers = self.client.decide_batch([Request(self.policy, report=each) for each in PROBLEM.unstack(reports)])
        assert all(answer.source == "policy" for answer in answers), "the figures would not be the policy's"
        decisions = [msgspec.convert(answer.decision, PROBLEM.decision_type) for answer in answers]
        return PROBLEM.read_decisions(decisions, reports)


def play(decide, scenario, cells, periods, best_at=()):
    """Each period's outcome, and the optimum in the periods of `best_at`."""
    world = WORLD(scenario, cells, np.random.default_rng([SEED, scenario.ues or 0]))
    world.reset()
    outcomes, best = [], []
    for period in range(periods):
        if period in best_at:
            best.append(world.best_score())
        outcomes.append(world.step(decide(world.reports())))
    return outcomes, best


def third_decision(decide, scenario, cells):
    """The optimum's mean, and the mean and 95th percentile of how far the third decision is under it."""
    outcomes, (best,) = play(decide, scenario, cells, 3, best_at=[2])
    gap = best - outcomes[2].score
    return [best.mean(), gap.mean(), np.quantile(gap, 0.95)]


def episode(ours, paper):
    """Record each method's q through an episode in which UEs join."""
    scenario = Scenario(weights="even")
    played = [play(method, scenario, CELLS, len(LOADS))[0] for method in (ours, paper, PROBLEM.rule)]
    fixed, best = play(static, scenario, CELLS, len(LOADS), best_at=range(len(LOADS)))
    head = ["UEs", *((name, ".3f") for name in ("Optimum", "`cell`", "`qgjra`", "Rule", "Static"))]
    rows = [
        (ues, best[period].mean(), *(outcomes[period].score.mean() for outcomes in (*played, fixed)))
        for period, ues in enumerate(LOADS)
    ]
    record("scores_cell_episode", head, [row for row in rows if row[0] in SHOWN])


def changes(ours):
    """Record the gap to the optimum in scenarios other than the default."""
    head = ("Change", "UEs", ("Optimum", ".3f"), ("Gap", ".4f"), ("95th percentile", ".4f"), ("The rule's gap", ".4f"))
    rows = []
    for name, scenario in [*CHANGES.items()][: scaled(None, 1)]:
        gaps, rule = (third_decision(method, scenario, CELLS // 2) for method in (ours, PROBLEM.rule))
        rows.append((name, scenario.ues, *gaps, rule[1]))
    record("scores_cell_changes", head, rows)


def main():
    with pinned_xapp() as xapp:
        ours, paper = Served(xapp.client, "cell"), Served(xapp.client, "qgjra")
        episode(ours, paper)
        changes(ours)


if __name__ == "__main__":
    main()
