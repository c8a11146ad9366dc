"""The `backhaul` policies' scores through a running xApp: python -m benchmarks.scores_backhaul [SEED]"""

import sys

from benchmarks.closed_loop import served
from benchmarks.harness import pinned_xapp
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.backhaul import WORLD
from xapp.problems.backhaul.scenario import Scenario

SEED = 2027
"""No policy was trained or chosen on it."""
FLEETS = scaled(200, 2)
SURGE = Scenario(burst_per_hour=1000)
CASES = [
    ("rapo-td3", "default", Scenario()),
    ("rapo-td3", "every HAA in a surge", SURGE),
    ("backhaul", "default", Scenario()),
    ("backhaul", "every HAA in a surge", SURGE),
    ("backhaul", "32 HAAs on 80 MHz", Scenario(haas=32, bandwidth_hz=80e6)),
    ("backhaul", "`report_correlation` 0.95", Scenario(report_correlation=0.95)),
    ("backhaul", "`report_correlation` 0.95, 8 HAAs", Scenario(report_correlation=0.95, haas=8)),
]


def row(client, seed, policy, label, scenario):
    """Return a policy's row of the table, for one scenario."""
    found = served(client, policy, WORLD, scenario, FLEETS, seed)
    assert not found["fallback_share"], "the figures would not be the policy's"
    scores = (found["score"], found["rule_score"], found["best_score"], found["satisfaction"]["urllc"])
    return f"`{policy}`", label, *scores


def main(seed=SEED):
    with pinned_xapp() as xapp:
        rows = [row(xapp.client, seed, *case) for case in CASES]
    scores = ((heading, ".4f") for heading in ("Score", "Rule", "Optimum", "URLLC"))
    record("scores_backhaul", ("Policy", "Scenario", *scores), rows)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
