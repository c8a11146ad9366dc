"""Steering by UE: a slice's maximum as caps on its UEs' grants, which is all that E2SM-RC offers on srsRAN."""

from math import inf

from xapp.problems.ran.batch import Cell, Ratios
from xapp.problems.ran.load import SliceLoad, UeLoad
from xapp.problems.ran.targets import MIN_GRANT_PRBS, rates_of, ratio_for, ratio_within

_GRANTS_PER_SLOT = 4
"""How many of a slice's capped UEs are taken to be served in one slot, until their use shows otherwise."""


def ue_caps(ratios: Ratios, cell: Cell) -> list[int]:
    """The cap on each listed UE's grants. It is 100 but for the backlogged UEs of a slice that must yield, and never
    under two PRBs."""
    report = cell.report
    in_force, count = report.caps_in_force, len(report.listed_ues)
    caps = [100] * count
    if not cell.measured:
        caps = [in_force.get(index, 100) for index in range(count)]
    for index, (_, max_ratio) in enumerate(ratios):
        if max_ratio < 100 and cell.slices[index].backlogged:
            needed: dict[int, float] = {}
            for link in cell.links:  # One cap limits both directions, so the one that needs more sets it.
                cap = _cap(max_ratio, link.slices[index], link.ues[index], in_force)
                for ue in link.ues[index]:
                    needed[ue.index] = max(needed.get(ue.index, 0), cap if ue.backlogged else 1.1 * ue.share)
            # A cap comes to whole PRBs. Rounding it up suits the cell, but would pass an A1 maximum.
            target = cell.targets[index] if cell.targets else None
            strict = min(rates_of(target, 0).max_bps, rates_of(target, 1).max_bps) < inf
            for ue in (ue for link in cell.links for ue in link.ues[index] if ue.backlogged):
                prbs = max(needed[ue.index], 0) * report.prbs / 100
                caps[ue.index] = ratio_for(int(prbs) if strict else round(prbs), report.prbs)
    if cell.targets:
        _hold_to_targets(caps, cell)
    lowest = ratio_for(MIN_GRANT_PRBS, report.prbs)
    return [max(cap, lowest) for cap in caps]


def _cap(max_ratio: int, load: SliceLoad, ues: list[UeLoad], in_force: dict[int, int]) -> float:
    """The cap at which a slice's backlogged UEs together use what its maximum leaves them."""
    if not load.backlogged:
        return 100.0
    grants = float(min(load.backlogged, _GRANTS_PER_SLOT))
    caps = [in_force.get(ue.index, 100) for ue in ues if ue.backlogged]
    if max(caps) < 100:
        grants = min(max(grants, load.backlog_share * len(caps) / max(sum(caps), 1)), load.backlogged)
    return (max_ratio - (load.share - load.backlog_share)) / grants


def _hold_to_targets(caps: list[int], cell: Cell) -> None:
    """Lower the caps to what holds each UE to an A1 maximum on its own channel, whether or not it queues."""
    report = cell.report
    for direction, link in enumerate(cell.links):
        first = 0
        for slice_, target, ues in zip(report.slices, cell.targets, link.ues, strict=True):
            rates = rates_of(target, direction)
            if (limit_bps := min(rates.max_ue_bps, rates.max_bps)) < inf:
                channels = {ue.index: _bps_per_prb(ue, cell) for ue in ues if ue.throughput_bps >= 1}
                for index in range(first, first + len(slice_.ues)):
                    cap = report.caps_in_force.get(index, 100)  # A silent UE keeps the cap that its last channel gave.
                    if index in channels or cap == 100:
                        channel = channels.get(index, link.bps_per_share * 100 / report.prbs)
                        cap = ratio_within(limit_bps / channel, report.prbs)
                    caps[index] = min(caps[index], cap)
            first += len(slice_.ues)


def _bps_per_prb(ue: UeLoad, cell: Cell) -> float:
    prbs = cell.report.prbs
    used, allowed = ue.share * prbs / 100, cell.report.caps_in_force.get(ue.index, 100) * prbs // 100
    return ue.throughput_bps / max(allowed if ue.backlogged and abs(used - allowed) < 1 else used, 1e-9)
