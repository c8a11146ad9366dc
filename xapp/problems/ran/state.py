"""The state of the policy `ran`: one row for each slice, in shares of the cell, so that no PRB count, rate or number of
UEs is outside it."""

from math import log1p
from typing import Final

import numpy as np

from xapp.problems.arrays import Floats, packed
from xapp.problems.base import Feature
from xapp.problems.ran.batch import Cell, Reports

SHARE = "share of the cell"
_LIMIT: Final = 4.0
_QUEUE_BITS_PER_PRB: Final = 4e4
"""The state's delay is at most what a full queue of this size gives. A longer one tells only that the gNB's queues are
larger, as srsRAN's 6 MB are, and nothing more of the load."""
STATE = tuple(
    Feature(name, unit, 0, _LIMIT)
    for name, unit in (
        ("log_present_ues", "ln(1 + UEs) / 2"),
        ("log_active_ues", "ln(1 + UEs) / 2"),
        ("log_backlogged_ues", "ln(1 + UEs) / 2"),
        ("short_fraction", "share of the active UEs"),
        ("late_fraction", "share of the active UEs"),
        ("flooding_fraction", "share of the active UEs"),
        ("share", SHARE),
        ("backlog_share", SHARE),
        ("need_share", SHARE),
        ("mean_need_share", SHARE),
        ("fair_share", SHARE),
        ("wanted_share", SHARE),
        ("least_wanted_share", SHARE),
        ("others_wanted_share", SHARE),
        ("room_share", SHARE),
        ("spare_share", SHARE),
        ("log_delay", "ln(1 + ms) / 4"),
        ("urgency", "5 / the mean delay allowed in ms"),
        ("relative_weight", "share of the largest weight"),
        ("min_ratio_in_force", SHARE),
        ("max_ratio_in_force", SHARE),
        ("highest_min_ratio", SHARE),
        ("lowest_max_ratio", SHARE),
        ("highest_max_ratio", SHARE),
        ("cell_share", SHARE),
        ("prb_share", "1 / PRBs of the cell"),
        ("by_ue", "0 or 1"),
    )
)


def states_of(reports: Reports) -> Floats:
    """Return the states, as float32 of (cells, slices, features)."""
    numbers: list[float] = []
    for cell in reports:
        _add_state(numbers, cell)
    states = packed(numbers, len(reports), len(reports[0].slices), len(STATE))
    return np.minimum(states, _LIMIT, out=states).astype(np.float32)


def _rooms(cell: Cell) -> tuple[list[float], float]:
    """The share that is left for each slice, and at the end, if the cell is filled as a greedy knapsack: the slices
    with no queue first, then those that fit, in order of what they want for their weight."""
    costs = [
        load.wanted / (slice_.weight + 1e-9) if load.backlogged else -1.0
        for slice_, load in zip(cell.report.slices, cell.slices)
    ]
    rooms, left = [0.0] * len(costs), 100.0
    for index in sorted(range(len(costs)), key=costs.__getitem__):
        rooms[index], wanted = left, cell.slices[index].wanted
        if wanted <= left:
            left -= wanted
    return rooms, left


def _add_state(numbers: list[float], cell: Cell) -> None:
    report = cell.report
    heaviest = max([slice_.weight for slice_ in report.slices]) or 1.0
    cell_share = max(cell.links[0].share, cell.links[-1].share)
    all_wanted = sum([min(load.wanted, 100.0) for load in cell.slices], 0.0)
    rooms, spare = _rooms(cell)
    queue_bits = _QUEUE_BITS_PER_PRB * report.prbs
    for slice_, load, limits, room in zip(report.slices, cell.slices, cell.limits, rooms):
        active = load.active or 1
        numbers += (
            log1p(load.present) / 2,
            log1p(load.active) / 2,
            log1p(load.backlogged) / 2,
            load.short / active,
            load.late / active,
            load.flooding / active,
            load.share / 100,
            load.backlog_share / 100,
            load.need_share / 100,
            load.mean_need_share / 100,
            load.fair_share / 100,
            load.wanted / 100,
            load.least_wanted / 100,
            (all_wanted - min(load.wanted, 100.0)) / 100,
            room / 100,
            spare / 100,
            log1p(min(load.longest_delay_ms, 1e3 * queue_bits * active / (load.throughput_bps + 1))) / 4,
            5 * load.urgency,
            slice_.weight / heaviest,
            # Any other slice's minimum is an operator's or an A1 target's, and not the policy's doing.
            (slice_.min_prb_ratio or 0) / 100 if load.urgency else 0.0,
            (slice_.max_prb_ratio or 100) / 100,
            limits.highest_min / 100,
            limits.lowest_max / 100,
            limits.highest_max / 100,
            cell_share / 100,
            1 / report.prbs,
            1.0 if report.steer == "ue" else 0.0,
        )
