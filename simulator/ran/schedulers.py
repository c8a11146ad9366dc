"""Who gets which PRBs in one slot of one link. Compiled."""

import math
from typing import Any

import numpy as np

from simulator.ran.queues import send
from simulator.ran.records import Record, Records, compiled

UE_SMOOTHING = 0.01
"""The weight of the latest slot in a UE's mean rate."""
SLICE_SMOOTHING = 0.1
SMALLEST_GRANT_PRBS = 2
_DECAY = (1 - UE_SMOOTHING) ** np.arange(21)
_NOBODY: Any = np.uint64(2**32)


@compiled
def srsran(link: Record, slices: Records, ues: Records) -> None:
    """srsRAN's scheduler. Each slice has one turn for its minimum, and a later one for the rest up to its maximum.

    A UE gets one grant a slot, so a minimum also caps a slice with one busy UE, unless its two turns come in a row
    and merge. A slice that leaves part of its minimum unused gets no second turn.
    """
    count = _order_slices(link, slices)
    last_minimum = first_rest = _NOBODY
    for place in range(count):
        early, late = link.order[place], link.order[count - 1 - place]
        if slices[early].min_prbs > 0:
            last_minimum = early
        if slices[late].max_prbs > slices[late].min_prbs:
            first_rest = late
    merged = last_minimum if last_minimum == first_rest else _NOBODY

    for turn in range(2 * count):
        index = link.order[turn if turn < count else turn - count]
        part = slices[index]
        if turn < count:
            limit = part.max_prbs if index == merged else part.min_prbs
        else:
            limit = part.max_prbs if index != merged and part.used_prbs >= part.min_prbs else 0
        prbs = min(limit - part.used_prbs, link.free_prbs)
        if prbs > 0 and part.waiting_ues and link.grants_left > link.kept_grants:
            _take_turn(link, part, ues, prbs)


@compiled
def _order_slices(link: Record, slices: Records) -> int:
    """Sort the slices that have UEs into `link.order`: the longest wait first, then the fewest PRBs of late."""
    count = 0
    for index in range(len(slices)):
        part = slices[index]
        part.mean_prbs += SLICE_SMOOTHING * (part.used_prbs - part.mean_prbs) + 1e-9
        part.used_prbs = 0
        if part.attached_ues:
            part.priority = 128 * min(link.now - part.granted_at, 255) - min(int(part.mean_prbs + 0.5), 127)
            place = count
            while place > 0 and slices[link.order[place - 1]].priority < part.priority:
                link.order[place] = link.order[place - 1]
                place -= 1
            link.order[place] = index
            count += 1
    return count


@compiled
def _take_turn(link: Record, part: Record, ues: Records, prbs: int) -> None:
    """Share a slice's PRBs among its UEs, by proportional fair with srsRAN's exponent of 2."""
    decay = _DECAY[min(max(link.now - part.ranked_at, 1), len(_DECAY) - 1)]
    candidates, best, lowest = 0, _NOBODY, math.inf
    for index in range(part.first_ue, part.end_ue):
        ue = ues[index]
        if _is_candidate(link, ue):
            ue.mean_bits = ue.mean_bits * decay + UE_SMOOTHING * ue.new_bits + 1e-9
            ue.new_bits = 0.0
            ue.rank = ue.mean_bits * ue.mean_bits * ue.prbs_per_bit
            candidates += 1
            if ue.rank < lowest:
                best, lowest = index, ue.rank
    if candidates == 0:
        return
    part.ranked_at = link.now

    # UEs are chosen until they would fill the turn, counting each for at most a full grant.
    full_grant = prbs if candidates < 8 else max(prbs // min(candidates // 4, 8), 4)
    chosen = filled = 0
    while True:
        ue = ues[best]
        ue.granted_at = link.now
        ue.wanted_prbs = min(max(_prbs_to_empty(ue), SMALLEST_GRANT_PRBS), ue.max_prbs)
        link.chosen[chosen] = best
        chosen += 1
        filled += min(ue.wanted_prbs, full_grant)
        if filled >= prbs or chosen == min(candidates, link.grants_left):
            break
        best = _first_in_rank(link, part, ues)
    link.grants_left -= chosen

    # Each gets an even part and what the one before it left, and the last gets all that remains.
    even, spare = prbs if chosen == 1 else prbs // chosen, 0
    for place in range(chosen):
        ue = ues[link.chosen[place]]
        offered = prbs if place == chosen - 1 else even + spare
        granted = min(offered, ue.wanted_prbs)
        spare, prbs = offered - granted, prbs - granted
        ue.new_bits += granted * ue.bits_per_prb
        _grant(link, part, ue, granted)
    part.granted_at = link.now


@compiled
def _is_candidate(link: Record, ue: Record) -> bool:
    """srsRAN asks for at least two PRBs, so a UE that is capped at one gets nothing."""
    return bool(ue.packets and ue.granted_at != link.now and ue.max_prbs >= SMALLEST_GRANT_PRBS)


@compiled
def _first_in_rank(link: Record, part: Record, ues: Records) -> Any:
    best, lowest = _NOBODY, math.inf
    for index in range(part.first_ue, part.end_ue):
        ue = ues[index]
        if _is_candidate(link, ue) and ue.rank < lowest:
            best, lowest = index, ue.rank
    return best


@compiled
def proportional_fair(link: Record, slices: Records, ues: Records) -> None:
    """A work-conserving scheduler. Each slice's UEs first share its minimum, then all UEs share the rest, within
    their slices' maximums. The UE whose channel is best beside its mean rate goes first."""
    # Letting new bits count for more each slot is the same as letting every UE's mean decay.
    link.growth *= 1 / (1 - UE_SMOOTHING)
    if link.growth > 1e30:
        for index in range(len(ues)):
            ues[index].mean_bits = ues[index].mean_bits / link.growth + 1e-9
        link.growth = 1.0
    for index in range(len(slices)):
        slices[index].used_prbs = 0
    for turn in range(len(slices) + 1):
        minimums = turn < len(slices)
        while link.free_prbs:
            best, lowest, room = _NOBODY, math.inf, 0
            for index in range(turn if minimums else 0, turn + 1 if minimums else len(slices)):
                part = slices[index]
                left = (part.min_prbs if minimums else part.max_prbs) - part.used_prbs
                if left > 0 and part.waiting_ues:
                    for member in range(part.first_ue, part.end_ue):
                        ue = ues[member]
                        rank = ue.mean_bits * ue.prbs_per_bit
                        if ue.packets and rank < lowest and _prbs_allowed(link, ue) > 0:
                            best, lowest, room = member, rank, left
            if best == _NOBODY:
                break
            ue = ues[best]
            allowed = _prbs_allowed(link, ue)
            granted = min(_prbs_to_empty(ue), allowed, room, link.free_prbs)
            ue.granted_at, ue.wanted_prbs = link.now, allowed - granted
            ue.mean_bits += granted * ue.bits_per_prb * link.growth
            _grant(link, slices[ue.slice], ue, granted)


@compiled
def _prbs_allowed(link: Record, ue: Record) -> int:
    """What is left, in this slot, of the cap on a UE."""
    prbs: int = ue.wanted_prbs if ue.granted_at == link.now else ue.max_prbs
    return prbs


@compiled
def _prbs_to_empty(ue: Record) -> int:
    return int(ue.queued_bits * ue.prbs_per_bit) + 1


@compiled
def _grant(link: Record, part: Record, ue: Record, prbs: int) -> None:
    link.free_prbs -= prbs
    part.used_prbs += prbs
    ue.prbs += prbs
    send(link, part, ue, prbs * ue.bits_per_prb)
