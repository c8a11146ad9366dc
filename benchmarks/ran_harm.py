"""Whether `ran` and its rule do harm: python -m benchmarks.ran_harm [TRACTOR_RUN]

TRACTOR_RUN is the folder `Trial3/multi8` of the TRACTOR data set. Without it, the table of the trace is left out.
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from benchmarks.ran_loop import FIVE_SLICES, THREE_SLICES, by_policy, by_rule, carried, holding, play
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.ran.baselines import no_quotas
from simulator.ran.world import FLOOD_PERIODS
from simulator.replay.slas import scenario_of
from simulator.traces import read_slices, read_traces
from xapp.problems.ran.scenario import BULK, ROBOTS, VIDEO, Scenario

CELLS, SECONDS = scaled((100, 40), (2, 1))
FLOOD_AT, FLOOD_SECONDS = scaled((5, FLOOD_PERIODS), (1, 3))
GNBS = [
    ((f"By {by}", name), {"steer": by.lower(), "scheduler": scheduler})
    for by, (name, scheduler) in product(("slice", "UE"), (("srsRAN", "srsran"), ("PF", "proportional_fair")))
]
WAYS = {"No quotas": holding(no_quotas), "The rule": by_rule, "`ran`": by_policy}

UNCONTENDED = {
    "paced": (
        replace(VIDEO, traffic="segments", dl_load=(0.2, 0.5)),
        replace(ROBOTS, dl_load=(0.05, 0.2)),
        replace(BULK, traffic="steady", dl_load=(0.05, 0.2)),
    ),
    "one full buffer": (replace(VIDEO, dl_load=(0.2, 0.5)), replace(ROBOTS, dl_load=(0.05, 0.2))),
}
FLOODED = tuple(
    replace(slice_, dl_load=load, ue_busy_share=1)
    for slice_, load in ((VIDEO, (0.3, 0.45)), (ROBOTS, (0.08, 0.2)), (BULK, (0.1, 0.15)))
)
"""Needs that fit in the cell together, so that what the others miss after the flood is its doing."""
TRACTOR_SLICES = ("urllc=3,4,7,8", "mmtc=5", "embb=9")


def no_harm():
    rows = []
    for labels, gnb in GNBS:
        row = [*labels]
        for scenario in (THREE_SLICES, FIVE_SLICES):
            robots = [slice_.traffic == "frames" for slice_ in scenario.slices]
            unstated = replace(scenario, stated="rates", **gnb)
            row.append([play(unstated, decide, CELLS, SECONDS).miss_rate(robots) for decide in WAYS.values()])
        for slices in UNCONTENDED.values():
            baseline, *others = (play(Scenario(slices=slices, **gnb), way, CELLS, SECONDS) for way in WAYS.values())
            row.append([carried(episode, baseline) for episode in others])
        rows.append(row)
    headings = (*(f"Robots' misses, {count} slices" for count in (3, 5)), *(f"Carried, {name}" for name in UNCONTENDED))
    record("ran_harm", ("Steering", "Scheduler", *((heading, ".1%") for heading in headings)), rows)


def floods():
    rows = []
    for (labels, gnb), (name, decide) in product(GNBS, WAYS.items()):
        episode = play(Scenario(slices=FLOODED, **gnb), decide, CELLS, FLOOD_AT + FLOOD_SECONDS, flood_at=FLOOD_AT)
        misses, sent = episode.misses[..., [0, 2]].mean(axis=(1, 2)), episode.sent_bits[..., [0, 2]].sum(axis=2)
        periods = misses[FLOOD_AT - 1], misses[FLOOD_AT], misses[FLOOD_AT + 1], misses[FLOOD_AT + 2 :].mean()
        kept = (sent[FLOOD_AT:] / sent[FLOOD_AT - 1]).min()
        rows.append((*labels, name, *periods, kept))
    headings = ("Before", "Report 1", "Report 2", "Later", "Least throughput kept")
    record("ran_harm_floods", ("Steering", "Scheduler", "Method", *((heading, ".1%") for heading in headings)), rows)


def tractor(folder):
    """Each slice needs the 95th percentile of what its UEs offered while they sent."""
    [trace] = read_traces([Path(folder)], read_slices(TRACTOR_SLICES))
    weighted, rows = scenario_of(trace, {"weight": {"urllc": 4}}), []
    for labels, gnb in GNBS:
        scenario, seconds = replace(weighted, **gnb), len(trace.time_s) * trace.period_s
        episodes = [play(scenario, decide, 1, seconds, trace) for decide in WAYS.values()]
        dropped, sent = (np.sum([getattr(e, key) for e in episodes], (1, 2)) for key in ("dropped_bits", "sent_bits"))
        rows.append((*labels, *(dropped / (dropped + sent)).T, dropped.sum(1) / (dropped + sent).sum(1)))
    losses = ((f"Loss of {name}", ".1%") for name in (*(f"`{name}`" for name in trace.slices), "all"))
    record("tractor_ran", ("Steering", "Scheduler", *losses), rows)


def main(tractor_run=None):
    no_harm()
    floods()
    if tractor_run:
        tractor(tractor_run)


if __name__ == "__main__":
    main(*sys.argv[1:])
