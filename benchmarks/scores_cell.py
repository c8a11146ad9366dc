"""q of the `cell` policies through a running xApp: python -m benchmarks.scores_cell"""

from dataclasses import dataclass, field
from itertools import pairwise

import msgspec
import numpy as np

from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.cell import WORLD
from simulator.cell.baselines import static
from xapp.client import Client, Request
from xapp.problems.cell import PROBLEM
from xapp.problems.cell.allocation import THRESHOLD
from xapp.problems.cell.scenario import Scenario, Slice

SEED = 16180
"""No policy was trained or chosen on it."""
CELLS = scaled(600, 2)
LOADS = range(30, scaled(121, 31), 10)
DECISIONS = scaled(10, 5)
GAPS = (("Gap", ".4f"), ("95th percentile", ".4f"))


def slices(*rates_mbps):
    """Return a slice for each pair of downlink and uplink rates."""
    return tuple(Slice(dl_bps=dl * 1e6, ul_bps=ul * 1e6) for dl, ul in rates_mbps)


EIGHT = slices((1, 1), (2, 1), (1, 2), (3, 0.5), (0.2, 0.2), (5, 1), (0.5, 3), (1, 0.3))
CHANGES = {
    "2 slices": Scenario(ues=80, slices=slices((4, 0.5), (1, 2))),
    "5 slices": Scenario(ues=90, slices=EIGHT[:5]),
    "8 slices": Scenario(ues=90, slices=EIGHT),
    "8 slices, `min_share` 0.03": Scenario(ues=90, slices=EIGHT, min_share=0.03),
    "Rates halved": Scenario(ues=180, slices=slices((0.5, 0.5), (1, 0.5), (0.5, 1))),
    "Rates doubled": Scenario(ues=45, slices=slices((2, 2), (4, 2), (2, 4))),
    "A slice of 20 Mbit/s down": Scenario(ues=60, slices=slices((1, 1), (20, 1), (1, 2))),
    "One weight 10 times the rest": Scenario(ues=100, weights=(1, 1, 1, 1, 1, 10)),
    "275 PRBs, no SUL": Scenario(ues=80, prbs=275, sul_prbs=0),
    "Deployable patterns": Scenario(ues=70, deployable_patterns=True),
    "Fixed TDD, 40 symbols": Scenario(ues=50, duplex="tdd", dl_symbols=40),
    "FDD, 52 PRBs of 180 kHz, no SUL": Scenario(ues=20, duplex="fdd", prbs=52, prb_hz=180e3, sul_prbs=0),
    "Radius 250 m": Scenario(ues=140, radius_m=250),
    "Radius 500 m": Scenario(ues=40, radius_m=500),
}


@dataclass
class Served:
    """A policy in the xApp, as a function from reports to decisions."""

    client: Client
    policy: str
    sources: list = field(default_factory=list)

    def __call__(self, reports):
        answers = self.client.decide_batch([Request(self.policy, report=each) for each in PROBLEM.unstack(reports)])
        self.sources += [answer.source for answer in answers]
        decisions = [msgspec.convert(answer.decision, PROBLEM.decision_type) for answer in answers]
        return PROBLEM.read_decisions(decisions, reports)

    def fallbacks(self):
        """Return the share of fallbacks since the last call."""
        sources, self.sources = self.sources, []
        return 1 - sources.count("policy") / len(sources)


def play(decide, scenario, cells, periods, best_at=()):
    """Each period's outcome and decisions, and the optimum in the periods of `best_at`."""
    world = WORLD(scenario, cells, np.random.default_rng([SEED, scenario.ues or 0]))
    world.reset()
    outcomes, decisions, best = [], [], []
    for period in range(periods):
        if period in best_at:
            best.append(world.best_score())
        decisions.append(decide(world.reports()))
        outcomes.append(world.step(decisions[-1]))
    return outcomes, decisions, best, world.reports()


def third_decision(decide, scenario, cells):
    """The optimum's mean, and the mean and 95th percentile of how far the third decision is under it."""
    outcomes, _, (best,), _ = play(decide, scenario, cells, 3, best_at=[2])
    gap = best - outcomes[2].score
    return [best.mean(), gap.mean(), np.quantile(gap, 0.95)]


def columns(spec, *headings):
    """Return columns that share a format."""
    return [(heading, spec) for heading in headings]


def print_fallbacks(*methods):
    """Print each policy's share of fallbacks since the last table."""
    print("\nFallbacks:", ", ".join(f"{method.policy} {method.fallbacks():.2%}" for method in methods))


