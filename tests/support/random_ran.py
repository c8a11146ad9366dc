"""Random reports and A1 targets of the problem `ran`. As a program, it prints the `answers` for so many seeds."""

import math
import sys

import msgspec
import numpy as np

from tests.support.ran import CODEC, NO_QUEUE, QUEUE, report, ue
from xapp.problems.ran import PROBLEM
from xapp.problems.ran.indication import NAMES
from xapp.problems.targets import Rates, SliceTarget, Targets

ODD = (None, -1, 0, 1e-300, 1, 1e9, 1e300, 2**63, 10**400, "x", True, [], {})


def draw_report(rng, slices, bounded):
    """Mostly plausible values, with a few of every other kind."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def maybe(**fields):
        return {key: value for key, value in fields.items() if rng.random() < 0.6}

    def ratio():
        return pick(0, 1, 100, int(rng.integers(101)), int(rng.integers(101)))

    prbs, ues, drawn = max(pick(1, 6, 52, 273, 1100), slices), {}, []
    for index in range(slices):
        ids = [10 * index + own for own in range(rng.integers(4))]
        for each in ids:
            used = int(rng.integers(1 + prbs // slices))
            values = (pick(0, 600 * used + 50), used, pick(NO_QUEUE, QUEUE, None), 900 * used, pick(0, 0, 50))
            ues[each] = ue(*values[: rng.integers(1, 6)], uplink=values[: rng.integers(4)])
            for name in (*NAMES[0], *NAMES[1]) if rng.random() < 0.3 else ():
                ues[each]["measData"] |= {name: [pick(*ODD)]} if rng.random() < 0.3 else {}
        rates, delays = (0, 1e-300, 1e4, 2e6, 3e7, 1e10), (1e-300, 10, 6e5)
        slice_ = maybe(dl_bps=pick(*rates), dl_delay_ms=pick(*delays), weight=pick(0, 1, 4, 1e6))
        slice_ |= maybe(min_prb_ratio=ratio(), max_prb_ratio=ratio(), reliability=pick(1e-9, 0.99, 1 - 1e-16))
        if rng.random() < 0.2:
            slice_ |= maybe(ul_bps=pick(*rates), ul_delay_ms=pick(*delays), dl_bps_per_prb=pick(1, 5e5, 1e9))
        if bounded:
            floor = int(rng.integers(1 + 100 // slices))
            slice_ |= maybe(floor_prb_ratio=floor, ceiling_prb_ratio=max(ratio(), floor, 1))
        drawn.append(slice_ | {"ues": [*ids, 10 * index + 9][: len(ids) + pick(0, 0, 1)]})
    caps = [{"ue": each, "max_prb_ratio": ratio()} for each in ues if rng.random() < 0.5]
    fields = maybe(steer=pick("slice", "ue"), ue_quotas=caps, gnb=pick("srsran", "oai"))
    fields |= maybe(floor_prb_ratio=ratio(), max_step=max(ratio(), 1)) if bounded else {}
    return report(ues, *drawn, prbs=prbs, **fields)


def draw_targets(rng, slices):
    def rates():
        return Rates(*(rng.choice([none, none, 0, 1, 5e6, 1e15]).item() for none in (0, math.inf, math.inf)))

    def target():
        optional = (rng.choice([None, None, 1, 20]) for _ in range(4))
        return SliceTarget("id", rates(), rates() if rng.random() < 0.3 else Rates(), *optional)

    return Targets({(sst + 1, None): target() for sst in range(slices) if rng.random() < 0.5})


def decisions_for(rng, cells):
    """The rule's, and those for random actions, some of which are outside their range."""
    actions = rng.uniform(-0.3, 1.3, (len(cells), len(cells[0].slices), 2)).astype(np.float32)
    return PROBLEM.rule(cells), CODEC.decode(actions, cells)


def answers(seeds):
    """A line of JSON for each seed, with all that comes of a few random reports."""
    for seed in range(seeds):
        rng, slices = np.random.default_rng(seed), 1 + seed % 5
        plain = PROBLEM.stack([draw_report(rng, slices, seed % 2) for _ in range(4)])
        targets = draw_targets(rng, slices if seed % 3 == 0 else 0)
        cells = PROBLEM.with_targets(plain, targets)
        found = [CODEC.encode(cells).tolist()]
        for decisions in decisions_for(rng, cells):
            decisions = PROBLEM.apply_targets(decisions, cells, targets)
            found += PROBLEM.write_decisions(decisions, cells), PROBLEM.outcomes(decisions, plain, targets)
        yield msgspec.json.encode(found).decode()


if __name__ == "__main__":
    print(*answers(int(sys.argv[1])), sep="\n")
