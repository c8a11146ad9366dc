"""The cell slot by slot, with Poisson arrivals and a queue for each UE. It checks the fluid limit."""

import numpy as np

from simulator.cell.fluid import Links, SliceQos
from xapp.problems.arrays import Floats
from xapp.problems.cell import radio, rrc
from xapp.problems.cell.allocation import SYMBOLS, THRESHOLD, CellParams, prbs_of

PACKET_BITS = 12_000
BUFFER_S = 0.2
"""A queue holds this much of its UE's traffic and a few packets more, and drops the rest."""
GRACE_S = 0.01
"""Bits that arrive this near the end of a period are not yet owed."""


def run_period(links: Links, decisions: Floats, queued_bits: Floats, seed: int) -> tuple[SliceQos, Floats]:
    """Return one period's QoS, and the queues that it leaves: (cells, directions, slices, UEs), like `queued_bits`."""
    params, rng = links.params, np.random.default_rng(seed)
    slots = rrc.SLOTS * round(params.scenario.period_s / (rrc.SLOTS * rrc.SLOT_S))
    offered_bps = links.offered_bps[:, :2]
    buffer_bits = (offered_bps * BUFFER_S + 8 * PACKET_BITS) * (offered_bps > 0)
    carried = links.carried(decisions[:, THRESHOLD])
    bits_per_prb = links.bps_per_prb * rrc.SLOT_S
    capacity_prbs = [prbs_of(decisions) * _airtime(params, decisions, slot) for slot in range(rrc.SLOTS)]

    queue = np.zeros(offered_bps.shape)
    queue[..., : queued_bits.shape[3]] = queued_bits
    owed_bits, granted_prbs = queue.copy(), np.zeros(carried.shape)
    for slot in range(slots):
        arrived_bits = rng.poisson(offered_bps * (rrc.SLOT_S / PACKET_BITS)) * PACKET_BITS
        if (slots - slot) * rrc.SLOT_S > GRACE_S:
            owed_bits += arrived_bits
        queue = np.minimum(queue + arrived_bits, buffer_bits)
        granted = links.grant(queue[:, [0, 1, 1]] * carried / bits_per_prb, capacity_prbs[slot % rrc.SLOTS])
        granted_prbs += granted
        sent_bits = granted * bits_per_prb
        queue -= sent_bits[:, :2]
        queue[:, 1] -= sent_bits[:, 2]
        queue = np.maximum(queue, 0)

    required_bits = offered_bps * (slots * rrc.SLOT_S / radio.OFFERED)
    due_bits = np.minimum(required_bits, owed_bits)[:, [0, 1, 1]] * carried
    shortfall = np.maximum(due_bits - granted_prbs * bits_per_prb, 0) / np.maximum(due_bits, 1)
    return links.summarise(granted_prbs / slots, shortfall, params.capacity_prbs(decisions)), queue


def _airtime(params: CellParams, decisions: Floats, slot: int) -> Floats:
    """Return each direction's share of one slot of the pattern, as (cells, directions, 1)."""
    switch = decisions[:, SYMBOLS] - slot * rrc.SLOT_SYMBOLS
    ul_symbols = switch if params.fdd else rrc.SLOT_SYMBOLS - switch - params.guard_symbols
    share: Floats = np.clip(np.stack((switch, ul_symbols), axis=1) / rrc.SLOT_SYMBOLS, 0, 1)
    return share[..., None]
