"""One UE's sender and RLC queue. Compiled."""

import math

import numpy as np

from simulator.ran.records import BURSTS, FULL_BUFFER, SEGMENTS, SENSOR, STEADY, TCP, Record, compiled

ENDLESS = 1 << 40
FIRST_WINDOW = 10.0
TCP_BACKOFF = 0.7
TCP_GROWTH = 0.02
"""After slow start, the window grows by one packet and this share of itself in each round trip."""
BUFFERED_SEGMENTS = 2
_ONE, _RING = np.uint64(1), np.uint64(BURSTS - 1)


@compiled
def set_rate(link: Record, part: Record, ue: Record, rate: float) -> None:
    """Start, change or stop a UE's offer, in bits a slot. `part` is its slice."""
    before, ue.rate = ue.rate, rate
    if rate == 0:
        ue.next_arrival, ue.backlog = math.inf, 0
    elif ue.traffic == FULL_BUFFER:
        ue.backlog = ENDLESS
        _refill(link, part, ue)
    elif before == 0:
        ue.next_arrival = link.now + _uniform(ue) * _interval(ue)
        ue.window, ue.slow_start = FIRST_WINDOW, 1
    elif ue.traffic == STEADY and ue.packet_bits > min(before, rate):
        ue.next_arrival = link.now + (ue.next_arrival - link.now) * max(ue.packet_bits / rate, 1.0) / max(
            ue.packet_bits / before, 1.0
        )


@compiled
def arrive(link: Record, part: Record, ue: Record) -> None:
    """Take in what the UE's sender has due now, and set the time of its next arrival."""
    interval = _interval(ue)
    packets = ue.rate * interval * ue.packets_per_bit
    if ue.traffic == TCP:
        # The part of the window that is not queued here comes round once in each round trip.
        packets = min(packets, max(ue.window - ue.packets, 0.0) * interval / link.round_trip)
        ue.window += packets * (1.0 if ue.slow_start else TCP_GROWTH + 1 / ue.window)
        ue.window = min(ue.window, 2 * ue.queue_limit + ue.rate * link.round_trip * ue.packets_per_bit)
    ue.next_arrival += interval * (-math.log(1 - _uniform(ue)) if ue.traffic == SENSOR else 1.0)
    ue.credit += packets
    count = int(ue.credit + 1e-9)
    ue.credit -= count

    if ue.traffic == SEGMENTS:
        ue.backlog = min(ue.backlog + count, BUFFERED_SEGMENTS * math.ceil(packets))
        _refill(link, part, ue)
        return
    lost = max(count - (ue.queue_limit - ue.packets), 0)
    _admit(link, part, ue, count - lost)
    ue.dropped += lost
    if lost and ue.traffic == TCP:
        ue.window, ue.slow_start = max(TCP_BACKOFF * ue.window, 2.0), 0


@compiled
def send(link: Record, part: Record, ue: Record, bits: float) -> None:
    """Send up to so many bits from the head of the queue. A packet is delivered with its last bit."""
    bits = min(bits, ue.queued_bits)
    ue.sent_bits += bits
    ue.queued_bits -= bits
    left = int(ue.queued_bits * ue.packets_per_bit + 0.999999)
    done, ue.packets = ue.packets - left, left
    ue.delivered += done
    while done > 0:
        place = ue.head & _RING
        count = min(done, ue.burst_packets[place])
        delay = link.now - ue.burst_slot[place] + link.base_delay
        ue.delay += count * delay
        ue.on_time += count * (delay <= ue.deadline)
        ue.burst_packets[place] -= count
        ue.head += np.uint64(ue.burst_packets[place] == 0)
        done -= count
    if left == 0:
        _go_idle(link, part, ue, link.now + 1)
    if ue.backlog:
        _refill(link, part, ue)


@compiled
def discard(link: Record, part: Record, ue: Record) -> None:
    """Empty the queue of a UE that has left the cell."""
    if ue.packets:
        ue.packets, ue.head = 0, ue.tail
        _go_idle(link, part, ue, link.now)
    ue.mean_bits = ue.new_bits = 0.0


@compiled
def close_period(link: Record, ue: Record) -> None:
    """Count the time and the late packets of a queue that is not empty."""
    if ue.packets:
        ue.busy += link.now - ue.busy_since
        ue.busy_since = link.now
    burst = ue.head
    while burst != ue.tail and link.now - ue.burst_slot[burst & _RING] + link.base_delay > ue.deadline:
        ue.overdue += ue.burst_packets[burst & _RING]
        burst += _ONE


@compiled
def _go_idle(link: Record, part: Record, ue: Record, slot: int) -> None:
    ue.queued_bits = 0.0
    ue.busy += max(slot - ue.busy_since, 0)
    ue.busy_since = slot
    part.waiting_ues -= 1
    link.waiting_ues -= 1


@compiled
def _refill(link: Record, part: Record, ue: Record) -> None:
    count = min(ue.backlog, ue.queue_limit - ue.packets)
    ue.backlog -= count
    _admit(link, part, ue, count)


@compiled
def _admit(link: Record, part: Record, ue: Record, count: int) -> None:
    if count <= 0:
        return
    if ue.packets == 0:
        ue.busy_since = max(ue.busy_since, link.now)
        part.waiting_ues += 1
        link.waiting_ues += 1
    if ue.tail - ue.head > _RING:
        ue.burst_packets[(ue.tail - _ONE) & _RING] += count
    else:
        ue.burst_slot[ue.tail & _RING], ue.burst_packets[ue.tail & _RING] = link.now, count
        ue.tail += _ONE
    ue.packets += count
    ue.admitted += count
    ue.queued_bits += count * ue.packet_bits


@compiled
def _interval(ue: Record) -> float:
    """The mean number of slots between two arrivals."""
    slots: float = max(ue.packet_bits / ue.rate, 1.0) if ue.traffic in (SENSOR, STEADY) else ue.interval
    return slots


@compiled
def _uniform(ue: Record) -> float:
    """The next number in [0, 1) from the UE's own generator (Knuth's MMIX), which no decision advances."""
    ue.seed = ue.seed * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return float(ue.seed >> np.uint64(11)) / 2.0**53
