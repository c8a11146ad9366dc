"""`quota` in a closed loop through a running xApp's /kpm, beside the best quotas, even splits and no quotas.

python -m benchmarks.scores_quota [CELLS for each size and number of slices]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.harness import pinned_xapp, print_table
from simulator.cell.plain import even_split, no_quotas
from simulator.cell.plain_optimum import best_score
from simulator.cell.plain_traffic import Kind, PlainCells
from tests.support.kpm import Loop
from xapp.oran.plain_cell import Setup

SEED = 20_001
PRBS = (25, 52, 106, 273)
SLICES = range(2, 9)
MOST_UES = 6
DECISIONS, FIRST_SCORED = 14, 10
CASES: dict[str, tuple[Kind, bool, float]] = {
    "steady": ("steady", True, 1.0),
    "steady, no delay reported": ("steady", False, 1.0),
    "full buffer": ("full buffer", True, 1.0),
    "on/off": ("on/off", True, 1.0),
    "TDD, PRBs counted over all slots": ("steady", True, 0.7),
}

Post = Callable[[bytes], bytes]


def scores(post: Post, count: int, prbs: int, slices: int, case: str) -> list[float]:
    """Mean q of the best quotas, of steering by slice and by UE, and of the three fixed ratios; then the fallbacks."""
    kind, with_delay, counted_share = CASES[case]
    cells = PlainCells(np.random.default_rng([SEED, prbs, slices]), count, slices, MOST_UES, kind, prbs=prbs)
    setup = Setup(prbs, cells.required_bps)
    loops = [Loop(post, setup._replace(by_ue=by_ue), count, with_delay, counted_share) for by_ue in (False, True)]
    even = even_split(count, slices)
    rows, best = [], None
    for decided in range(DECISIONS + 1):
        traffic = cells.next_period()
        steered = [loop.period(traffic).mean() for loop in loops]
        if decided >= FIRST_SCORED:
            best = best_score(traffic, setup).mean() if best is None or kind == "on/off" else best
            fixed = (even._replace(most=even.least), even, no_quotas(count, slices))
            rows.append(
                [best, *steered, *(traffic.satisfaction(traffic.serve(r), setup.required_bps).mean() for r in fixed)]
            )
    return [*np.mean(rows, axis=0), sum(loop.fallbacks for loop in loops)]


def waking(post: Post, count: int, prbs: int, slices: int, by_ue: bool) -> list[float]:
    """The first slice's satisfaction as it wakes among full buffers, after each of three reports, and after ten."""
    cells = PlainCells(np.random.default_rng([SEED, prbs, slices]), count, slices, MOST_UES, "full buffer", prbs=prbs)
    loop, awake = Loop(post, Setup(prbs, cells.required_bps, by_ue), count), cells.next_period()
    asleep = awake._replace(offered_bps=awake.offered_bps * (np.arange(slices) > 0)[:, None])
    satisfaction = [loop.period(traffic)[:, 0].mean() for traffic in [asleep] * 5 + [awake] * 11]
    return [*satisfaction[5:9], satisfaction[-1]]


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    with pinned_xapp() as xapp:
        post = partial(xapp.client.call, "POST", "/kpm")
        rows, fallbacks = [], 0.0
        for case in CASES:
            for prbs in PRBS:
                table = np.array([scores(post, count, prbs, slices, case) for slices in SLICES])
                best, gaps = table[:, 0], table[:, :1] - table[:, 1:6]
                steered = [f"{gap.mean():.4f} ({gap.max():.4f})" for gap in gaps.T[:2]]
                rows.append([case, prbs, f"{best.mean():.3f}", *steered, *(f"{gap.mean():.4f}" for gap in gaps.T[2:])])
                fallbacks += table[:, 6].sum()
        head = ["Traffic", "PRBs", "Best q", "By slice", "By UE", "Even split", "Even minimums", "No quotas"]
        print_table(f"q short of the best (the worst number of slices), with {fallbacks:.0f} fallbacks", head, rows)

        rows = []
        for by_ue in (False, True):
            means = np.mean([waking(post, count, prbs, slices, by_ue) for prbs in PRBS for slices in (2, 4, 8)], axis=0)
            rows.append(["by UE" if by_ue else "by slice", *(f"{mean:.3f}" for mean in means)])
        print_table("Satisfaction of a slice that wakes", ["Steering", "At once", "1 report", "2", "3", "10"], rows)


if __name__ == "__main__":
    main()
