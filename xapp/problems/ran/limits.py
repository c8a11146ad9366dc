"""What a policy may choose, whatever it has learnt. The limits follow from how a real scheduler treats ratios:

- With no contention, every slice gets 0 and 100, which leaves the scheduler alone.
- Only a slice with a delay gets a minimum. A UE has one grant in a slot, so a minimum also caps a lone busy UE, and it
  makes every other slice's packets wait.
- A slice with a delay gets no maximum unless it floods. It then keeps what its stated rate takes, and beyond that only
  what the others do not need.
- Unless another slice weighs more, a slice gets a maximum only for taking more than its need, and keeps the lesser of
  its need and an even share.
- No maximum is so low that it costs throughput or a need, and helps no SLA.
- No slice is starved: the minimums leave `RESERVE` of the cell, and every maximum holds a few PRBs.
"""

from typing import Final

from xapp.problems.ran.batch import Cell, Limits
from xapp.problems.ran.load import DRAINING, Link, SliceLoad
from xapp.problems.ran.messages import RanSlice
from xapp.problems.ran.useful_maximums import lowest_useful_maximums

RESERVE: Final = 10
"""The percent of the cell that minimums leave to all slices."""
MARGIN: Final = 1.04
"""Over the share that a slice's need takes, for rounding and a channel that moves."""
HEAVY_SHARE: Final = 50.0
"""A slice that uses this much can delay another's packets, even with no queue of its own."""
FULL_QUEUE_MS: Final = 50.0
"""A capped slice that keeps to its rate shows a delay of up to a frame's interval. A longer one is a full queue."""

_CATCHING_UP: Final = 2.0
"""A slice with a delay that has fallen behind gets a minimum of this many times what it wants. A policy that looks one
period ahead sees no gain in a queue that takes longer to drain."""
_LOWEST_MAX_PRBS: Final = 3
_LOWEST_MAX: Final = 5.0
_UNTOUCHED = Limits()


def limits_of(cell: Cell) -> list[Limits]:
    """Each slice's limits."""
    report, loads = cell.report, cell.slices
    if not any(contended(link) for link in cell.links):
        return [_UNTOUCHED] * len(loads)
    heaviest = all_wanted = 0.0
    active = queues = 0
    for slice_, load in zip(report.slices, loads):
        heaviest = max(heaviest, slice_.weight)
        all_wanted += load.wanted
        active += load.active > 0
        queues += load.backlogged
    lowest = min(max(100 * _LOWEST_MAX_PRBS / report.prbs, _LOWEST_MAX), 100.0)
    limits = []
    for slice_, load, useful in zip(report.slices, loads, lowest_useful_maximums(cell)):
        flood, own = floods(slice_, load), Limits()
        if load.urgency and load.present and report.steer == "slice":
            own.highest_min = min(kept_share(load) * (load.active > 1) if flood else 100.0, 100 - RESERVE)
            own.lowest_min = _CATCHING_UP * load.wanted if load.backlogged and not flood else 0.0
        if flood or (queues and not load.urgency and slice_.weight < heaviest):
            owed = min(MARGIN * kept_share(load), 100 - RESERVE)
            if not (load.urgency and load.need_share):
                owed = min(owed, 100 / active) if slice_.weight == heaviest else 0.0
            own.lowest_max = max(max(lowest, owed), useful)
            if load.urgency:
                own.highest_max = max(
                    99 - MARGIN * (all_wanted - load.wanted), min(kept_share(load), 99), own.lowest_max
                )
        limits.append(own)
    return limits


def kept_share(load: SliceLoad) -> float:
    """What a slice that floods keeps. With a delay, that is enough for its queues to drain once the flood ends."""
    return DRAINING * load.need_share if load.urgency and load.need_share else load.wanted


def floods(slice_: RanSlice, load: SliceLoad) -> bool:
    """Whether a slice sends more than its stated rate.

    A queue is a passing one, and left to drain, unless the slice used all of its minimum and took more than its rate.
    The maximum that it then gets marks it, for as long as it queues.
    """
    if load.flooding and load.share >= 0.75 * (slice_.min_prb_ratio or 0):
        return True
    capped = load.backlogged > 0 and (slice_.max_prb_ratio or 100) < 100
    return capped and not (load.urgency and 0 < load.longest_delay_ms < FULL_QUEUE_MS)


def contended(link: Link) -> bool:
    """Whether some slice presses on another that could miss its SLA for it."""
    queues = pressing = active_slices = active_ues = 0
    for load in link.slices:
        queues += load.backlogged > 0
        pressing += load.backlogged > 0 or load.share >= HEAVY_SHARE
        active_slices += load.active > 0
        active_ues += load.active
    for load in link.slices:
        if load.urgency and load.present and pressing > (load.backlogged > 0 or load.share >= HEAVY_SHARE):
            return True
        # A slice with no queue is at risk if it uses more than a scheduler would give it, by slice or by UE.
        heavy = load.share * active_slices > 80 or load.share * active_ues > 80 * load.active
        if load.need_share and (load.backlogged or heavy) and queues > (load.backlogged > 0):
            return True
        # A slice that misses in a busy cell may be held back by several slices that have no queue.
        if (load.short or load.late) and link.share - load.share >= HEAVY_SHARE / 2:
            return True
    return False
