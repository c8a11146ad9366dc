"""Whether `ran` and its rule do harm: python -m benchmarks.ran_harm"""

from itertools import product

from msgspec.structs import replace

from benchmarks.ran_loop import FIVE_SLICES, THREE_SLICES, by_policy, by_rule, carried, holding, play
from benchmarks.scale import scaled
from benchmarks.tables import record
from simulator.ran.baselines import no_quotas
from simulator.ran.world import FLOOD_PERIODS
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


def main():
    no_harm()
    floods()


if __name__ == "__main__":
    main()
