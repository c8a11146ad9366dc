"""The loop over slots, for many independent links. It is compiled on first use, and the machine code is cached."""

import hashlib
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from functools import cache

import numba

from simulator.ran import queues, records, schedulers
from simulator.ran.queues import arrive, close_period, discard, set_rate
from simulator.ran.records import PATTERN_SLOTS, SRSRAN, Record, Records, compiled
from simulator.ran.schedulers import proportional_fair, srsran
from xapp.problems.arrays import Bools, Floats


@cache
def kernel() -> Callable[[Records, Records, Records, Floats, Floats, Bools, int, int], object]:
    """The function that runs links (L,) with their slices (L, S) and UEs (L, U) through one period.

    `rate` (bits a slot), `bits_per_prb` and `attached` are (steps, L, U), and each holds for `step_slots`. The limits
    named `next_` take effect after `control_slots`, or at the end of the period.
    """
    # numba notices a change to this file only. It also keys its cache on the values that a function closes over.
    sources = hashlib.sha256("".join(map(inspect.getsource, (records, queues, schedulers))).encode()).hexdigest()

    def run(
        links: Records,
        slices: Records,
        ues: Records,
        rate: Floats,
        bits_per_prb: Floats,
        attached: Bools,
        step_slots: int,
        control_slots: int,
    ) -> str:
        for row in range(len(links)):
            link, parts, members = links[row], slices[row], ues[row]
            control_at = link.now + control_slots
            for index in range(len(members)):
                _clear_counters(members[index])
            for step in range(len(rate)):
                _begin_step(link, parts, members, rate[step, row], bits_per_prb[step, row], attached[step, row])
                _run_slots(link, parts, members, step_slots, control_at)
            _take_control(parts, members)
            for index in range(len(members)):
                close_period(link, members[index])
        return sources

    function = numba.njit(error_model="numpy", nogil=True)(run)
    with suppress(RuntimeError):  # No folder is writable.
        function.enable_caching()
    return function  # type: ignore[no-any-return]


@compiled
def _run_slots(link: Record, slices: Records, ues: Records, count: int, control_at: int) -> None:
    for _ in range(count):
        if link.now == control_at:
            _take_control(slices, ues)
        if link.now >= link.next_arrival:
            soonest = math.inf
            for index in range(len(ues)):
                ue = ues[index]
                while ue.next_arrival <= link.now:
                    arrive(link, slices[ue.slice], ue)
                soonest = min(soonest, ue.next_arrival)
            link.next_arrival = soonest
        if link.waiting_ues and link.pattern >> (link.now % PATTERN_SLOTS) & 1:
            link.free_prbs, link.grants_left = link.prbs, link.max_grants
            if link.scheduler == SRSRAN:
                srsran(link, slices, ues)
            else:
                proportional_fair(link, slices, ues)
        link.now += 1


@compiled
def _begin_step(
    link: Record, slices: Records, ues: Records, rate: Floats, bits_per_prb: Floats, attached: Bools
) -> None:
    for place in range(len(slices)):
        part = slices[place]
        part.attached_ues = 0
        for index in range(part.first_ue, part.end_ue):
            ue = ues[index]
            ue.bits_per_prb, ue.prbs_per_bit = bits_per_prb[index], 1 / bits_per_prb[index]
            offer = rate[index] * attached[index]
            if offer != ue.rate:
                set_rate(link, part, ue, offer)
                link.next_arrival = min(link.next_arrival, ue.next_arrival)
            if attached[index]:
                part.attached_ues += 1
            else:
                discard(link, part, ue)


@compiled
def _take_control(slices: Records, ues: Records) -> None:
    for index in range(len(slices)):
        part = slices[index]
        part.min_prbs, part.max_prbs = part.next_min_prbs, part.next_max_prbs
    for index in range(len(ues)):
        ues[index].max_prbs = ues[index].next_max_prbs


@compiled
def _clear_counters(ue: Record) -> None:
    ue.admitted = ue.dropped = ue.delivered = ue.on_time = ue.overdue = ue.prbs = ue.busy = 0
    ue.sent_bits = ue.delay = 0.0
