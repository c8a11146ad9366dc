"""Who gets which PRB, and at what power, where senders want the same PRBs or together pass the power cap."""

from collections.abc import Sequence
from heapq import heapify, heappop, heapreplace
from math import exp, inf, log

from xapp.problems.aoi.radio import MAX_NATS

Sender = tuple[int, float, float, Sequence[int], Sequence[float]]
"""A node, its power with the band to itself, its nats, its PRBs from best to worst, and the floor of each PRB."""
Grant = tuple[int, int, float]
"""A PRB, its node and its power."""


def admit(senders: list[Sender], cap_w: float) -> list[Grant]:
    """Return grants that serve as many of the first senders as fit."""
    prbs = len(senders[0][3])
    chosen: list[Sender] = []
    left_w = cap_w
    for sender in senders:
        if sender[1] <= left_w and len(chosen) < prbs:
            chosen.append(sender)
            left_w -= sender[1]
    while True:
        grants = _assign_greedily(sorted(chosen, key=lambda sender: -sender[1]), prbs)
        if len(chosen) == 1 or sum([grant[2] for grant in grants], 0.0) <= cap_w:
            return grants
        # Shedding a share, not one at a time, bounds the work on the largest reports.
        del chosen[len(chosen) * 2 // 3 :]


def _assign_greedily(senders: list[Sender], prbs: int) -> list[Grant]:
    """Each sender takes its best free PRB. Then each further PRB goes to the sender whose power it cuts most.

    A sender takes its floors in rising order, so its water level follows from a running sum. On so few numbers plain
    Python is several times as fast as rounds of NumPy.
    """
    assigned_to = [-1] * prbs
    queues = [iter(sender[3]) for sender in senders]
    prb_counts = [1] * len(senders)
    log_levels: list[float] = []
    levels_w: list[float] = []
    offers: list[tuple[float, int, int, float, float]] = []
    for index, (_, _, nats, _, floors_w) in enumerate(senders):
        for prb in queues[index]:
            if assigned_to[prb] < 0:
                break
        assigned_to[prb] = index
        log_levels.append(nats + log(floors_w[prb]))
        levels_w.append(exp(min(log_levels[index], MAX_NATS)))
        offers.append((-inf, index, prb, 0.0, 0.0))

    # An offer is minus the power saved, the sender, the PRB, and the level that it would bring.
    heapify(offers)
    while offers:
        _, index, prb, log_level, level_w = offers[0]
        if assigned_to[prb] < 0:
            assigned_to[prb] = index
            prb_counts[index] += 1
            log_levels[index], levels_w[index] = log_level, level_w
        for prb in queues[index]:
            if assigned_to[prb] < 0:
                break
        floor = senders[index][4][prb]
        if assigned_to[prb] >= 0 or floor >= levels_w[index]:
            heappop(offers)
            continue
        count = prb_counts[index]
        log_level = (count * log_levels[index] + log(floor)) / (count + 1)
        level_w = exp(log_level if log_level < MAX_NATS else MAX_NATS)
        heapreplace(offers, ((count + 1) * level_w - floor - count * levels_w[index], index, prb, log_level, level_w))

    return [
        (prb, senders[index][0], max(levels_w[index] - senders[index][4][prb], 0.0))
        for prb, index in enumerate(assigned_to)
        if index >= 0
    ]