def episode(ours, paper):
    """Record each method's q through an episode in which UEs join."""
    scenario = Scenario(weights="even")
    played = [play(method, scenario, CELLS, len(LOADS))[0] for method in (ours, paper, PROBLEM.rule)]
    fixed, _, best, _ = play(static, scenario, CELLS, len(LOADS), best_at=range(len(LOADS)))
    rotating = play(paper, Scenario(), CELLS, len(LOADS))[0]
    head = ["UEs", *columns(".3f", "Optimum", "`cell`", "`qgjra`", "Rule", "Static", "`qgjra`, one raised")]
    head += columns(".4f", "ς, `cell`", "ς, `qgjra`")
    rows = []
    for period, ues in enumerate(LOADS):
        scores = [best[period], *(outcomes[period].score for outcomes in (*played, fixed, rotating))]
        variances = [outcomes[period].details["load_variance"] for outcomes in played[:2]]
        rows.append((ues, *(each.mean() for each in (*scores, *variances))))
    record("scores_cell_episode", head, rows)
    print_fallbacks(ours, paper)


def loads(ours):
    """Record the gap to the optimum at each load."""
    head = ("UEs", ("Optimum, even", ".3f"), *GAPS, ("Optimum, one raised", ".3f"), *GAPS)
    rows = []
    for ues in LOADS:
        even, raised = (third_decision(ours, Scenario(ues=ues, weights=kind), CELLS) for kind in ("even", "rotating"))
        rows.append((ues, *even, *raised))
    record("scores_cell_loads", head, rows)
    print_fallbacks(ours)


def changes(ours):
    """Record the gap to the optimum in scenarios other than the default."""
    head = ("Change", "UEs", ("Optimum", ".3f"), *GAPS, ("The rule's gap", ".4f"), ("Fallbacks", ".2%"))
    rows = []
    for name, scenario in [*CHANGES.items()][: scaled(None, 1)]:
        gaps, rule = (third_decision(method, scenario, CELLS // 2) for method in (ours, PROBLEM.rule))
        rows.append((name, scenario.ues, *gaps, rule[1], ours.fallbacks()))
    record("scores_cell_changes", head, rows)


def steadiness(ours):
    """Record how much successive decisions move under a steady load."""
    head = (
        "UEs",
        ("Moved by each decision", ".2%"),
        *columns(".1%", "Cells that swing by 1%", "Cells whose threshold swings"),
    )
    rows = []
    for ues in (50, 70, 80, 100, 120):
        _, decisions, _, reports = play(ours, Scenario(ues=ues), CELLS, DECISIONS)
        moved = [PROBLEM.difference(*pair, reports) for pair in pairwise(decisions[2:])]
        undone = (moved[-1] + moved[-2] - PROBLEM.difference(decisions[-1], decisions[-3], reports)) / 2
        steps_db = np.diff([each[:, THRESHOLD] for each in decisions[-3:]], axis=0)
        rows.append((ues, np.mean(moved), (undone > 0.01).mean(), (steps_db.prod(axis=0) < 0).mean()))
    record("scores_cell_steadiness", head, rows)
    print_fallbacks(ours)


def weights(ours, paper):
    """Record each slice's satisfaction under overload, with even weights and with its own raised."""
    names = Scenario().names
    head = ("Satisfaction of", *columns(".3f", "`cell`, even", "`cell`, raised", "`qgjra`, even", "`qgjra`, raised"))
    rows = []

    def satisfaction(method, raised):
        weight = tuple(0.35 if pool == raised else 0.13 for pool in range(6))
        return play(method, Scenario(ues=135, weights=weight), CELLS // 2, 3)[0][-1].service.satisfaction.mean(axis=0)

    even = {method.policy: satisfaction(method, None) for method in (ours, paper)}
    for pool in range(6):
        pairs = [(even[method.policy], satisfaction(method, pool)) for method in (ours, paper)]
        name = f"`{names[pool % 3]}`, {('downlink', 'uplink')[pool // 3]}"
        rows.append((name, *(each.flat[pool] for pair in pairs for each in pair)))
    record("scores_cell_weights", head, rows)
    print_fallbacks(ours, paper)


def main():
    with pinned_xapp() as xapp:
        ours, paper = Served(xapp.client, "cell"), Served(xapp.client, "qgjra")
        episode(ours, paper)
        loads(ours)
        changes(ours)
        steadiness(ours)
        weights(ours, paper)


if __name__ == "__main__":
    main()
