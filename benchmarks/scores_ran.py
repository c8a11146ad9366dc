"""The policy `ran` beside what an operator would type: python -m benchmarks.scores_ran [TABLE...]

The tables are `methods` and `cells`. In `methods`, the policy decides through a running xApp's /kpm where cells report
once a second.
"""

import sys

from msgspec.structs import replace

from benchmarks.harness import running_xapp
from benchmarks.ran_loop import (
    FIVE_SLICES,
    SEED,
    THREE_SLICES,
    by_policy,
    by_rule,
    carried,
    holding,
    miss_ratio,
    play,
    through_kpm,
)
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.ran.baselines import best_static, even_minimums, no_quotas
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario

CELLS, SECONDS = scaled((200, 50), (2, 2))
OTHER_CELLS, OTHER_SECONDS = scaled((100, 40), (2, 1))
KINDS = ("video", "robots", "bulk")


def every_slice(**keys):
    return tuple(replace(slice_, **keys) for slice_ in THREE_SLICES.slices)


def shrunk(slice_, sst, factor):
    return replace(slice_, sst=sst, name=None, dl_load=tuple(factor * load for load in slice_.dl_load))


OTHER_SCENARIOS = {
    "Proportional fair": Scenario(scheduler="proportional_fair"),
    "Steered by UE": Scenario(steer="ue"),
    "Steered by UE, proportional fair": Scenario(steer="ue", scheduler="proportional_fair"),
    "TDD": Scenario(duplex="tdd"),
    "TDD, with uplink needs for video and bulk": Scenario(
        duplex="tdd", slices=(replace(VIDEO, ul_load=(0.4, 0.9)), ROBOTS, replace(BULK, ul_load=(0.1, 0.3)))
    ),
    "TCP in place of full buffers": Scenario(
        slices=(replace(VIDEO, traffic="tcp"), ROBOTS, replace(BULK, traffic="tcp"))
    ),
    "Volume and drop rate reported too": Scenario(measurements="all"),
    "Idle UEs leave": Scenario(idle_ues="leave"),
    "Controls act a whole report later": Scenario(control_delay_ms=1000),
    "Reports every 200 ms that repeat each value five times": Scenario(period_s=0.2, repeats=5),
    "25 PRBs": Scenario(prbs=25),
    "20 UEs a slice": Scenario(slices=every_slice(ues=20)),
    "Eight slices": Scenario(
        slices=tuple(shrunk(slice_, sst, 0.4) for sst, slice_ in enumerate((THREE_SLICES.slices * 3)[:8]))
    ),
}


def methods():
    rows = []
    with running_xapp() as xapp:
        for scenario in (THREE_SLICES, FIVE_SLICES):
            static = best_static(replace(scenario, episode_periods=SECONDS), CELLS, SEED, scaled(40, 7))
            for period_s, policy in ((1.0, through_kpm(xapp)), (0.1, by_policy)):
                ways = {
                    "No quotas": holding(no_quotas),
                    "Even minimums": holding(even_minimums),
                    "Best static ratios": lambda _, static=static: static,
                    "The rule": by_rule,
                    "**`ran`**": policy,
                }
                rows += _rows(replace(scenario, period_s=period_s), ways)
    shares = ((heading, ".1%") for heading in ("Weighted misses", *map(str.capitalize, KINDS), "Carried"))
    ratio = ("Over no quotas", ".2f"), ("±", ".2f")
    record("scores_ran", ("Slices", "Reports", "Method", *ratio, *shares), rows)


def _rows(scenario, ways):
    kinds = [[slice_.name.startswith(kind) for slice_ in scenario.slices] for kind in KINDS]
    episodes = {name: play(scenario, decide, CELLS, SECONDS) for name, decide in ways.items()}
    baseline, reports = episodes["No quotas"], "1 s" if scenario.period_s == 1 else "100 ms"
    return [
        (
            *(len(scenario.slices), reports, name, *miss_ratio(episode, baseline), episode.weighted_misses.mean()),
            *(*map(episode.miss_rate, kinds), carried(episode, baseline)),
        )
        for name, episode in episodes.items()
    ]


def cells():
    rows = []
    for name, scenario in OTHER_SCENARIOS.items():
        baseline, rule, policy = (
            play(scenario, decide, OTHER_CELLS, OTHER_SECONDS) for decide in (holding(no_quotas), by_rule, by_policy)
        )
        ratios = miss_ratio(rule, baseline)[0], *miss_ratio(policy, baseline)
        rows.append((name, baseline.weighted_misses.mean(), *ratios, carried(policy, baseline)))
    ratios = ((heading, ".2f") for heading in ("The rule over that", "`ran` over that", "±"))
    record("scores_ran_cells", ("Cells", ("Misses with no quotas", ".1%"), *ratios, ("`ran` carries", ".1%")), rows)


def main(*tables):
    for table in tables or ("methods", "cells"):
        {"methods": methods, "cells": cells}[table]()


if __name__ == "__main__":
    main(*sys.argv[1:])
