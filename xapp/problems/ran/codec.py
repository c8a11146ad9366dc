"""The state and action of the policy `ran`: one row for each slice, in shares of the cell, so that no PRB count, rate
or number of UEs is outside it."""

from math import isnan, log1p

import numpy as np

from xapp.problems.arrays import Floats, packed
from xapp.problems.base import Codec, Feature, Size
from xapp.problems.ran.batch import Cell, Decisions, Reports
from xapp.problems.ran.projection import as_decisions, project

SHARE = "share of the cell"
_LIMIT = 4.0
_QUEUE_BITS_PER_PRB = 4e4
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
_DIVISORS = np.array([100.0 if feature.unit == SHARE else 1.0 for feature in STATE])
"""`_add_state` gives shares in percent."""
_ACTION = (Feature("min_ratio", SHARE, 0, 1), Feature("max_ratio", SHARE, 0, 1))
_REFUSED = (-1, 100)


class RatioCodec(Codec[Reports, Decisions]):
    """A slice's action is its minimum and maximum ratio, as fractions. With two directions, each number of the state is
    the larger of the two."""

    name = "ratios"

    def state_layout(self, size: Size) -> tuple[Feature, ...]:
        return STATE

    def action_layout(self, size: Size) -> tuple[Feature, ...]:
        return _ACTION

    def leading_axes(self, size: Size) -> tuple[int, ...]:
        return size

    def encode(self, reports: Reports) -> Floats:
        numbers: list[float] = []
        for cell in reports:
            _add_state(numbers, cell)
        states = packed(numbers, len(reports), len(reports[0].slices), len(STATE))
        states /= _DIVISORS
        return np.minimum(states, _LIMIT, dtype=np.float32)

    def decode(self, actions: Floats, reports: Reports) -> Decisions:
        return decide_ratios(actions, reports)


def decide_ratios(fractions: Floats, reports: Reports) -> Decisions:
    """Project minimums and maximums (cells, slices, 2) onto safe ones. A cell with a NaN gets an infeasible row."""
    asked = np.multiply(fractions, 100, dtype=np.float64).tolist()
    ratios = [
        [_REFUSED] * len(rows) if isnan(sum(map(sum, rows))) else project(rows, cell)
        for rows, cell in zip(asked, reports, strict=True)
    ]
    return as_decisions(ratios, reports)


def _rooms(cell: Cell) -> tuple[list[float], float]:
    """The share that is left for each slice, and at the end, if the cell is filled as a greedy knapsack: the slices
    with no queue first, then those that fit, in order of what they want for their weight."""
    costs = [
        load.wanted / (slice_.weight + 1e-9) if load.backlogged else -1.0
        for slice_, load in zip(cell.report.slices, cell.slices, strict=True)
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
    cell_share = max([link.share for link in cell.links])
    all_wanted = sum([min(load.wanted, 100.0) for load in cell.slices])
    rooms, spare = _rooms(cell)
    queue_bits = _QUEUE_BITS_PER_PRB * report.prbs
    for slice_, load, limits, room in zip(report.slices, cell.slices, cell.limits, rooms, strict=True):
        active = load.active or 1
        numbers += (
            log1p(load.present) / 2,
            log1p(load.active) / 2,
            log1p(load.backlogged) / 2,
            load.short / active,
            load.late / active,
            load.flooding / active,
            load.share,
            load.backlog_share,
            load.need_share,
            load.mean_need_share,
            load.fair_share,
            load.wanted,
            load.least_wanted,
            all_wanted - min(load.wanted, 100.0),
            room,
            spare,
            log1p(min(load.longest_delay_ms, 1e3 * queue_bits * active / (load.throughput_bps + 1))) / 4,
            5 * load.urgency,
            slice_.weight / heaviest,
            # Any other slice's minimum is an operator's or an A1 target's, and not the policy's doing.
            (slice_.min_prb_ratio or 0.0) if load.urgency else 0.0,
            slice_.max_prb_ratio or 100.0,
            limits.highest_min,
            limits.lowest_max,
            limits.highest_max,
            cell_share,
            1 / report.prbs,
            report.steer == "ue",
        )
